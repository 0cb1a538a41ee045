// Package dlq carries out a person's decisions on dead letters, and on tasks that await approval.
package dlq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/pipeline"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

// Actions records a person's decisions on tasks. It needs no cluster.
type Actions struct {
	Tasks  *task.Store
	Ledger *ledger.Ledger
	User   string
}

// Replay gives a dead letter, open or discarded, back to the workers.
func (a Actions) Replay(ctx context.Context, t *task.Task) error {
	return a.decide(ctx, t, ledger.Replay, requireDead, (*task.Task).Replay)
}

// Discard closes a dead letter and leaves its finalizer. The record stays, so
// that a re-list does not bring the task back.
func (a Actions) Discard(ctx context.Context, t *task.Task) error {
	return a.decide(ctx, t, ledger.Discard, requireDead, (*task.Task).Discard)
}

// Approve lets a task go on whose rule requires approval, or that has found its budget spent.
func (a Actions) Approve(ctx context.Context, t *task.Task) error {
	return a.decide(ctx, t, ledger.Approve, requireUnapproved, (*task.Task).Approve)
}

func (a Actions) decide(
	ctx context.Context, t *task.Task, action ledger.Action, require func(*task.Task) error, apply func(*task.Task),
) error {
	if err := require(t); err != nil {
		return err
	}
	act := &ledger.Act{
		Action: action, Object: t.Object(), Kind: t.Kind, Finalizer: t.Finalizer,
		Actor: a.User, Rule: t.Rule, Task: t.ID(), Handler: t.Handler,
	}
	if t.Dead != nil {
		act.Reason = t.Dead.Reason
	}
	if action == ledger.Approve {
		act.Message = "approved: " + t.Awaited()
	}
	ctx = context.WithoutCancel(ctx)
	if err := a.Ledger.Begin(ctx, act); err != nil {
		return err
	}
	var unclear error
	err := onLatest(ctx, a.Tasks, t, require, func(t *task.Task) error {
		apply(t)
		t.Decision = act.ID
		err := a.Tasks.Put(ctx, t)
		if !errors.Is(err, store.ErrConflict) {
			unclear = err
		}
		return err
	})
	switch {
	case unclear != nil:
		return unclear
	case err != nil:
		return errors.Join(err, a.Ledger.Finish(ctx, act.ID, ledger.Result{Outcome: ledger.Failed, Note: err.Error()}))
	}
	// The decision stands. If its outcome cannot be written now, it is settled later from the task.
	_ = a.Ledger.Finish(ctx, act.ID, ledger.Result{Outcome: ledger.Done})
	return nil
}

func requireUnapproved(t *task.Task) error {
	if !t.AwaitsApproval() {
		return errors.New("it is not waiting for approval")
	}
	return nil
}

func requireDead(t *task.Task) error {
	switch {
	case !t.State.Dead():
		return fmt.Errorf("it is %s, not a dead letter", t.State)
	case t.Claimed(time.Now()):
		return errors.New("it is being stripped")
	}
	return nil
}

// onLatest repeats a decision that lost to the pipeline's bookkeeping, as long
// as the task is still the one that the person saw.
func onLatest(ctx context.Context, tasks *task.Store, t *task.Task, require, decide func(*task.Task) error) error {
	for seen := t.Clone(); ; {
		if err := require(t); err != nil {
			return err
		}
		if !asSeen(t, seen) {
			return errChanged
		}
		err := decide(t)
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
		t, err = tasks.Get(ctx, t.ID())
		if errors.Is(err, store.ErrNotFound) {
			return remove.ErrDone
		}
		if err != nil {
			return err
		}
	}
}

// StripConfig is what a person's strip works with.
type StripConfig struct {
	// Editor has the person's own name and rights.
	remove.Editor
	Store   *store.Store
	Cluster string
	// AllowProtected holds the exact names of protected finalizers that may be stripped.
	AllowProtected []string
	// Named means that the person gave each ID, which overrules a controller that is working.
	Named bool
}

// Strip returns the decision to remove finalizers with no cleanup. It covers the confirmed tasks and no other.
func Strip(ctx context.Context, config StripConfig, confirmed []*task.Task) Decide {
	scope := &remove.Selection{Listing: remove.NewListing(config.Client)}
	for _, t := range confirmed {
		scope.Confirm(t.ID())
	}
	none := policy.NewSet()
	checks := remove.Config{
		Client: config.Client, Catalog: config.Catalog, Rules: func() remove.Rules { return none },
		Scope: scope, Overrides: remove.ByPerson(policy.StripAll, config.AllowProtected),
	}
	if !config.Named {
		checks.Working = diagnose.Diagnoser{Client: config.Client, Catalog: config.Catalog}.Shared().Working
	}
	checker := remove.NewChecker(checks)
	p := pipeline.New(pipeline.Config{Records: config.Store, Cluster: config.Cluster, Checker: checker, Actor: config.Actor, Attended: true})
	open, _ := p.Ledger.Follow().Open(ctx)
	p.SettleAbandoned(ctx, open)
	return func(ctx context.Context, t *task.Task) error {
		return onLatest(ctx, p.Tasks, t, requireDead, func(t *task.Task) error { return p.Strip(ctx, t) })
	}
}
