// Package workers is the contract between lastrites and the code that cleans
// up after a finalizer.
//
// A [Handler] deletes what one finalizer guards. lastrites supplies the rest:
// the safety checks before and after, retries, dead letters, the ledger, and
// the removal of the finalizer.
package workers

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/related"
)

// Handler cleans up after one finalizer on one object.
type Handler interface {
	// Clean makes one attempt. It must be idempotent, safe for concurrent use,
	// and return when ctx ends.
	//
	//   - [Cleaned] releases the finalizer. It takes positive evidence from
	//     the backend: a failed login or a time-out is an error, not "gone".
	//   - [Pending] asks to be called again, and costs no attempt.
	//   - An error costs an attempt and is retried with backoff. [Retryable]
	//     gives it a reason; [Terminal] dead-letters the task at once.
	//
	// The result's Deleted and Remaining are recorded with an error too.
	Clean(ctx context.Context, req Request) (Result, error)
}

// HandlerFunc makes a function a [Handler].
type HandlerFunc func(context.Context, Request) (Result, error)

// Clean calls f.
func (f HandlerFunc) Clean(ctx context.Context, req Request) (Result, error) { return f(ctx, req) }

// Request is one attempt at one task.
type Request struct {
	// Task is the same for every attempt, which makes it an idempotency key.
	Task string
	// Cluster is the UID of the cluster's kube-system namespace.
	Cluster   string
	Object    events.ObjectReference
	Finalizer string
	// Attempt counts from 1. A pending answer does not advance it.
	Attempt int

	// Body is the object as JSON, less a Secret's data and annotations.
	// Whoever created the object wrote it: treat every field as hostile.
	Body json.RawMessage
	// Config is the rule's handler.config as JSON, or nil. An administrator
	// wrote it.
	Config json.RawMessage

	// Kubernetes is for the built-in handlers. It is nil in any other.
	Kubernetes related.Kubernetes
}

// Outcome is a handler's answer. The zero value is no answer: it counts as an
// error, so that a forgotten return value cannot release a finalizer.
type Outcome string

// The outcomes.
const (
	// Cleaned means that everything the finalizer guards is gone.
	Cleaned Outcome = "cleaned"
	// Pending means that the backend is still working.
	Pending Outcome = "pending"
)

// Result is what an attempt found and did.
type Result struct {
	Outcome Outcome
	// RetryAfter is when to call again after Pending. Zero leaves it to the
	// rule's retry.initial.
	RetryAfter time.Duration
	// Message is kept in the ledger or the dead letter: the evidence, or what
	// could not be verified.
	Message string
	// Deleted is what this attempt deleted.
	Deleted []Resource
	// Remaining is what exists, or may. It becomes the orphan record if the
	// finalizer is stripped.
	Remaining []Resource
}

// Resource is something in a backend, such as a server or a route.
type Resource struct {
	// Type is the backend's word for it, such as "openstack/server".
	Type string `json:"type"`
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	// Location says where the ID holds, such as an endpoint and a project.
	Location string `json:"location,omitempty"`
}

// String gives the type, the ID, and the name if there is one.
func (r Resource) String() string {
	text := strings.TrimSpace(r.Type + " " + r.ID)
	if r.Name != "" && r.Name != r.ID {
		text += " (" + r.Name + ")"
	}
	return text
}
