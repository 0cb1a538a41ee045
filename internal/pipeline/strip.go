package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/budget"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
)

// Strip removes one dead letter's finalizer now, or says why not. It fails with
// [remove.ErrDone] if there was no need, and with [store.ErrConflict] if the task has moved on.
func (p *Pipeline) Strip(ctx context.Context, t *task.Task) error {
	s := p.stepOn(t)
	if removed, err := s.settle(ctx); removed || err != nil {
		return err
	}
	c, err := p.Checker.Examine(ctx, t.Target)
	if errors.Is(err, remove.ErrDone) && t.Unsettled == nil {
		return errors.Join(err, p.Tasks.Close(ctx, t))
	}
	if err != nil {
		return err
	}
	t.Rest(t.NotBefore)
	refusal, err := s.strip(ctx, c)
	if refusal == nil || t.State != task.Stripping {
		return errors.Join(refusal, err)
	}
	if s.stored.State == task.Discarded {
		t.Discard()
	}
	t.Rest(t.NotBefore)
	_, err = s.save(ctx)
	return errors.Join(refusal, err)
}

// strip races any replay on the claim. After a refusal, by a check or by the API
// server, the task is for the caller to save.
func (s *step) strip(ctx context.Context, c *remove.Case) (refusal, err error) {
	t := s.task
	if refusal := s.mayStrip(ctx, c); refusal != nil {
		return refusal, nil
	}
	if c.Rule != nil {
		t.Rule = c.Rule.ID()
	}
	t.NoteHome(c.Home())
	t.NoteStakes(c.Stakes.LeftBehind, c.Stakes.NothingToClean)
	if len(t.Dead.Causes) == 0 && s.Diagnose != nil {
		t.Dead.Causes = s.Diagnose(ctx, c.Object)
	}
	claimed, claim, err := s.Tasks.Claim(ctx, t, s.holder)
	if err != nil {
		return nil, err
	}
	act := t.Act
	refusal = s.remover.Strip(claimed, claim, c)
	claim.End()
	if refusal != nil {
		return refusal, nil
	}
	return nil, s.finish(ctx, ledger.Strip, act)
}

func (s *step) mayStrip(ctx context.Context, c *remove.Case) error {
	if err := s.Checker.MayAct(ctx, c); err != nil {
		return err
	}
	if err := s.Checker.MayStrip(ctx, c); err != nil || c.Rule == nil {
		return err
	}
	if err := s.approved(c, task.Strip); err != nil {
		return err
	}
	limit := budget.Limit{Policy: c.Rule.Policy, Of: "strips", Count: c.Rule.Budget.Strips, Per: c.Rule.Budget.Per}
	return s.charge(ctx, &s.task.StripCharged, limit)
}

func notTaken(err error) bool {
	return errors.Is(err, remove.ErrRejected) || errors.Is(err, remove.ErrUnclear)
}

// stripByPolicy tries a patch that was not taken again, as often as the rule allows attempts.
func (s *step) stripByPolicy(ctx context.Context, c *remove.Case) (time.Duration, error) {
	t := s.task
	refusal, err := s.strip(ctx, c)
	if refusal == nil {
		return 0, err
	}
	if !notTaken(refusal) {
		return s.waitOrClose(ctx, refusal)
	}
	now := time.Now()
	t.FailStrip(refusal, now)
	t.Rest(now.Add(pauseAfter(t.Dead.StripFailures, c.Rule.Retry)))
	if t.Dead.StripFailures >= c.Rule.Retry.Attempts {
		t.GiveUp(deadletter.UpdateRejected, refusal.Error(), now)
		t.NoteStakes(c.Stakes.LeftBehind, c.Stakes.NothingToClean)
	}
	return s.save(ctx)
}

// stripAttended strips at once or not at all, and else ends with why the task stays.
func (s *step) stripAttended(ctx context.Context, c *remove.Case) (time.Duration, error) {
	t := s.task
	if !s.Checker.Strips(c, t) {
		return 0, fmt.Errorf("%s: %s (dead letter %s)", t.Dead.Reason, t.Dead.Message, t.ID())
	}
	refusal, err := s.strip(ctx, c)
	switch {
	case refusal == nil:
		return 0, err
	case notTaken(refusal):
		t.Rest(time.Time{})
		_, err := s.save(ctx)
		return 0, errors.Join(refusal, err)
	case task.AsWait(refusal).Reason == task.DependentsRemain && t.Dead.Reason == deadletter.DeadlineExceeded:
		// The handler was only waiting for the dependents, which is no failure of its own.
		t.Replay()
		return s.save(ctx)
	}
	return s.waitOrClose(ctx, refusal)
}
