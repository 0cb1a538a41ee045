// Package deadletter decides what becomes of a task that the workers gave up:
// by policy in the [Consumer], and by a person's word at the [Desk].
package deadletter

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/announce"
	"github.com/lastrites/lastrites/internal/engine"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/pipeline/lanes"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/budget"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

const (
	concurrency = 32
	// replayPause bounds the loop between replicas whose policies disagree.
	replayPause = 2 * time.Second
)

// Consumer escalates every dead letter, and strips those that policy says to.
type Consumer struct {
	Engine *engine.Engine
	// Diagnose finds an object's root causes, as far as it can. It may be nil.
	Diagnose func(context.Context, *kube.Object) []task.Cause
}

// Run consumes dead letters until ctx ends.
func (d *Consumer) Run(ctx context.Context, grace time.Duration) {
	lanes.Consumer{Name: "deadletter", Tasks: d.Engine.Tasks, Route: d.route, Step: d.step, Grace: grace, Log: d.Engine.Log}.Run(ctx)
}

func (d *Consumer) route(t *task.Task) (*lanes.Lane, time.Duration) {
	if t.State != task.DeadLettered && t.State != task.Stripping {
		return nil, 0
	}
	if delay := d.Engine.Delay(t); delay > 0 {
		return nil, delay
	}
	if t.Act == "" && t.Dead.Escalated && t.NotBefore.IsZero() && d.Engine.Judged(t) {
		return nil, 0
	}
	return &lanes.Lane{Width: concurrency}, 0
}

func (d *Consumer) step(ctx context.Context, _ lanes.Lane, t *task.Task) (time.Duration, error) {
	turn := d.Engine.Turn(t)
	t.Policy = turn.Remover.Rules().Version()
	removal, err := turn.Remover.SettleTask(ctx, t)
	if err != nil {
		return turn.Halt(ctx, err)
	}
	if removal != nil {
		return turn.FinishSettled(ctx, removal)
	}
	t.State = task.DeadLettered

	c, err := turn.Remover.Examine(ctx, t.Target)
	switch {
	case errors.Is(err, remove.ErrDone):
		return turn.Halt(ctx, err)
	case err == nil && outdated(t, c):
		return replay(ctx, turn)
	case !t.Dead.Escalated:
		return d.escalate(ctx, turn, c)
	case err != nil:
		return turn.Halt(ctx, err)
	}

	// The store may be a backup from before somebody discarded the dead letter.
	if due := t.Dead.StripAt; !due.IsZero() && turn.Missed(due) && turn.Remover.Strips(c, t) && c.Rule.OnDeadLetter.After > 0 {
		t.Dead.Reannounced, t.Wait = time.Now().UTC(), nil
		t.Round++
		return d.escalate(ctx, turn, c)
	}
	if schedule(turn, c); t.NotBefore.IsZero() || time.Now().Before(t.NotBefore) {
		t.Wait = nil
		return turn.Save(ctx)
	}
	// The failure of one config says nothing about the one that replaced it.
	if remove.Backend(c.Rule) != t.Backend {
		return replay(ctx, turn)
	}
	return stripByPolicy(ctx, turn, c)
}

// outdated reports whether today's rule would not have given the task up.
func outdated(t *task.Task, c *remove.Case) bool {
	switch {
	case c.RuleErr != nil:
		return false
	case t.Dead.Reason == policy.PolicyError:
		return true
	case c.Rule == nil:
		return false
	case t.Dead.Reason == policy.CRDTerminating && c.Rule.CleanWhenCRDDeleted:
		return true
	}
	return c.Rule.Ignore || c.Rule.Handler != nil && c.Rule.Handler.Name != t.Handler
}

func replay(ctx context.Context, turn *engine.Turn) (time.Duration, error) {
	t := turn.Task
	notBefore := t.Dead.Time.Add(replayPause)
	t.Replay()
	t.State, t.NotBefore = task.BackingOff, notBefore
	turn.Log.Info("replayed because its rule has changed", t.Attr())
	return turn.Save(ctx)
}

// schedule sets when to strip, counting from the dead letter's stored time.
func schedule(turn *engine.Turn, c *remove.Case) {
	t := turn.Task
	t.Dead.StripAt = time.Time{}
	if turn.Remover.Strips(c, t) && t.Dead.StripFailures < c.Rule.Retry.Attempts {
		t.Dead.StripAt = cmp.Or(t.Dead.Reannounced, t.Dead.Time).Add(c.Rule.OnDeadLetter.After)
	}
	t.NotBefore = t.Dead.StripAt
}

// escalate tells a person. The case is nil if the object cannot be read.
func (d *Consumer) escalate(ctx context.Context, turn *engine.Turn, c *remove.Case) (time.Duration, error) {
	t := turn.Task
	message := Meaning(t.Dead.Reason)
	if c == nil {
		t.NotBefore = time.Now()
	} else if schedule(turn, c); !t.Dead.StripAt.IsZero() {
		message += "; policy strips it at " + t.Dead.StripAt.Format(time.RFC3339)
	}
	reason := string(t.Dead.Reason)
	deadLettered := announce.News{Type: events.TaskDeadLettered, Attempt: t.Attempts, Reason: reason, Message: Meaning(t.Dead.Reason)}
	if err := turn.Announcer.Escalate(ctx, t, reason, message, deadLettered); err != nil {
		return 0, err
	}
	t.Dead.Escalated = true
	if staying := t.NotBefore.IsZero() || time.Now().Before(t.NotBefore); staying && d.Diagnose != nil {
		t.Dead.Causes = d.Diagnose(ctx, c.Object)
	}
	return turn.Save(ctx)
}

func stripByPolicy(ctx context.Context, turn *engine.Turn, c *remove.Case) (time.Duration, error) {
	t, rule := turn.Task, c.Rule
	err := mayStrip(ctx, turn, c)
	if err == nil {
		err = turn.Charge(ctx, &t.StripCharged, budget.Limit{Policy: rule.Policy, Of: "strips", Count: rule.Budget.Strips, Per: rule.Budget.Per})
	}
	if err != nil {
		return turn.Halt(ctx, err)
	}

	t.Rule = rule.ID()
	removed, err := strip(ctx, turn, c)
	if removed || t.State != task.Stripping {
		return 0, err
	}
	if !errors.Is(err, remove.ErrRejected) && !errors.Is(err, remove.ErrUnclear) {
		return turn.Halt(ctx, err)
	}
	t.Fail(policy.UpdateRejected, err, time.Now())
	failures := t.Dead.StripFailures + 1
	t.State, t.Wait, t.NotBefore = task.DeadLettered, nil, time.Now().Add(engine.Backoff(rule.Retry, failures))
	if failures >= rule.Retry.Attempts {
		config := t.Dead.Config
		t.GiveUp(policy.UpdateRejected, err.Error(), time.Now())
		t.Dead.Config = config
	}
	t.Dead.StripFailures = failures
	return turn.Save(ctx)
}

func mayStrip(ctx context.Context, turn *engine.Turn, c *remove.Case) error {
	if err := turn.Remover.MayAct(ctx, c); err != nil {
		return err
	}
	return turn.Remover.MayRemove(ctx, c)
}

// strip races any replay on the claim. If it wins and does not remove the
// finalizer, the task is left Stripping for the caller to save.
func strip(ctx context.Context, turn *engine.Turn, c *remove.Case) (removed bool, err error) {
	t := turn.Task
	claimed, claim, err := turn.Claim(ctx, task.Stripping)
	if err != nil {
		t.State = task.DeadLettered
		return false, err
	}
	act := t.Act
	err = turn.Remover.Strip(claimed, claim, c)
	claim.End()
	if err != nil {
		return false, err
	}
	_, err = turn.Finish(ctx, ledger.Strip, act)
	return true, err
}
