package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/pipeline/lanes"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/rbachint"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/budget"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

const (
	maxCrashes = 3
	// maxKeptConfig keeps a record within one message.
	maxKeptConfig = 64 << 10
)

// clean judges a task afresh, and makes an attempt if everything allows it.
func (s *step) clean(ctx context.Context, place lanes.Place) (time.Duration, error) {
	t := s.task
	c, err := s.Checker.Examine(ctx, t.Target)
	if err != nil {
		return s.waitOrClose(ctx, err)
	}
	if to := *s.lane(t, c.Rule.HandlerKey()); to != place.Lane {
		*t = *s.stored
		return 0, lanes.Moved{To: to}
	}
	t.Policy = c.Policy
	t.Adopt(c.Rule.ID(), c.Rule.HandlerName(), c.Rule.HandlerKey())
	t.NoteHome(c.Home())
	s.observe(ctx, c)

	refusal := s.Checker.MayAct(ctx, c)
	wait, refused := errors.AsType[*task.Wait](refusal)
	stuck := !refused || wait.Reason == task.Held || wait.Reason == task.Observed
	if refusal == nil {
		refusal = s.mayAttempt(ctx, c)
	}
	if refusal == nil {
		return s.attempt(ctx, place, c)
	}
	if stuck {
		if err := s.announceStuck(ctx); err != nil {
			return 0, err
		}
	}
	if final, ok := errors.AsType[*workers.Error](refusal); ok {
		return s.giveUp(ctx, c, final.Reason, final.Error())
	}
	return s.waitOrClose(ctx, refusal)
}

// announceStuck publishes, once, that the task's head start is over.
func (s *step) announceStuck(ctx context.Context) error {
	if s.task.Stuck {
		return nil
	}
	err := s.Announcer.publish(ctx, s.task, event{Type: events.DeletionStuck})
	s.task.Stuck = err == nil
	return err
}

// mayAttempt refuses as a check does. The budget is last, since it is charged.
func (s *step) mayAttempt(ctx context.Context, c *remove.Case) error {
	t := s.task
	if c.Decision.Action != policy.Clean {
		return workers.Terminal(c.Decision.Reason, errors.New(c.Decision.Message))
	}
	if attemptsSpent(t, c.Rule) {
		return workers.Terminal(t.LastFailure().Reason, errors.New(t.LastFailure().Message))
	}
	if err := s.Checker.MayClean(ctx, c); err != nil {
		return err
	}
	err := s.Checker.MayRelease(ctx, c)
	if errors.Is(err, remove.ErrRejected) && !s.Attended {
		err = fmt.Errorf("%w; in the Helm chart's values, %s", err, rbachint.ToRelease(t.Kind))
		return workers.Terminal(deadletter.UpdateRejected, err)
	}
	if err != nil {
		return err
	}
	if err := s.approved(c, task.Cleanup); err != nil {
		return err
	}
	limit := budget.Limit{Policy: c.Rule.Policy, Of: "cleanups", Count: c.Rule.Budget.Cleanups, Per: c.Rule.Budget.Per}
	return s.charge(ctx, &t.CleanupCharged, limit)
}

func attemptsSpent(t *task.Task, rule *policy.Rule) bool {
	return len(t.Failures) > 0 && (t.Attempts >= rule.Retry.Attempts || t.Crashes >= maxCrashes)
}

func (s *step) giveUp(ctx context.Context, c *remove.Case, reason workers.Reason, message string) (time.Duration, error) {
	s.task.GiveUp(reason, message, time.Now())
	s.task.NoteStakes(c.Stakes.LeftBehind, c.Stakes.NothingToClean)
	if c.Rule.HandlerName() != "" && len(c.Rule.Handler.Config) <= maxKeptConfig {
		s.task.Dead.Config = c.Rule.Handler.Config
	}
	return s.save(ctx)
}

// takeOver ends an attempt whose claim has lapsed.
func (s *step) takeOver(ctx context.Context) (time.Duration, error) {
	t := s.task
	if s.crashed() {
		t.FailAttempt(deadletter.HandlerCrashed, errors.New("the process ended during the attempt"), time.Now())
		s.Log.Warn("an attempt was cut off by a crash", t.Attr(), "attempt", t.Attempts)
	}
	t.Rest(time.Time{})
	return s.save(ctx)
}

func (s *step) crashed() bool {
	// A process that got as far as the ledger had the handler's answer.
	if s.stored.Lease.Holder == s.holder || s.task.Answers(s.stored.Act) {
		return false
	}
	// No claim can be renewed during an outage, so one that lapsed then shows nothing.
	return !s.beforeOutage(s.stored.Lease.Until.Add(-task.LeaseTime))
}
