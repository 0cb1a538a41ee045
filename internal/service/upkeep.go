package service

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/lastrites/lastrites/internal/intake"
	"github.com/lastrites/lastrites/internal/ledger"
	"github.com/lastrites/lastrites/internal/queue"
	"github.com/lastrites/lastrites/internal/repair"
	"github.com/lastrites/lastrites/internal/task"
)

const (
	upkeepEvery = 5 * time.Second
	noteEvery   = 10 * time.Minute
	// abandonedAfter outlasts any request that an open act could be waiting on.
	abandonedAfter = time.Minute
)

// keep looks after the store until ctx ends. It never asks the API server
// unless it has found something amiss.
func (s *service) keep(ctx context.Context) error {
	healer, acts := &intake.Healer{Intake: s.intake}, s.engine.Remover.Ledger.Follow()
	for {
		err := s.store.Check(ctx)
		if errors.Is(err, queue.ErrStopped) {
			return err
		} else if err != nil {
			if s.storeTrouble.Swap(&err) == nil && s.store.Connected() && ctx.Err() == nil {
				s.Log.Error("JetStream is not working; nothing is removed until it is", "error", err)
			}
		} else {
			s.storeTrouble.Store(nil)
			if s.leads() {
				s.note(ctx, "cannot compare the stored tasks with the cluster", healer.Heal(ctx))
			}
			if s.Roles.Workers || s.Roles.DeadLetter {
				s.note(ctx, "cannot settle the ledger", s.settleAbandoned(ctx, acts))
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(upkeepEvery):
		}
	}
}

// settleAbandoned settles the open acts that no task will: a handler's change
// to a related object, a repair whose command died, or a removal whose task was lost.
func (s *service) settleAbandoned(ctx context.Context, acts *ledger.Reader) error {
	open, readErr := acts.Open(ctx)
	for _, act := range open {
		if act.Action == ledger.Repair {
			_, err := repair.NewShop(s.Client, s.store, s.engine.Cluster, "").Recover(ctx, act.ID)
			s.note(ctx, "cannot undo a repair that was interrupted; run resolve with this store", err)
			continue
		}
		if time.Since(act.Time) < abandonedAfter {
			continue
		}
		if t, err := s.engine.Tasks.Get(ctx, act.Task); err == nil && t.Act == act.ID && t.State != task.Discarded {
			continue
		}
		// An object that cannot be read now is tried again in the next round.
		_, _ = s.engine.Remover.Settle(ctx, act.ID)
	}
	return readErr
}

// occasion is when the tasks have to be judged again.
type occasion struct {
	rulesChanged <-chan struct{}
	retry        <-chan time.Time
}

func (s *service) reconsider(ctx context.Context) occasion {
	next := occasion{rulesChanged: s.policies.Changed()}
	if err := s.engine.Reconsider(ctx); err != nil {
		s.note(ctx, "cannot apply the new policy to waiting tasks", err)
		next.retry = time.After(upkeepEvery)
	}
	return next
}

func (s *service) followPolicy(ctx context.Context, next occasion) {
	for ; ; next = s.reconsider(ctx) {
		select {
		case <-ctx.Done():
			return
		case <-next.rulesChanged:
		case <-next.retry:
		}
	}
}

// note logs, once in a while, an error that no outage or shutdown explains.
func (s *service) note(ctx context.Context, message string, err error) {
	if err == nil || ctx.Err() != nil || !s.store.Connected() {
		return
	}
	pace, _ := s.noted.LoadOrStore(message, &rate.Sometimes{Interval: noteEvery})
	pace.(*rate.Sometimes).Do(func() { s.Log.Warn(message, "error", err) })
}
