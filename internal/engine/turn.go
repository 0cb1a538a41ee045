package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/announce"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/rbachint"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/budget"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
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

// Crashed reports whether the process that had claimed the task ended. No claim
// can be renewed during an outage, so one that lapsed then shows nothing.
func (u *Turn) Crashed() bool {
	renewed := u.stored.Lease.Until.Add(-task.LeaseTime)
	return u.stored.State == task.Running && u.stored.Lease.Holder != u.holder && !u.beforeOutage(renewed)
}

// Charge pays for a cleanup or a strip unless paid names the policy already. A
// task that has found the budget spent does not go on when the window moves.
func (u *Turn) Charge(ctx context.Context, paid *string, limit budget.Limit) error {
	t := u.Task
	if u.ByPerson() || (*paid == limit.Policy && limit.Count > 0) {
		return nil
	}
	found := task.SpentBudget{Policy: limit.Policy, Of: limit.Of, Count: limit.Count}
	if t.Spent == nil && t.Wait != nil && t.Wait.Reason == task.OverBudget {
		t.Spent = &found
	}
	if spent := t.Spent; spent != nil && spent.Policy == limit.Policy && spent.Of == limit.Of {
		// Lowering a budget takes an approval back.
		if spent.Approved && limit.Count >= spent.Count {
			*paid = limit.Policy
			return nil
		}
		if limit.Count <= spent.Count {
			t.Spent = &found
			return limit.Spent()
		}
	}
	err := u.budgets.Charge(ctx, limit, t.ID())
	if _, refused := errors.AsType[*task.Wait](err); refused {
		t.Spent = &found
	} else if err == nil {
		*paid, t.Spent = limit.Policy, nil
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
	err := u.Tasks.Put(context.WithoutCancel(ctx), t)
	if err != nil && !slices.Equal(t.Deleted, u.stored.Deleted) {
		// The task has moved on without what its handler has just reported.
		return 0, errors.Join(err, u.Tasks.RecordCleanup(ctx, t))
	}
	return 0, err
}

// Halt ends the turn on an error from a check or a removal. The task is closed
// if it is done, and otherwise waits at no cost.
func (u *Turn) Halt(ctx context.Context, cause error) (time.Duration, error) {
	t, now := u.Task, time.Now()
	if errors.Is(cause, remove.ErrDone) && t.Act == "" && t.Unsettled == nil {
		return 0, u.Tasks.Close(ctx, t)
	}
	if t.State = task.Waiting; t.Dead != nil {
		t.State = task.DeadLettered
	}
	if ctx.Err() != nil || errors.Is(cause, remove.ErrChanged) || errors.Is(cause, remove.ErrDone) {
		t.NotBefore = now.Add(minDelay)
		return u.Save(ctx)
	}

	changed := t.WaitFor(rbachint.Explain(cause, t.Kind, ""), now)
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
	return t.Revision != stored.Revision || t.State != stored.State || t.Policy != stored.Policy || t.Act != stored.Act || t.Stuck != stored.Stuck ||
		!ptr.Equal(t.Unsettled, stored.Unsettled) || !ptr.Equal(t.Spent, stored.Spent)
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

// Finish ends the turn, and the task, after its finalizer was removed.
func (u *Turn) Finish(ctx context.Context, action ledger.Action, act string) (time.Duration, error) {
	ctx, t := context.WithoutCancel(ctx), u.Task
	news := []announce.News{
		{Type: events.CleanupSucceeded, Attempt: t.Attempts + 1},
		{Type: events.FinalizerReleased, Ledger: act},
	}
	if action == ledger.Strip {
		// A replay may have come between the patch and its arrival.
		reason := cmp.Or(t.Dead, &task.DeadLetter{}).Reason
		news = []announce.News{{Type: events.FinalizerStripped, Ledger: act, Reason: string(reason)}}
		u.Log.Warn("stripped", t.Attr(), "ledger", act, "reason", reason)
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
	return 0, u.Tasks.CloseRemoved(ctx, t)
}

// FinishSettled is Finish for a removal that came to light later. The handler
// may have deleted more since that act was written.
func (u *Turn) FinishSettled(ctx context.Context, act *ledger.Act) (time.Duration, error) {
	if len(ledger.Without(u.Task.Deleted, act.Deleted)) > 0 {
		if err := u.Tasks.RecordCleanup(ctx, u.Task); err != nil {
			return 0, err
		}
	}
	return u.Finish(ctx, act.Action, act.ID)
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
