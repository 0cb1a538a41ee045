package service

import (
	"context"
	"errors"
	"time"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

const pruneEvery = time.Hour

// makeRoom prunes a full store before anything else can write to it.
func (s *service) makeRoom(ctx context.Context, cluster string) error {
	if err := s.store.Reserve(); !errors.Is(err, store.ErrFull) {
		return err
	}
	if err := s.prune(ctx, cluster); err != nil {
		return err
	}
	return s.store.Reserve()
}

// keepPruning applies the ledger's retention until ctx ends.
func (s *service) keepPruning(ctx context.Context) {
	for {
		s.note(ctx, "cannot prune the ledger", s.prune(ctx, s.pipeline.Cluster))
		select {
		case <-ctx.Done():
			return
		case <-time.After(pruneEvery):
		}
	}
}

func (s *service) prune(ctx context.Context, cluster string) error {
	if s.LedgerRetention == 0 {
		return nil
	}
	acts := ledger.New(s.store, cluster)
	expired, err := acts.Expired(ctx, time.Now().Add(-s.LedgerRetention))
	if err != nil || len(expired) == 0 {
		return err
	}
	s.Log.Info("pruning the ledger", "acts", len(expired))
	return acts.Erase(ctx, expired)
}
