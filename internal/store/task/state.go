package task

import (
	"fmt"
	"slices"
	"time"

	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

// State is where a task is in its life. A task that is done has no record.
type State string

// The states.
const (
	Waiting      State = "Waiting"
	Running      State = "Running"
	Pending      State = "Pending"
	BackingOff   State = "BackingOff"
	DeadLettered State = "DeadLettered"
	Stripping    State = "Stripping"
	Discarded    State = "Discarded"
)

// States is all of them.
var States = []State{Waiting, Running, Pending, BackingOff, DeadLettered, Stripping, Discarded}

// moves has, for each state, those that may follow it.
var moves = map[State][]State{
	Waiting:      {Waiting, Running, DeadLettered},
	Running:      {Waiting, Pending, BackingOff, DeadLettered},
	Pending:      {Waiting, Running, DeadLettered},
	BackingOff:   {Waiting, Running, DeadLettered},
	DeadLettered: {DeadLettered, Stripping, Discarded, Waiting, BackingOff},
	Stripping:    {DeadLettered, Discarded, Waiting},
	Discarded:    {Discarded, Stripping, Waiting},
}

// Dead reports whether the workers have given the task up.
func (s State) Dead() bool { return s == DeadLettered || s == Stripping || s == Discarded }

// Working reports whether a process has claimed the task, or had until it died.
func (s State) Working() bool { return s == Running || s == Stripping }

// Wakeable reports whether a change to the object or the rules has the task judged again at once.
func (s State) Wakeable() bool { return s == Waiting || s == DeadLettered }

// move is the only change of State.
func (t *Task) move(to State) {
	if !slices.Contains(moves[t.State], to) {
		t.illegal = fmt.Errorf("task %s cannot go from %s to %s", t.ID(), t.State, to)
		return
	}
	t.State = to
}

// Rest leaves the task, or the dead letter, to be looked at again at a time.
func (t *Task) Rest(until time.Time) {
	t.NotBefore = until
	switch {
	case t.State == Discarded:
	case t.Dead != nil:
		t.move(DeadLettered)
	default:
		t.move(Waiting)
	}
}

// Adopt records which rule has the task. A new handler or config has not failed yet.
func (t *Task) Adopt(rule, handler, handlerKey string) {
	if t.Approval.Rule != rule {
		t.Approval = Approval{}
	}
	t.Rule = rule
	t.Handler = handler
	if handlerKey == t.HandlerKey {
		return
	}
	t.HandlerKey = handlerKey
	if t.Attempts > 0 {
		t.Round++
	}
	t.resetAttempts()
	t.lapseApprovals()
}

func (t *Task) resetAttempts() {
	t.Attempts = 0
	t.Crashes = 0
	t.Started = time.Time{}
}

// BeginAttempt readies the task for [Store.Claim].
func (t *Task) BeginAttempt(actor string, now time.Time) {
	t.endWait(now)
	t.Actor = actor
	if t.Started.IsZero() {
		t.Started = now.UTC()
	}
}

// FailAttempt spends an attempt.
func (t *Task) FailAttempt(reason workers.Reason, err error, now time.Time) {
	t.Attempts++
	if reason == deadletter.HandlerCrashed {
		t.Crashes++
	} else {
		t.Crashes = 0
	}
	t.addFailure(reason, err, now)
}

// Poll has a handler that is still working asked again at a time.
func (t *Task) Poll(at time.Time) {
	t.move(Pending)
	t.NotBefore = at
	t.Crashes = 0
}

// BackOff has an attempt that did not release repeated at a time.
func (t *Task) BackOff(until time.Time) {
	t.move(BackingOff)
	t.NotBefore = until
}

// GiveUp makes the task a dead letter, or gives one a new reason.
func (t *Task) GiveUp(reason workers.Reason, message string, now time.Time) {
	t.endWait(now)
	t.move(DeadLettered)
	dead := &DeadLetter{Reason: reason, Message: safetext.Clip(message, maxMessage), Time: now.UTC()}
	if t.Dead != nil {
		dead.Config = t.Dead.Config
		dead.StripFailures = t.Dead.StripFailures
	}
	t.Dead = dead
}

// FailStrip counts a strip that the API server did not take.
func (t *Task) FailStrip(err error, now time.Time) {
	t.Dead.StripFailures++
	t.Wait = nil
	t.addFailure(deadletter.UpdateRejected, err, now)
}

// Reannounce starts a dead letter's delay before its strip afresh.
func (t *Task) Reannounce(now time.Time) {
	t.Dead.Reannounced = now.UTC()
	t.Wait = nil
	t.Round++
}

// Replay returns the task to the workers with fresh attempts. It keeps the
// history, and what the budgets have already been charged.
func (t *Task) Replay() { t.replay(Waiting, time.Time{}) }

// ReplayAt is Replay for a dead letter that nothing may wake before a time.
func (t *Task) ReplayAt(notBefore time.Time) { t.replay(BackingOff, notBefore) }

func (t *Task) replay(state State, notBefore time.Time) {
	t.move(state)
	t.NotBefore = notBefore
	t.Dead = nil
	t.Wait = nil
	t.Would = ""
	if t.Approval.Of == Strip {
		// It was for a failure that is now tried again.
		t.Approval = Approval{}
	}
	t.resetAttempts()
	t.Round++
}

// Discard closes a dead letter and leaves its finalizer.
func (t *Task) Discard() {
	t.move(Discarded)
	t.NotBefore = time.Time{}
	t.Wait = nil
	t.Would = ""
	if t.Dead != nil {
		t.Dead.StripAt = time.Time{}
	}
}
