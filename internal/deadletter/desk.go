package deadletter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastrites/lastrites/internal/engine"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

// Desk records a person's decisions on dead letters. It needs no cluster.
type Desk struct {
	Tasks  *task.Store
	Ledger *ledger.Ledger
	User   string
}

// Replay gives a dead letter, open or discarded, back to the workers.
func (d Desk) Replay(ctx context.Context, t *task.Task) error {
	return d.decide(ctx, t, ledger.Replay, requireDead, (*task.Task).Replay)
}

// Discard closes a dead letter and leaves its finalizer. The record stays, so
// that a re-list does not bring the task back.
func (d Desk) Discard(ctx context.Context, t *task.Task) error {
	return d.decide(ctx, t, ledger.Discard, requireDead, func(t *task.Task) {
		t.State, t.Wait, t.NotBefore, t.Dead.StripAt = task.Discarded, nil, time.Time{}, time.Time{}
	})
}

// Approve lets a task go on that has found its budget spent.
func (d Desk) Approve(ctx context.Context, t *task.Task) error {
	return d.decide(ctx, t, ledger.Approve, requireUnapproved, func(t *task.Task) {
		approved := *t.Spent
		approved.Approved = true
		t.Spent, t.Policy = &approved, ""
	})
}

func (d Desk) decide(ctx context.Context, t *task.Task, action ledger.Action, require func(*task.Task) error, apply func(*task.Task)) error {
	if err := require(t); err != nil {
		return err
	}
	act := &ledger.Act{
		Action: action, Object: t.Object(), Kind: t.Kind, Finalizer: t.Finalizer,
		Actor: d.User, Rule: t.Rule, Task: t.ID(), Handler: t.Handler,
	}
	if t.Dead != nil {
		act.Reason = t.Dead.Reason
	}
	ctx = context.WithoutCancel(ctx)
	if err := d.Ledger.Begin(ctx, act); err != nil {
		return err
	}
	var unclear error
	err := onLatest(ctx, d.Tasks, t, require, func(t *task.Task) error {
		apply(t)
		t.Decision = act.ID
		err := d.Tasks.Put(ctx, t)
		if !errors.Is(err, store.ErrConflict) {
			unclear = err
		}
		return err
	})
	switch {
	case unclear != nil:
		return unclear
	case err != nil:
		return errors.Join(err, d.Ledger.Finish(ctx, act.ID, ledger.Result{Outcome: ledger.Failed, Note: err.Error()}))
	}
	// The decision stands. If its outcome cannot be written now, it is settled later from the task.
	_ = d.Ledger.Finish(ctx, act.ID, ledger.Result{Outcome: ledger.Done})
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

func requireUnapproved(t *task.Task) error {
	if !t.AwaitsApproval() {
		return errors.New("it is not waiting for approval")
	}
	return nil
}

// Strip removes a dead letter's finalizer by the consent in e, with that
// person's own rights. It fails with [remove.ErrDone] if there was no need.
func Strip(ctx context.Context, e *engine.Engine, t *task.Task) error {
	return onLatest(ctx, e.Tasks, t, requireDead, func(t *task.Task) error {
		turn := e.Turn(t)
		removal, err := e.Remover.SettleTask(ctx, t)
		if err != nil {
			return err
		}
		if removal != nil {
			_, err := turn.FinishSettled(ctx, removal)
			return err
		}
		c, err := e.Remover.Examine(ctx, t.Target)
		if errors.Is(err, remove.ErrDone) && t.Unsettled == nil {
			return errors.Join(err, e.Tasks.Close(ctx, t))
		}
		if err == nil {
			err = mayStrip(ctx, turn, c)
		}
		if err != nil {
			return err
		}
		discarded := t.State == task.Discarded
		removed, err := strip(ctx, turn, c)
		if removed || t.State != task.Stripping {
			return err
		}
		if t.State = task.DeadLettered; discarded {
			t.State = task.Discarded
		}
		_, saveErr := turn.Save(ctx)
		return errors.Join(err, saveErr)
	})
}

// onLatest repeats a decision that lost to the consumer's bookkeeping, as long
// as the task is still the dead letter that the person saw.
func onLatest(ctx context.Context, tasks *task.Store, t *task.Task, require, decide func(*task.Task) error) error {
	for round, backend := t.Round, t.Backend; ; {
		if err := require(t); err != nil {
			return err
		}
		if t.Round != round || t.Backend != backend {
			return errors.New("it has been replayed in the meantime")
		}
		err := decide(t)
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
		if t, err = tasks.Get(ctx, t.ID()); errors.Is(err, store.ErrNotFound) {
			return remove.ErrDone
		} else if err != nil {
			return err
		}
	}
}
