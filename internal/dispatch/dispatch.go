// Package dispatch drives a task to its release or its dead letter.
package dispatch

import (
	"context"
	"errors"
	"time"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/announce"
	"github.com/lastrites/lastrites/internal/engine"
	"github.com/lastrites/lastrites/internal/pipeline/lanes"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/budget"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
)

// Workers runs handlers.
type Workers struct {
	Engine *engine.Engine
	// Handler returns the handler that a rule names.
	Handler func(name string) workers.Handler
	// Concurrency bounds the attempts on each handler and config.
	Concurrency int
}

// Run consumes tasks until ctx ends, and gives running attempts grace to finish.
func (w *Workers) Run(ctx context.Context, grace time.Duration) {
	lanes.Consumer{
		Name: "workers", Tasks: w.Engine.Tasks, Route: w.route, Grace: grace, Log: w.Engine.Log,
		Step: func(ctx context.Context, in lanes.Lane, t *task.Task) (time.Duration, error) {
			return w.step(ctx, &in, t)
		},
	}.Run(ctx)
}

// Step moves one stored task on, for a caller that schedules its own. It
// returns when to step the task again if it is unchanged, and leaves a dead
// letter alone.
func (w *Workers) Step(ctx context.Context, t *task.Task) (time.Duration, error) {
	if delay := w.Engine.Delay(t); delay > 0 || t.State.Dead() {
		return delay, nil
	}
	return w.step(ctx, nil, t)
}

// route needs no request, so a deletion that its own controller finishes in
// time costs the API server nothing.
func (w *Workers) route(t *task.Task) (*lanes.Lane, time.Duration) {
	if t.State.Dead() {
		return nil, 0
	}
	if delay := w.Engine.Delay(t); delay > 0 {
		return nil, delay
	}
	rule, certain := w.Engine.Remover.Rules().Foresee(t.Kind, t.Namespace, t.Finalizer)
	if !certain || t.Act != "" || t.Unsettled != nil {
		return w.lane(t, t.Backend), 0
	}
	if rule != nil && rule.Ignore && rule.Err == nil {
		if w.Engine.Judged(t) && t.Wait != nil && t.Wait.Reason == task.Ignored {
			return nil, 0
		}
	} else if headStart := time.Until(remove.Due(t.DeletionTimestamp, rule)); headStart > 0 {
		// Another replica may have a shorter head start, as after a rolling update.
		return nil, min(headStart, time.Minute)
	}
	return w.lane(t, remove.Backend(rule)), 0
}

// lane puts a task that is one crash from its dead letter by itself among the
// suspects, because a crash is blamed on every task that was running.
func (w *Workers) lane(t *task.Task, backend string) *lanes.Lane {
	if t.Crashes >= maxCrashes-1 {
		return &lanes.Lane{Name: "suspects", Width: 1}
	}
	return &lanes.Lane{Name: backend, Width: w.Concurrency}
}

func (w *Workers) step(ctx context.Context, in *lanes.Lane, t *task.Task) (time.Duration, error) {
	turn := w.Engine.Turn(t)
	if t.Act != "" || t.State == task.Running {
		return takeOver(ctx, turn)
	}
	removal, err := turn.Remover.SettleTask(ctx, t)
	if err != nil {
		t.Policy = turn.Remover.Rules().Version()
		return turn.Halt(ctx, err)
	}
	if removal != nil {
		return turn.FinishSettled(ctx, removal)
	}
	c, err := turn.Remover.Examine(ctx, t.Target)
	if err != nil {
		t.Policy = turn.Remover.Rules().Version()
		return turn.Halt(ctx, err)
	}
	if to := w.lane(t, remove.Backend(c.Rule)); in != nil && *to != *in {
		return 0, lanes.Moved{To: *to}
	}
	adopt(t, c)

	refusal := turn.Remover.MayAct(ctx, c)
	if wait, ok := errors.AsType[*task.Wait](refusal); !t.Stuck && (!ok || wait.Reason == task.Held) {
		if err := turn.Announcer.Task(ctx, t, announce.News{Type: events.DeletionStuck}); err != nil {
			return 0, err
		}
		t.Stuck = true
	}
	if refusal != nil {
		return turn.Halt(ctx, refusal)
	}
	if reason, message := hopeless(t, c); reason != "" {
		return giveUp(ctx, turn, c, reason, message)
	}
	if !turn.ByPerson() && !c.Rule.CleanWhenCRDDeleted {
		why, err := turn.Remover.DeletedWithCRD(ctx, c.Object)
		if err != nil {
			return turn.Halt(ctx, err)
		}
		if why != "" {
			return giveUp(ctx, turn, c, policy.CRDTerminating, why)
		}
	}
	if err := turn.Remover.MayClean(ctx, c); err != nil {
		return turn.Halt(ctx, err)
	}
	if err := turn.Remover.MayRelease(ctx, c); errors.Is(err, remove.ErrRejected) {
		return giveUp(ctx, turn, c, policy.UpdateRejected, err.Error())
	} else if err != nil {
		return turn.Halt(ctx, err)
	}
	limit := budget.Limit{Policy: c.Rule.Policy, Of: "cleanups", Count: c.Rule.Budget.Cleanups, Per: c.Rule.Budget.Per}
	if err := turn.Charge(ctx, &t.CleanupCharged, limit); err != nil {
		return turn.Halt(ctx, err)
	}
	return w.attempt(ctx, turn, c)
}

// adopt records which rule has the task. A new handler or config has not failed yet.
func adopt(t *task.Task, c *remove.Case) {
	t.Policy, t.Rule, t.Handler = c.Policy, "", ""
	if c.Rule != nil {
		t.Rule = c.Rule.ID()
		if c.Rule.Handler != nil {
			t.Handler = c.Rule.Handler.Name
		}
	}
	if backend := remove.Backend(c.Rule); backend != t.Backend {
		if t.Attempts > 0 {
			t.Round++
		}
		t.Backend, t.Attempts, t.Crashes, t.Started = backend, 0, 0, time.Time{}
		if t.Spent != nil && t.Spent.Approved {
			// The approval was for another handler or config.
			t.Spent, t.CleanupCharged = &task.SpentBudget{Policy: t.Spent.Policy, Of: t.Spent.Of, Count: t.Spent.Count}, ""
		}
	}
}

// hopeless gives the reason why no further attempt can be made, if there is one.
func hopeless(t *task.Task, c *remove.Case) (workers.Reason, string) {
	switch {
	case c.RuleErr != nil:
		return policy.PolicyError, c.RuleErr.Error()
	case c.Rule == nil:
		return policy.NoHandler, "no rule matches this finalizer"
	case c.Rule.Handler == nil:
		return policy.NoHandler, "rule " + c.Rule.ID() + " names no handler"
	case len(t.Failures) > 0 && (t.Attempts >= c.Rule.Retry.Attempts || t.Crashes >= maxCrashes):
		last := t.Failures[len(t.Failures)-1]
		return last.Reason, last.Message
	}
	return "", ""
}

// maxKeptConfig keeps a record within one message.
const maxKeptConfig = 64 << 10

func giveUp(ctx context.Context, turn *engine.Turn, c *remove.Case, reason workers.Reason, message string) (time.Duration, error) {
	turn.Task.GiveUp(reason, message, time.Now())
	if c.Rule != nil && c.Rule.Handler != nil && len(c.Rule.Handler.Config) <= maxKeptConfig {
		turn.Task.Dead.Config = c.Rule.Handler.Config
	}
	return turn.Save(ctx)
}

// takeOver finds out how far an interrupted attempt got.
func takeOver(ctx context.Context, turn *engine.Turn) (time.Duration, error) {
	t := turn.Task
	claimed := t.Act
	removal, err := turn.Remover.SettleTask(ctx, t)
	switch {
	case err != nil:
		return turn.Halt(ctx, err)
	case removal != nil:
		return turn.FinishSettled(ctx, removal)
	// A process that got as far as the ledger had the handler's answer.
	case turn.Crashed() && !t.Answers(claimed):
		t.Attempts++
		t.Crashes++
		t.Fail(policy.HandlerCrashed, errors.New("the process ended during the attempt"), time.Now())
		turn.Log.Warn("an attempt was cut off by a crash", t.Attr(), "attempt", t.Attempts)
	}
	t.State = task.Waiting
	return turn.Save(ctx)
}
