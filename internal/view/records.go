package view

import (
	"cmp"
	"time"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

// Task is a task in a listing.
type Task struct {
	ID        string                 `json:"id"`
	Object    events.ObjectReference `json:"object"`
	Finalizer string                 `json:"finalizer"`
	State     task.State             `json:"state"`
	// Reason is the dead letter's, unless its strip awaits approval, or else why the task waits.
	Reason    string `json:"reason"`
	Attempts  int    `json:"attempts"`
	LastError string `json:"lastError"`
	Rule      string `json:"rule,omitempty"`
	Handler   string `json:"handler,omitempty"`
	// Would is what a rule that only observes, or that awaits approval, would do.
	Would            string         `json:"would,omitempty"`
	DeadLetterReason workers.Reason `json:"deadLetterReason,omitempty"`

	DeletionTimestamp time.Time `json:"deletionTimestamp"`
	DeadLetteredAt    time.Time `json:"deadLetteredAt,omitzero"`
	StripAt           time.Time `json:"stripAt,omitzero"`
	// Since is what its age counts from.
	Since time.Time `json:"-"`
}

// TaskOf sums a task up.
func TaskOf(t *task.Task) Task {
	item := Task{
		ID: t.ID(), Object: t.Object(), Finalizer: t.Finalizer, State: t.State, Reason: query.Reason(t), Attempts: t.Attempts,
		Rule: t.Rule, Handler: t.Handler, Would: t.Would, DeletionTimestamp: t.DeletionTimestamp, Since: query.Since(t),
	}
	if t.Wait != nil && t.Wait.Reason == task.AwaitingApproval {
		item.Reason = string(t.Wait.Reason)
	}
	if t.Dead != nil {
		item.DeadLetterReason = t.Dead.Reason
		item.LastError = t.Dead.Message
		item.DeadLetteredAt = t.Dead.Time
		item.StripAt = t.Dead.StripAt
	} else if len(t.Failures) > 0 {
		item.LastError = t.Failures[len(t.Failures)-1].Message
	}
	return item
}

// TaskDetail is all of a task that a person may see. A handler's config is not.
type TaskDetail struct {
	Task
	Waiting   string             `json:"waiting,omitempty"`
	Message   string             `json:"message,omitempty"`
	Failures  []task.Failure     `json:"failures"`
	Deleted   []workers.Resource `json:"deleted"`
	Remaining []workers.Resource `json:"remaining"`
	// NothingToClean is the catalog's reason why a strip would leave nothing.
	NothingToClean string       `json:"nothingToClean,omitempty"`
	RootCauses     []task.Cause `json:"rootCauses"`
	Advice         string       `json:"advice,omitempty"`
}

// DetailOf describes a task in full.
func DetailOf(t *task.Task) TaskDetail {
	detail := TaskDetail{
		Task: TaskOf(t), Message: t.Message, RootCauses: []task.Cause{},
		Failures: NonNil(t.Failures), Deleted: NonNil(t.Deleted), Remaining: NonNil(t.Left()),
	}
	if t.Wait != nil {
		detail.Waiting = t.Wait.Message
		detail.Advice = t.Wait.Reason.Advice()
	} else if t.Dead != nil {
		detail.Advice = deadletter.Advice(t.Dead.Reason)
	}
	if t.Dead != nil {
		detail.RootCauses = NonNil(t.Dead.Causes)
		detail.NothingToClean = t.Dead.NothingToClean
	}
	return detail
}

// Orphan has the ID of its strip in the ledger.
type Orphan struct {
	ID        string                 `json:"id"`
	Time      time.Time              `json:"time"`
	Object    events.ObjectReference `json:"object"`
	Finalizer string                 `json:"finalizer"`
	Reason    workers.Reason         `json:"reason"`
	Message   string                 `json:"message"`
	// Resources is empty if nothing remains, or if neither a handler nor the catalog can name it.
	Resources []workers.Resource `json:"resources"`
	// NothingToClean is the catalog's reason why nothing remains.
	NothingToClean string `json:"nothingToClean,omitempty"`
	RootCause      string `json:"rootCause,omitempty"`
	Actor          string `json:"actor"`
	Handler        string `json:"handler,omitempty"`
	// Labels are the object's over its namespace's, as they were at the strip.
	Labels map[string]string `json:"labels,omitempty"`
	// Cost and ByHand are today's catalog's.
	Cost   string `json:"cost,omitempty"`
	ByHand string `json:"byHand,omitempty"`
}

// OrphanOf describes what a strip left behind.
func OrphanOf(strip *ledger.Act, known *catalog.Catalog) Orphan {
	orphan := Orphan{
		ID: strip.ID, Time: strip.Time, Object: strip.Object, Finalizer: strip.Finalizer, Reason: strip.Reason, Message: strip.Message,
		Resources: NonNil(strip.Left()), NothingToClean: strip.NothingToClean, RootCause: strip.RootCause,
		Actor: strip.Actor, Handler: strip.Handler, Labels: strip.Labels,
	}
	if strip.NothingToClean == "" {
		entry := known.Lookup(strip.Kind, strip.Finalizer)
		orphan.Cost = entry.Forcing
		orphan.ByHand = cmp.Or(entry.ByHand, byHandAnywhere)
	}
	return orphan
}

const byHandAnywhere = "Look in the backend for what the object named; `lastrites ledger show` has the object as it was."

// ActOf leaves out the handler's config, which may hold a credential.
func ActOf(act *ledger.Act) ledger.Act {
	shown := *act
	shown.Config = nil
	return shown
}
