// Package task is the record of one finalizer on one object. The record is
// also the queue's message: writing it offers the task to the consumers again,
// and every change of state is one compare-and-swap.
package task

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/workers"
)

// Target is what a task is about.
type Target struct {
	Kind      kube.Kind `json:"type"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	UID       string    `json:"uid"`
	Finalizer string    `json:"finalizer"`
}

// On is the target for one of an object's finalizers.
func On(object *kube.Object, finalizer string) Target {
	return Target{Kind: object.Kind, Namespace: object.Namespace, Name: object.Name, UID: string(object.UID), Finalizer: finalizer}
}

// ID names the task within its cluster.
func (t Target) ID() string {
	sum := sha256.Sum256([]byte(t.UID + "\x00" + t.Finalizer))
	return hex.EncodeToString(sum[:8])
}

// Object names the target's object.
func (t Target) Object() events.ObjectReference {
	return events.ObjectReference{APIVersion: t.Kind.APIVersion(), Kind: t.Kind.Kind, Namespace: t.Namespace, Name: t.Name, UID: t.UID}
}

// Attr puts the task's identity on a log line.
func (t Target) Attr() slog.Attr {
	return slog.Group("", "task", t.ID(), "object", t.Object().String(), "finalizer", t.Finalizer)
}

// Task is the stored record. It is a hint and a history; whether anything may
// be done is always judged on the live object and today's policy.
type Task struct {
	Target
	DeletionTimestamp time.Time `json:"deletionTimestamp"`

	// Home is nil outside a namespace, and until the namespace has been read.
	Home *ledger.Home `json:"home,omitempty"`

	// State changes only through the methods in state.go.
	State State `json:"state"`
	// NotBefore is when to look at the task again.
	NotBefore time.Time `json:"notBefore,omitzero"`
	// Wait is why the task, or a dead letter's strip, does not go on. It is nil
	// for a Waiting task that has not been judged yet.
	Wait *Wait `json:"wait,omitempty"`
	// Lease keeps other processes away until it expires.
	Lease Lease `json:"lease,omitzero"`
	// Act is the ledger ID that the last claim would use for its removal. It is
	// kept until that act is known to be settled.
	Act string `json:"act,omitempty"`
	// Unsettled is an earlier removal whose patch may yet arrive.
	Unsettled *Unsettled `json:"unsettled,omitempty"`
	// Decision is the ledger ID of the last decision that a person made on it.
	Decision string `json:"decision,omitempty"`

	// Policy is the version of the policies that last judged the task. Under any
	// other version, a waiting task or a dead letter is judged again at once.
	Policy  string `json:"policy,omitempty"`
	Rule    string `json:"rule,omitempty"`
	Handler string `json:"handler,omitempty"`
	// HandlerKey identifies the handler together with its config.
	HandlerKey string `json:"backend,omitempty"`
	// CleanupCharged and StripCharged name the policy whose budget has paid.
	CleanupCharged string `json:"cleanupCharged,omitempty"`
	StripCharged   string `json:"stripCharged,omitempty"`
	// Spent is the budget that the task has found spent.
	Spent *SpentBudget `json:"spent,omitempty"`
	// Approval is the last that its rule has asked a person for.
	Approval Approval `json:"approval,omitzero"`
	// Would is what its rule would do, while that only observes or awaits approval.
	Would string `json:"would,omitempty"`

	// Stuck is set once deletion.stuck has been published.
	Stuck bool `json:"stuck,omitempty"`
	// Round counts replays, each of which starts the attempts afresh, and whatever else is announced anew.
	Round    int `json:"round,omitempty"`
	Attempts int `json:"attempts,omitempty"`
	// Crashes counts attempts in a row that ended in a panic or a dead process.
	Crashes int `json:"crashes,omitempty"`
	// Started is when retry.deadline began to run, moved on by any waiting since.
	Started  time.Time `json:"started,omitzero"`
	Failures []Failure `json:"failures,omitempty"`

	// Actor is who had the handler called last.
	Actor string `json:"actor,omitempty"`
	// Message, Deleted and Remaining are what the handler has reported.
	Message   string             `json:"message,omitempty"`
	Deleted   []workers.Resource `json:"deleted,omitempty"`
	Remaining []workers.Resource `json:"remaining,omitempty"`

	Dead *DeadLetter `json:"dead,omitempty"`

	// Revision is zero until the task is stored.
	Revision uint64 `json:"-"`

	// illegal is a move that the table forbids, which keeps the task from being stored.
	illegal error
	closed  bool
}

// New is a task that nobody has looked at.
func New(target Target, deletionTimestamp time.Time) *Task {
	return &Task{Target: target, DeletionTimestamp: deletionTimestamp.UTC(), State: Waiting}
}

// Unsettled is an open act. Its patch is conditional, so it can land only for as
// long as the object keeps the resourceVersion that it had once the sender was gone.
type Unsettled struct {
	Act             string `json:"act"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
}

// SpentBudget keeps a task waiting until a person approves it or raises the budget.
type SpentBudget struct {
	Policy   string `json:"policy"`
	Of       string `json:"of"`
	Count    int    `json:"count"`
	Approved bool   `json:"approved,omitempty"`
}

// Answers reports whether the task has yet to settle an act.
func (t *Task) Answers(act string) bool {
	return t.Act == act || (t.Unsettled != nil && t.Unsettled.Act == act)
}

// Claimed reports whether a process is working on the task.
func (t *Task) Claimed(now time.Time) bool {
	return t.State.Working() && now.Before(t.Lease.Until)
}

// Closed reports whether this copy was closed.
func (t *Task) Closed() bool { return t.closed }

// Clone is a copy that the task's methods leave alone.
func (t *Task) Clone() *Task {
	clone := *t
	if t.Wait != nil {
		clone.Wait = new(*t.Wait)
	}
	if t.Dead != nil {
		clone.Dead = new(*t.Dead)
	}
	return &clone
}

// Lease is one process's claim on a task.
type Lease struct {
	Holder string    `json:"holder"`
	Until  time.Time `json:"until"`
}

// Failure is one attempt that ended in an error.
type Failure struct {
	Time    time.Time      `json:"time"`
	Attempt int            `json:"attempt"`
	Handler string         `json:"handler,omitempty"`
	Reason  workers.Reason `json:"reason"`
	Message string         `json:"message"`
}

// DeadLetter is why the workers gave up, and what has happened since.
type DeadLetter struct {
	Reason    workers.Reason `json:"reason"`
	Message   string         `json:"message"`
	Time      time.Time      `json:"time"`
	Escalated bool           `json:"escalated,omitempty"`
	// Config is the failed handler's, for the orphan record.
	Config json.RawMessage `json:"config,omitempty"`
	// LeftBehind and NothingToClean are the catalog's word, where no handler has said what remains.
	LeftBehind     []workers.Resource `json:"leftBehind,omitempty"`
	NothingToClean string             `json:"nothingToClean,omitempty"`
	// StripAt is when policy will strip, or zero.
	StripAt time.Time `json:"stripAt,omitzero"`
	// Reannounced is when onDeadLetter.after began to run again.
	Reannounced time.Time `json:"reannounced,omitzero"`
	// StripFailures counts policy's strips that the API server rejected.
	StripFailures int `json:"stripFailures,omitempty"`
	// Causes is the diagnosis at the time of the escalation.
	Causes []Cause `json:"causes,omitempty"`
}

// RootCause words the first of the causes. It is empty if there is none.
func (d *DeadLetter) RootCause() string {
	if len(d.Causes) == 0 {
		return ""
	}
	return d.Causes[0].Reason + ": " + d.Causes[0].Message
}

// Cause is a root cause of a stuck deletion.
type Cause struct {
	Reason  string                 `json:"reason"`
	Object  events.ObjectReference `json:"object"`
	Message string                 `json:"message"`
	Remedy  string                 `json:"remedy"`
}
