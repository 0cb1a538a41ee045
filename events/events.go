// Package events defines the CloudEvents that lastrites publishes: their
// types, their payload and the NATS subjects that carry them.
//
// Events are structured CloudEvents 1.0, delivered at least once. A repeat has
// the same id. Only a [CleanupRequested] event that is sent straight to a
// handler holds any part of an object's body.
package events

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
)

// Type is the CloudEvents type attribute.
type Type string

// The event types.
const (
	// DeletionRequested: an object has a deletion timestamp.
	DeletionRequested Type = "dev.lastrites.deletion.requested.v1"
	// DeletionStuck: a finalizer has outlasted its controller's head start.
	DeletionStuck Type = "dev.lastrites.deletion.stuck.v1"
	// DeletionCompleted: the object is gone.
	DeletionCompleted Type = "dev.lastrites.deletion.completed.v1"
	// CleanupRequested: a handler is asked for one attempt.
	CleanupRequested Type = "dev.lastrites.cleanup.requested.v1"
	// CleanupSucceeded: the handler confirmed the cleanup.
	CleanupSucceeded Type = "dev.lastrites.cleanup.succeeded.v1"
	// CleanupFailed: an attempt ended in an error.
	CleanupFailed Type = "dev.lastrites.cleanup.failed.v1"
	// TaskDeadLettered: the workers gave up.
	TaskDeadLettered Type = "dev.lastrites.task.deadlettered.v1"
	// TaskEscalated: a person has to look.
	TaskEscalated Type = "dev.lastrites.task.escalated.v1"
	// FinalizerReleased: the finalizer was removed after a confirmed cleanup.
	FinalizerReleased Type = "dev.lastrites.finalizer.released.v1"
	// FinalizerStripped: the finalizer was removed without one.
	FinalizerStripped Type = "dev.lastrites.finalizer.stripped.v1"
)

// ContentType marks a message or request whose body is a structured event.
const ContentType = event.ApplicationCloudEventsJSON

// Name is the type without its prefix and version, such as "deletion.stuck".
func (t Type) Name() string {
	return strings.TrimSuffix(strings.TrimPrefix(string(t), "dev.lastrites."), ".v1")
}

// Subject is the NATS subject of this type's events. A cluster is named by the
// UID of its kube-system namespace; "*" stands for every cluster.
func (t Type) Subject(cluster string) string {
	return "lastrites.events." + cluster + "." + t.Name()
}

// ObjectReference names one Kubernetes object.
type ObjectReference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
}

// String gives "Kind namespace/name", or "Kind name" outside a namespace.
func (r ObjectReference) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Data is the payload of every event. Fields that do not apply are left out.
type Data struct {
	// Cluster is the UID of the cluster's kube-system namespace.
	Cluster   string          `json:"cluster"`
	Object    ObjectReference `json:"object"`
	Finalizer string          `json:"finalizer,omitempty"`
	// Task is the ID that the dlq commands take.
	Task              string    `json:"task,omitempty"`
	DeletionTimestamp time.Time `json:"deletionTimestamp,omitzero"`
	// Rule is "policy/rule".
	Rule    string `json:"rule,omitempty"`
	Handler string `json:"handler,omitempty"`
	// Attempt counts from 1. A pending answer does not advance it.
	Attempt int    `json:"attempt,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// Message is in lastrites' own words. It never quotes a handler, whose
	// errors may echo a spec or a credential.
	Message string `json:"message,omitempty"`
	// Ledger is the ID of the ledger's record of a release or a strip.
	Ledger string `json:"ledger,omitempty"`

	// Deadline, Body and Config are sent to the handler alone.
	Deadline time.Time       `json:"deadline,omitzero"`
	Body     json.RawMessage `json:"body,omitempty"`
	Config   json.RawMessage `json:"config,omitempty"`
}

// New builds an event about data.Object, timed now.
func New(t Type, id string, data Data) (event.Event, error) {
	e := event.New()
	e.SetID(id)
	e.SetType(string(t))
	e.SetSource("/lastrites/" + data.Cluster)
	e.SetSubject(data.Object.UID)
	e.SetTime(time.Now())
	if err := e.SetData(event.ApplicationJSON, data); err != nil {
		return e, fmt.Errorf("encode %s: %w", t.Name(), err)
	}
	return e, e.Validate()
}
