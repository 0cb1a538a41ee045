package resolve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/lastrites/lastrites/internal/engine"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
)

// Settle gives their outcome to the acts that earlier commands left open in a
// store, repairs apart. It changes nothing in the cluster.
func Settle(ctx context.Context, config Config, records *store.Store, user string) error {
	nothing := &remove.Consent{User: user, Tasks: map[string]bool{}}
	e := engine.New(records, config.Cluster, New(config, nil).removal(nothing), slog.New(slog.DiscardHandler))
	open, err := e.Remover.Ledger.Follow().Open(ctx)
	e.SettleAbandoned(ctx, open)
	return err
}

// closeTasks ends the tasks whose finalizer went without their step seeing it
// go, so that the ledger and the result have all that was done.
func (r *run) closeTasks(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalLook)
	defer cancel()
	inParallel(slices.Collect(maps.Keys(r.confirmedTasks)), func(_ int, id string) {
		if err := r.closeTask(ctx, id); err != nil {
			r.person.Tell(fmt.Sprintf("cannot record how task %s ended: %s", id, err))
		}
	})
}

func (r *run) closeTask(ctx context.Context, id string) error {
	e := r.pool.Engine
	t, err := e.Tasks.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if t.Claimed(time.Now()) {
		return nil
	}
	if _, err := remove.Blocked(ctx, r.Client, t.Target); !errors.Is(err, remove.ErrDone) {
		return nil
	}
	act, err := e.Remover.SettleTask(ctx, t)
	if err != nil {
		return err
	}
	if act == nil {
		return e.Tasks.Close(ctx, t)
	}
	_, err = e.Turn(t).FinishSettled(ctx, act)
	return err
}
