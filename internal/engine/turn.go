package engine

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/announce"
	"github.com/lastrites/lastrites/internal/budget"
	"github.com/lastrites/lastrites/internal/ledger"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/rights"
	"github.com/lastrites/lastrites/internal/task"
)

// Turn is one look at one task. The methods that end it return when to look at
// the same record again, which is zero once it has been rewritten or closed.
type Turn struct {
	*Engine
	Task *task.Task

	stored task.Task
}

// Turn begins a turn on a task as it is stored.
func (e *Engine) Turn(t *task.Task) *Turn { return &Turn{Engine: e, Task: t, stored: *t} }

// Claim makes the task this process's until the claim ends.
func (u *Turn) Claim(ctx context.Context, state task.State) (context.Context, *task.Claim, error) {
	return u.Tasks.Claim(ctx, u.Task, state, u.holder)
}

// Abandoned reports whether a task's last claim was another process's.
func (u *Turn) Abandoned() bool { return u.stored.Lease.Holder != u.holder }

// Charge pays for a cleanup or a strip unless paid names the policy already.
func (u *Turn) Charge(ctx context.Context, paid *string, limit budget.Limit) error {
	if u.ByPerson() || *paid == limit.Policy && limit.Count > 0 {
		return nil
	}
	err := u.budgets.Charge(ctx, limit, u.Task.ID())
	if err == nil {
		*paid = limit.Policy
	}
	return err
}

// Save ends the turn with a write, even during shutdown.
func (u *Turn) Save(ctx context.Context) (time.Duration, error) {
	t := u.Task
	t.Lease = task.Lease{}
	if u.ByPerson() && (!t.State.Dead() || u.Remover.Consent.Strip) {
		// Keep a running service, with its other rules, off the task in between.
		t.Lease = task.Lease{Holder: u.holder, Until: time.Now().Add(max(0, time.Until(t.NotBefore)) + task.LeaseTime)}
	}
	return 0, u.Tasks.Put(context.WithoutCancel(ctx), t)
}

// Halt ends the turn on an error from a check or a removal. The task is closed
// if it is done, and otherwise waits at no cost.
func (u *Turn) Halt(ctx context.Context, cause error) (time.Duration, error) {
	t, now := u.Task, time.Now()
	if errors.Is(cause, remove.ErrDone) && t.Act == "" {
		return 0, u.Tasks.Close(ctx, t)
	}
	if t.State = task.Waiting; t.Dead != nil {
		t.State = task.DeadLettered
	}
	if ctx.Err() != nil || errors.Is(cause, remove.ErrChanged) || errors.Is(cause, remove.ErrDone) {
		t.NotBefore = now.Add(minDelay)
		return u.Save(ctx)
	}

	changed := t.WaitFor(rights.Explain(cause, t.Kind, ""), now)
	if changed {
		u.logWait()
	}
	if t.Wait.NeedsPerson(now) && !u.ByPerson() {
		if err := u.Announcer.Escalate(ctx, t, string(t.Wait.Reason), publicMessage(t.Wait)); err != nil {
			return 0, err
		}
		t.Wait.Escalated, changed = true, true
	}
	if changed || u.ByPerson() || u.moved() {
		return u.Save(ctx)
	}
	return max(time.Until(t.NotBefore), minDelay), nil
}

func (u *Turn) moved() bool {
	t, stored := u.Task, &u.stored
	return t.Revision != stored.Revision || t.State != stored.State || t.Policy != stored.Policy || t.Act != stored.Act || t.Stuck != stored.Stuck
}

func (u *Turn) logWait() {
	if wait := u.Task.Wait; wait.Reason == task.Held || wait.Reason == task.DependentsRemain {
		u.Log.Info("waiting", u.Task.Attr(), "reason", wait.Reason, "message", wait.Message)
	}
}

func publicMessage(wait *task.Wait) string {
	if wait.Reason == task.Unreadable {
		return "a safety check cannot be made, because something cannot be read"
	}
	return wait.Message
}

// Settle settles the act that an interrupted claim may have left open, and
// returns it if it was begun. If it removed the finalizer, call [Turn.Finish].
func (u *Turn) Settle(ctx context.Context) (*ledger.Act, error) {
	if u.Task.Act == "" {
		return nil, nil
	}
	act, err := u.Remover.Settle(ctx, u.Task.Act)
	if err == nil {
		u.Task.Act = ""
	}
	return act, err
}

// Finish ends the turn, and the task, after its finalizer was removed.
func (u *Turn) Finish(ctx context.Context, action ledger.Action, act string) (time.Duration, error) {
	ctx, t := context.WithoutCancel(ctx), u.Task
	news := []announce.News{
		{Type: events.CleanupSucceeded, Attempt: t.Attempts + 1},
		{Type: events.FinalizerReleased, Ledger: act},
	}
	if action == ledger.Strip && t.Dead != nil {
		news = []announce.News{{Type: events.FinalizerStripped, Ledger: act, Reason: string(t.Dead.Reason)}}
		u.Log.Warn("stripped", t.Attr(), "ledger", act, "reason", t.Dead.Reason)
	} else {
		u.Log.Info("released", t.Attr(), "ledger", act)
	}
	if u.Removed != nil {
		u.Removed(t, action, act)
	}
	// The record still names the act, so a crash here repeats the events.
	if err := u.Announcer.Task(ctx, t, news...); err != nil {
		return 0, err
	}
	return 0, u.Tasks.Close(ctx, t)
}

// minDelay keeps any loop from spinning.
const minDelay = 100 * time.Millisecond

// Backoff is the pause after a number of failures: doubling, with jitter.
func Backoff(retry policy.Retry, failures int) time.Duration {
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(retry.Initial), backoff.WithMaxInterval(retry.Max),
		backoff.WithMultiplier(2), backoff.WithRandomizationFactor(0.2), backoff.WithMaxElapsedTime(0),
	)
	var pause time.Duration
	// Sixty-four doublings reach any maximum.
	for range min(failures, 64) {
		pause = pauses.NextBackOff()
	}
	return min(pause, retry.Max)
}
