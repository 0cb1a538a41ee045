package pipeline

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/monitor/metrics"
	"github.com/lastrites/lastrites/internal/pipeline/lanes"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/rbachint"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

// minDelay keeps any loop from spinning.
const minDelay = 100 * time.Millisecond

// step is one look at one task. The methods that end it return when to look at
// the same record again, which is zero once it has been rewritten or closed.
type step struct {
	*Pipeline
	task *task.Task
	// stored is the task as the step found it.
	stored *task.Task
	// stillHeld is set if the step finds the same hold as the last did.
	stillHeld *atomic.Bool
	// announcing publishes that the attempt has begun.
	announcing errgroup.Group
}

func (p *Pipeline) stepOn(t *task.Task) *step {
	return &step{Pipeline: p, task: t, stored: t.Clone(), stillHeld: p.Holds.entry(t)}
}

// step moves a task on as far as it can go without waiting.
func (p *Pipeline) step(ctx context.Context, place lanes.Place, t *task.Task) (time.Duration, error) {
	s := p.stepOn(t)
	t.Policy = p.Checker.Rules().Version()
	removed, err := s.settle(ctx)
	switch {
	case removed:
		return 0, err
	case err != nil:
		return s.waitOrClose(ctx, err)
	case t.State.Dead():
		return s.deadLetter(ctx)
	case t.State == task.Running:
		return s.takeOver(ctx)
	}
	return s.clean(ctx, place)
}

// settle finds out what became of the task's earlier removals, and finishes it if one succeeded.
func (s *step) settle(ctx context.Context) (removed bool, err error) {
	if s.task.State == task.Running {
		// The process that claimed it may have ended before it said so.
		if err := s.Announcer.attempt(ctx, s.task); err != nil {
			return false, err
		}
		s.task.Stuck = true
	}
	act, err := s.remover.SettleTask(ctx, s.task)
	if act == nil || err != nil {
		return false, err
	}
	// The handler may have deleted more since that act was written.
	if len(ledger.Without(s.task.Deleted, act.Deleted)) > 0 {
		if err := s.Tasks.RecordCleanup(ctx, s.task); err != nil {
			return true, err
		}
	}
	return true, s.finish(ctx, act.Action, act.ID)
}

// save ends the step with a write, even during shutdown.
func (s *step) save(ctx context.Context) (time.Duration, error) {
	t := s.task
	t.Lease = task.Lease{}
	if s.Attended && (!t.State.Dead() || s.Checker.Overrides.Strip == policy.StripFailed) {
		t.Lease = task.Lease{Holder: s.holder, Until: time.Now().Add(max(0, time.Until(t.NotBefore)) + task.LeaseTime)}
	}
	err := s.Tasks.Put(context.WithoutCancel(ctx), t)
	if err != nil && !slices.Equal(t.Deleted, s.stored.Deleted) {
		// The task has moved on without what its handler has just reported.
		return 0, errors.Join(err, s.Tasks.RecordCleanup(ctx, t))
	}
	return 0, err
}

// waitOrClose ends the step on an error from a check or a removal. The task is
// closed if it is done, and otherwise waits at no cost.
func (s *step) waitOrClose(ctx context.Context, cause error) (time.Duration, error) {
	t := s.task
	now := time.Now()
	done := errors.Is(cause, remove.ErrDone)
	if done && t.Act == "" && t.Unsettled == nil {
		return 0, s.Tasks.Close(ctx, t)
	}
	if done || ctx.Err() != nil || errors.Is(cause, remove.ErrChanged) {
		t.Rest(now.Add(minDelay))
		return s.save(ctx)
	}

	t.WaitFor(rbachint.Explain(cause, t.Kind, ""), now)
	same := t.Wait.Same(s.stored.Wait)
	if same {
		s.stillHeld.Store(true)
	}
	notable := t.Wait.Reason == task.Held || t.Wait.Reason == task.DependentsRemain
	if notable && !same {
		s.Log.Info("waiting", t.Attr(), "reason", t.Wait.Reason, "message", t.Wait.Message)
	}
	if t.Wait.NeedsPerson(now) && !s.Attended {
		if err := s.Announcer.escalate(ctx, t, string(t.Wait.Reason), t.Wait.PublicMessage()); err != nil {
			return 0, err
		}
		t.Wait.Escalated = true
	}
	if s.Attended || !s.unchanged() {
		return s.save(ctx)
	}
	return max(time.Until(t.NotBefore), minDelay), nil
}

// unchanged reports whether a write would tell nothing new.
func (s *step) unchanged() bool {
	t, stored := s.task, s.stored
	return t.Revision == stored.Revision && t.State == stored.State && t.Policy == stored.Policy &&
		t.Act == stored.Act && t.Stuck == stored.Stuck && t.Wait.Same(stored.Wait) &&
		ptr.Equal(t.Unsettled, stored.Unsettled) && ptr.Equal(t.Spent, stored.Spent) &&
		t.Approval == stored.Approval && t.Would == stored.Would && t.Home == stored.Home
}

// finish ends the step, and the task, after its finalizer was removed. Its events follow any that are on their way.
func (s *step) finish(ctx context.Context, action ledger.Action, act string) error {
	ctx = context.WithoutCancel(ctx)
	t := s.task
	var published []event
	if action == ledger.Strip {
		// A replay may have come between the patch and its arrival.
		reason := ptr.Deref(t.Dead, task.DeadLetter{}).Reason
		published = []event{{Type: events.FinalizerStripped, Ledger: act, Reason: string(reason)}}
		s.Log.Warn("stripped", t.Attr(), "ledger", act, "reason", reason)
	} else {
		published = []event{{Type: events.CleanupSucceeded, Attempt: t.Attempts + 1}, {Type: events.FinalizerReleased, Ledger: act}}
		s.Log.Info("released", t.Attr(), "ledger", act)
	}
	if s.Removed != nil {
		s.Removed(t, action, act)
	}
	if err := s.announcing.Wait(); err != nil {
		return err
	}
	// The record still names the act, so a crash here repeats the events.
	if err := s.Announcer.publish(ctx, t, published...); err != nil {
		return err
	}
	metrics.Removals.WithLabelValues(string(action)).Inc()
	return s.Tasks.CloseRemoved(ctx, t)
}
