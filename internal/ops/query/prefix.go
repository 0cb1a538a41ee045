package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

const (
	// minPrefix keeps a slip of the hand from naming a record that a command then changes.
	minPrefix     = 4
	fewCandidates = 10
)

// CheckPrefix refuses the start of an ID that is too short for a command that changes something.
func CheckPrefix(typed string) error {
	if len(typed) < minPrefix {
		return fmt.Errorf("%q is too short: to change something, give at least %d characters of its ID", typed, minPrefix)
	}
	return nil
}

// Expand returns the one of some IDs that starts with typed, or typed itself if none does. If
// several do it fails, and has describe say what each is.
func Expand(typed string, ids []string, describe func(id string) string) (string, error) {
	var candidates []string
	for _, id := range ids {
		if typed != "" && strings.HasPrefix(id, typed) {
			candidates = append(candidates, id)
		}
	}
	switch {
	case len(candidates) == 0 || slices.Contains(candidates, typed):
		return typed, nil
	case len(candidates) == 1:
		return candidates[0], nil
	}
	slices.Sort(candidates)
	lines := []string{fmt.Sprintf("%q is ambiguous: %d IDs start with it", typed, len(candidates))}
	for _, id := range candidates[:min(len(candidates), fewCandidates)] {
		lines = append(lines, safetext.Line("  "+id+"  "+describe(id)))
	}
	if more := len(candidates) - fewCandidates; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	return "", errors.New(strings.Join(lines, "\n"))
}

// Task returns the open task whose ID is typed, or starts with it. Every stored
// task is a candidate, whatever its state, so that a prefix means one thing to all commands.
func Task(ctx context.Context, tasks *task.Store, typed string) (*task.Task, error) {
	t, err := tasks.Get(ctx, typed)
	if !errors.Is(err, store.ErrNotFound) {
		return t, err
	}
	ids, err := tasks.IDs(ctx)
	if err != nil {
		return nil, err
	}
	id, err := Expand(typed, ids, func(id string) string {
		candidate, err := tasks.Get(ctx, id)
		if err != nil {
			return err.Error()
		}
		return fmt.Sprintf("%s  %s  %s", candidate.State, candidate.Object(), candidate.Finalizer)
	})
	if err != nil {
		return nil, err
	}
	t, err = tasks.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("no open task has the ID %q; one that is done has only its ledger entries", typed)
	}
	return t, err
}

// Act returns the act whose ID is typed, or starts with it, as [ledger.Ledger.Get] does.
func Act(ctx context.Context, acts *ledger.Ledger, typed string) (*ledger.Act, error) {
	act, err := acts.Get(ctx, typed)
	if !errors.Is(err, ledger.ErrNotFound) {
		return act, err
	}
	candidates, err := acts.List(ctx, func(act *ledger.Act) bool { return strings.HasPrefix(act.ID, typed) })
	if Fatal(err) {
		return nil, err
	}
	id, err := ExpandAct(typed, candidates)
	if err != nil {
		return nil, err
	}
	return acts.Get(ctx, id)
}

// ExpandAct is [Expand] among some acts.
func ExpandAct(typed string, acts []*ledger.Act) (string, error) {
	ids := make([]string, len(acts))
	for i, act := range acts {
		ids[i] = act.ID
	}
	return Expand(typed, ids, func(id string) string {
		act := acts[slices.Index(ids, id)]
		return fmt.Sprintf("%s  %s  %s", act.Action, act.Object, act.Finalizer)
	})
}
