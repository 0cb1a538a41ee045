package deadletter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastrites/lastrites/internal/engine"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

// RequireDead fails for a task that is no dead letter, or is being stripped.
func RequireDead(t *task.Task) error {
	switch {
	case !t.State.Dead():
		return fmt.Errorf("it is %s, not a dead letter", t.State)
	case t.Claimed(time.Now()):
		return errors.New("it is being stripped")
	}
	return nil
}

// Strip removes a dead letter's finalizer by the consent in e, with that
// person's own rights. It fails with [remove.ErrDone] if there was no need.
func Strip(ctx context.Context, e *engine.Engine, t *task.Task) error {
	return OnLatest(ctx, e.Tasks, t, RequireDead, func(t *task.Task) error {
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

// OnLatest repeats a decision that lost to the consumer's bookkeeping, as long
// as the task is still the dead letter that the person saw.
func OnLatest(ctx context.Context, tasks *task.Store, t *task.Task, require, decide func(*task.Task) error) error {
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
