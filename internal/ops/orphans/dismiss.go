package orphans

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// Dismiss closes orphan records, and returns those that it closed. If any ID is wrong it closes none.
func Dismiss(ctx context.Context, acts *ledger.Ledger, ids []string, user, note string) ([]*ledger.Act, error) {
	open, err := FindOpen(ctx, acts, ids...)
	if err != nil {
		return nil, err
	}
	for i, orphan := range open {
		dismissal := ledger.FollowUp(ledger.Dismiss, orphan, user)
		dismissal.Message = note
		if err := acts.Record(ctx, dismissal); err != nil {
			return open[:i], err
		}
	}
	return open, nil
}

// FindOpen fails if any ID is not an open orphan's.
func FindOpen(ctx context.Context, acts *ledger.Ledger, ids ...string) ([]*ledger.Act, error) {
	open, err := acts.Orphans(ctx)
	if query.Fatal(err) {
		return nil, err
	}
	for _, id := range ids {
		if !slices.ContainsFunc(open, func(orphan *ledger.Act) bool { return orphan.ID == id }) {
			return nil, errors.Join(fmt.Errorf("no open orphan has the ID %q", id), err)
		}
	}
	return slices.DeleteFunc(open, func(orphan *ledger.Act) bool { return !slices.Contains(ids, orphan.ID) }), nil
}
