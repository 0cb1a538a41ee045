package service

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/ops/repair"
	"github.com/lastrites/lastrites/internal/pipeline/intake"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

const (
	maintenanceEvery = 5 * time.Second
	noteEvery        = 10 * time.Minute
	// During a rolling update the old replicas judge tasks too, so the tasks are
	// looked over again: soon while that is seen to happen, and then less and less often.
	firstReview = 10 * time.Second
	lastReview  = 5 * time.Minute
)

// maintain looks after the store until ctx ends. It never asks the API server
// unless it has found something amiss.
func (s *service) maintain(ctx context.Context) error {
	resyncer := &intake.Resyncer{Intake: s.intake}
	acts := s.pipeline.Ledger.Follow()
	return wait.PollUntilContextCancel(ctx, maintenanceEvery, true, func(ctx context.Context) (bool, error) {
		err := s.store.Check(ctx)
		if errors.Is(err, store.ErrStopped) {
			return false, err
		}
		if err != nil {
			s.noteOutage(ctx, err)
			return false, nil
		}
		s.storeTrouble.Store(nil)
		if s.leads() {
			s.note(ctx, "cannot compare the stored tasks with the cluster", resyncer.Resync(ctx))
		}
		if s.Roles.Workers || s.Roles.DeadLetter {
			s.note(ctx, "cannot settle the ledger", s.settleAbandoned(ctx, acts))
		}
		return false, nil
	})
}

func (s *service) noteOutage(ctx context.Context, err error) {
	s.pipeline.NoteOutage()
	earlier := s.storeTrouble.Swap(&err)
	if earlier == nil && s.store.Connected() && ctx.Err() == nil {
		s.Log.Error("JetStream is not working; nothing is removed until it is", "error", err)
	}
}

// settleAbandoned settles the open acts that no task will: a handler's change
// to a related object, a repair whose command died, or a removal whose task was lost.
func (s *service) settleAbandoned(ctx context.Context, acts *ledger.Reader) error {
	open, readErr := acts.Open(ctx)
	for _, act := range open {
		if act.Action == ledger.Repair {
			_, err := repair.New(s.Client, s.Catalog, s.store, s.pipeline.Cluster, "").Recover(ctx, act.ID)
			s.note(ctx, "cannot undo a repair that was interrupted; run resolve with this store", err)
		}
	}
	s.pipeline.SettleAbandoned(ctx, open)
	return readErr
}

// followPolicy has the tasks judged again whenever the rules may be new. Of those
// that have not been judged, only the earlier ones can be waiting out an old head start.
func (s *service) followPolicy(ctx context.Context, earlier []string) {
	changed := s.policies.Changed()
	for pause := firstReview / 2; ; {
		woke, err := s.pipeline.Reconsider(ctx, earlier)
		s.note(ctx, "cannot apply the new policy to waiting tasks", err)
		earlier = nil
		pause = min(2*pause, lastReview)
		if woke || err != nil {
			pause = firstReview
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		case <-changed:
			changed = s.policies.Changed()
			earlier = s.taskIDs(ctx)
			pause = firstReview / 2
		}
	}
}

func (s *service) taskIDs(ctx context.Context) []string {
	ids, err := s.pipeline.Tasks.IDs(ctx)
	s.note(ctx, "cannot apply the new policy to waiting tasks", err)
	return ids
}

// note logs, once in a while, an error that no outage or shutdown explains.
func (s *service) note(ctx context.Context, message string, err error) {
	if err == nil || ctx.Err() != nil || !s.store.Connected() {
		return
	}
	pace, _ := s.noted.LoadOrStore(message, &rate.Sometimes{Interval: noteEvery})
	pace.(*rate.Sometimes).Do(func() { s.Log.Warn(message, "error", err) })
}
