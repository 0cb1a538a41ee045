package store

import (
	"context"
	"errors"
	"fmt"
)

// Stamp is how far a stream has got. While it stays the same, so do the stream's records.
type Stamp struct {
	created, written int64
	last, count      uint64
}

// TasksStamp costs one small request, and covers every cluster.
func (s *Store) TasksStamp(ctx context.Context) (Stamp, error) { return s.stamp(ctx, tasksArea) }

// LedgerStamp is [Store.TasksStamp] for the ledger.
func (s *Store) LedgerStamp(ctx context.Context) (Stamp, error) { return s.stamp(ctx, ledgerArea) }

// stamp is zero for a stream that is missing, which is for its reader to report.
func (s *Store) stamp(ctx context.Context, area string) (Stamp, error) {
	info, err := s.info(ctx, area)
	if errors.Is(err, ErrNoStore) {
		return Stamp{}, nil
	}
	if err != nil {
		return Stamp{}, fmt.Errorf("read from %s: %w", s, err)
	}
	return Stamp{info.Created.UnixNano(), info.State.LastTime.UnixNano(), info.State.LastSeq, info.State.Msgs}, nil
}
