package deadletter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastrites/lastrites/internal/engine"
	"github.com/lastrites/lastrites/internal/ledger"
	"github.com/lastrites/lastrites/internal/queue"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/task"
)

// Desk records a person's decisions on dead letters. It needs no cluster.
type Desk struct {
	Tasks  *task.Store
	Ledger *ledger.Ledger
	User   string
}

// Replay gives a dead letter, open or discarded, back to the workers.
func (d Desk) Replay(ctx context.Context, t *task.Task) error {
	return d.decide(ctx, t, ledger.Replay, (*task.Task).Replay)
}

// Discard closes a dead letter and leaves its finalizer. The record stays, so
// that a re-list does not bring the task back.
func (d Desk) Discard(ctx context.Context, t *task.Task) error {
	return d.decide(ctx, t, ledger.Discard, func(t *task.Task) {
		t.State, t.Wait, t.NotBefore, t.Dead.StripAt = task.Discarded, nil, time.Time{}, time.Time{}
	})
}

func (d Desk) decide(ctx context.Context, t *task.Task, action ledger.Action, apply func(*task.Task)) error {
	var act *ledger.Act
	err := onLatest(ctx, d.Tasks, t, func(t *task.Task) error {
		act = &ledger.Act{
			Action: action, Object: t.Object(), Kind: t.Kind, Finalizer: t.Finalizer,
			Actor: d.User, Rule: t.Rule, Task: t.ID(), Handler: t.Handler, Reason: t.Dead.Reason,
		}
		apply(t)
		return d.Tasks.Put(ctx, t)
	})
	if err != nil {
		return err
	}
	return d.Ledger.Record(context.WithoutCancel(ctx), act)
}

// Strip removes a dead letter's finalizer by the consent in e, with that
// person's own rights. It fails with [remove.ErrDone] if there was no need.
func Strip(ctx context.Context, e *engine.Engine, t *task.Task) error {
	return onLatest(ctx, e.Tasks, t, func(t *task.Task) error {
		turn := e.Turn(t)
		if _, err := turn.Settle(ctx); err != nil {
			return err
		}
		c, err := e.Remover.Examine(ctx, t.Target)
		if errors.Is(err, remove.ErrDone) {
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
func onLatest(ctx context.Context, tasks *task.Store, t *task.Task, decide func(*task.Task) error) error {
	for round := t.Round; ; {
		switch {
		case !t.State.Dead():
			return fmt.Errorf("it is %s, not a dead letter", t.State)
		case t.Round != round:
			return errors.New("it has been replayed in the meantime")
		case t.State == task.Stripping && time.Now().Before(t.Lease.Until):
			return errors.New("it is being stripped")
		}
		err := decide(t)
		if !errors.Is(err, queue.ErrConflict) {
			return err
		}
		if t, err = tasks.Get(ctx, t.ID()); errors.Is(err, queue.ErrNotFound) {
			return remove.ErrDone
		} else if err != nil {
			return err
		}
	}
}
