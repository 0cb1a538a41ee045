package orphans

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// Open returns the open orphans that a filter keeps, as [ledger.Ledger.Orphans] does.
func Open(ctx context.Context, acts *ledger.Ledger, only *query.Sieve) ([]*ledger.Act, error) {
	open, err := acts.Orphans(ctx)
	return slices.DeleteFunc(open, func(orphan *ledger.Act) bool { return !only.KeepsAct(orphan) }), err
}

// Choose returns the orphans to change: the named ones or, with no IDs, all that the filter keeps. It fails if any ID is wrong.
func Choose(ctx context.Context, acts *ledger.Ledger, ids []string, only *query.Sieve, warn func(error)) ([]*ledger.Act, error) {
	if len(ids) == 0 {
		open, err := Open(ctx, acts, only)
		if query.Fatal(err) {
			return nil, err
		}
		warn(err)
		return open, nil
	}
	named, err := FindOpen(ctx, acts, ids...)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if err := query.CheckPrefix(id); err != nil {
			return nil, err
		}
	}
	for _, orphan := range named {
		if !only.KeepsAct(orphan) {
			return nil, fmt.Errorf("orphan %s (%s) does not match the filters", orphan.ID, orphan.Object)
		}
	}
	return named, nil
}

// FindOpen fails unless each ID is an open orphan's, or the start of one. Closed orphans
// are candidates too, so that a prefix does not pass to another once its own is closed.
func FindOpen(ctx context.Context, acts *ledger.Ledger, ids ...string) ([]*ledger.Act, error) {
	open, unreadable := acts.Orphans(ctx)
	if query.Fatal(unreadable) {
		return nil, unreadable
	}
	isOpen := map[string]bool{}
	for _, orphan := range open {
		isOpen[orphan.ID] = true
	}
	strips := sync.OnceValues(func() ([]*ledger.Act, error) {
		return acts.List(ctx, func(act *ledger.Act) bool { return act.Action == ledger.Strip })
	})
	expand := func(typed string) (string, error) {
		if isOpen[typed] {
			return typed, nil
		}
		all, err := strips()
		if query.Fatal(err) {
			return "", err
		}
		return query.ExpandAct(typed, all)
	}
	named := map[string]bool{}
	for _, typed := range ids {
		id, err := expand(typed)
		if err != nil {
			return nil, err
		}
		if !isOpen[id] {
			return nil, errors.Join(fmt.Errorf("no open orphan has the ID %q", typed), unreadable)
		}
		named[id] = true
	}
	return slices.DeleteFunc(open, func(orphan *ledger.Act) bool { return !named[orphan.ID] }), nil
}
