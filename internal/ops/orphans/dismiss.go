package orphans

import (
	"context"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/lastrites/lastrites/internal/store/ledger"
)

// dismissalsAtOnce lets the ledger's writes share a sync.
const dismissalsAtOnce = 64

// Dismiss closes the chosen orphan records, and returns those that it closed. If any is open no longer it closes none.
func Dismiss(ctx context.Context, acts *ledger.Ledger, chosen []*ledger.Act, user, note string) ([]*ledger.Act, error) {
	ids := make([]string, len(chosen))
	for i, orphan := range chosen {
		ids[i] = orphan.ID
	}
	open, err := FindOpen(ctx, acts, ids...)
	if err != nil {
		return nil, err
	}
	var writing errgroup.Group
	writing.SetLimit(dismissalsAtOnce)
	var failed atomic.Bool
	closed := make([]*ledger.Act, len(open))
	for i, orphan := range open {
		if failed.Load() {
			break
		}
		writing.Go(func() error {
			dismissal := ledger.FollowUp(ledger.Dismiss, orphan, user)
			dismissal.Message = note
			if err := acts.Record(ctx, dismissal); err != nil {
				failed.Store(true)
				return err
			}
			closed[i] = orphan
			return nil
		})
	}
	err = writing.Wait()
	return slices.DeleteFunc(closed, func(orphan *ledger.Act) bool { return orphan == nil }), err
}
