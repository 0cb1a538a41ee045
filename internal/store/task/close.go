package task

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// Close removes a task whose finalizer somebody else removed, unless it has moved
// on since it was read. What its handler deleted goes into the ledger first.
func (s *Store) Close(ctx context.Context, t *Task) error {
	if err := s.RecordCleanup(ctx, t); err != nil {
		return err
	}
	return s.CloseRemoved(ctx, t)
}

// CloseRemoved is Close for a task whose own removal is in the ledger.
func (s *Store) CloseRemoved(ctx context.Context, t *Task) error {
	t.closed = true
	if t.Revision == 0 {
		return nil
	}
	return s.table.Delete(ctx, t.Revision)
}

// RecordCleanup writes to the ledger what a task's handler has deleted, if
// anything, and once however often it is called.
func (s *Store) RecordCleanup(ctx context.Context, t *Task) error {
	if len(t.Deleted) == 0 {
		return nil
	}
	id := sha256.Sum256(fmt.Appendf(nil, "%s %q", t.ID(), t.Deleted))
	act := &ledger.Act{
		ID: hex.EncodeToString(id[:8]), Action: ledger.Cleanup, Actor: cmp.Or(t.Actor, ledger.ByPolicy), Object: t.Object(), Kind: t.Kind,
	}
	t.Describe(act)
	err := s.ledger.Record(context.WithoutCancel(ctx), act)
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}
