// Package ledger is the audit record. An act's intent is stored before the act,
// and its outcome after.
package ledger

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/workers"
)

// Action is what an act does.
type Action string

// The actions.
const (
	// Release removes a finalizer after a confirmed cleanup.
	Release Action = "Release"
	// Strip removes a finalizer without one, and is the orphan record.
	Strip Action = "Strip"

	// Cleanup records what a handler deleted for a finalizer that somebody else then removed.
	Cleanup Action = "Cleanup"

	// Create, Delete, Patch and RemoveFinalizer are a handler's changes to
	// related objects.
	Create          Action = "Create"
	Delete          Action = "Delete"
	Patch           Action = "Patch"
	RemoveFinalizer Action = "RemoveFinalizer"

	// Repair is a person's change to something that stands in a deletion's
	// way. A temporary one is open until it has been undone.
	Repair Action = "Repair"

	// Rescue lets an object go without its cleanup, and creates it again. Only a
	// person's command ends one: while it is open, it may be the object's only copy.
	Rescue Action = "Rescue"

	// Replay and Discard are a person's decisions on a dead letter.
	Replay  Action = "Replay"
	Discard Action = "Discard"
	// Approve lets a task go on that waits for a person.
	Approve Action = "Approve"

	// Reclaim deletes an orphan's resources, and Dismiss closes it as it is.
	Reclaim Action = "Reclaim"
	Dismiss Action = "Dismiss"

	// Prune erases old acts, and AcceptLoss takes a ledger that has lost records
	// as it is. They concern no object.
	Prune      Action = "Prune"
	AcceptLoss Action = "AcceptLoss"
)

// ByPolicy is the actor of what no person asked for.
const ByPolicy = "policy"

// Outcome is how an act ended.
type Outcome string

// The outcomes.
const (
	Open   Outcome = "Open"
	Done   Outcome = "Done"
	Failed Outcome = "Failed"
)

// Act is one entry. Its JSON is both what is stored and what is printed.
type Act struct {
	ID        string                 `json:"id"`
	Time      time.Time              `json:"time"`
	Action    Action                 `json:"action"`
	Outcome   Outcome                `json:"outcome"`
	Object    events.ObjectReference `json:"object"`
	Finalizer string                 `json:"finalizer"`
	// Actor is "policy", or the person's user name.
	Actor string `json:"actor"`
	// Rule is "policy/rule".
	Rule string `json:"rule"`

	Kind    kube.Kind `json:"type"`
	Task    string    `json:"task,omitempty"`
	Handler string    `json:"handler,omitempty"`
	// Config is the handler's, kept with a Strip so that cleanup can be retried.
	Config json.RawMessage `json:"config,omitempty"`
	// Reason is the dead letter's.
	Reason workers.Reason `json:"reason,omitempty"`
	// Message is the handler's evidence or last error.
	Message   string             `json:"message,omitempty"`
	Deleted   []workers.Resource `json:"deleted,omitempty"`
	Remaining []workers.Resource `json:"remaining,omitempty"`
	// LeftBehind is what the catalog names in place of Remaining. It comes from the
	// object's own fields, so no handler is given it to delete.
	LeftBehind []workers.Resource `json:"leftBehind,omitempty"`
	// NothingToClean is the catalog's reason why a Strip left nothing.
	NothingToClean string `json:"nothingToClean,omitempty"`
	// Home is the namespace of a Strip's object, which the orphan may outlive.
	Home *Home `json:"home,omitempty"`
	// RootCause is why the object of a Strip was stuck.
	RootCause string `json:"rootCause,omitempty"`
	// Labels are those of a Strip's object over those of its namespace, which may not outlast it. Nil is unknown.
	Labels map[string]string `json:"labels,omitzero"`
	// Orphan is the Strip that a Reclaim or a Dismiss concerns.
	Orphan string `json:"orphan,omitempty"`
	// Repair says which kind of repair it is.
	Repair string `json:"repair,omitempty"`
	// Note says why the act failed, or how its outcome came to be known.
	Note string `json:"note,omitempty"`

	// Saved is what a Rescue puts back, besides the snapshot.
	Saved *Saved `json:"saved,omitempty"`
	// Change is the patch that a Patch applies.
	Change json.RawMessage `json:"change,omitempty"`
	// Snapshot is the object before the act, redacted.
	Snapshot json.RawMessage `json:"snapshot,omitempty"`
}

// Left is what may remain: by the handler's word, or else by the catalog's.
func (a *Act) Left() []workers.Resource {
	if len(a.Remaining) > 0 {
		return a.Remaining
	}
	return a.LeftBehind
}

// maxLabels keeps an object's labels, which only its size bounds, from filling a record.
const maxLabels = 8 << 10

// Label sets the act's labels. The namespace may be nil.
func (a *Act) Label(object, namespace *kube.Object) {
	merged := labels.Merge(cmp.Or(namespace, &kube.Object{}).Labels, object.Labels)
	if len(merged.String()) <= maxLabels {
		a.Labels = merged
	}
}

// NewID makes an act's ID.
func NewID() string {
	var id [8]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// About starts an act on an object, with its snapshot less the secret paths.
func About(action Action, object *kube.Object, secretPaths ...string) (*Act, error) {
	snapshot, err := object.Redacted(secretPaths...)
	return &Act{Action: action, Object: object.Reference(), Kind: object.Kind, Snapshot: snapshot}, err
}
