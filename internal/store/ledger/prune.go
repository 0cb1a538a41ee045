package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lastrites/lastrites/internal/store"
)

// A person's decisions on the ledger itself, which concern no object.
const (
	// Prune erases old acts.
	Prune Action = "Prune"
	// AcceptLoss takes a ledger that has lost records as it is.
	AcceptLoss Action = "AcceptLoss"
)

// Expired returns the acts from before a time that nothing needs any more,
// oldest first. An open act is needed, and so is an open orphan with its history.
func (l *Ledger) Expired(ctx context.Context, before time.Time) ([]*Act, error) {
	acts, err := l.List(ctx, func(act *Act) bool { return act.Time.Before(before) || act.Orphan != "" })
	// A newer record may be what keeps an act open.
	if _, partial := errors.AsType[*Unreadable](err); (err != nil && !partial) || errors.Is(err, store.ErrNewerFormat) {
		return nil, err
	}
	needed := map[string]bool{}
	for _, act := range acts {
		needed[act.ID] = act.Outcome == Open || !act.Time.Before(before)
	}
	for _, orphan := range openOrphans(acts) {
		needed[orphan.ID] = true
	}
	return slices.DeleteFunc(acts, func(act *Act) bool { return needed[act.ID] || needed[act.Orphan] }), nil
}

// Erase puts a small marker in the place of each record of some expired acts.
func (l *Ledger) Erase(ctx context.Context, acts []*Act) error {
	if len(acts) == 0 {
		return nil
	}
	keys, err := l.table.Keys(ctx)
	if err != nil {
		return fmt.Errorf("prune the ledger: %w", err)
	}
	keysOf := map[string][]string{}
	for _, key := range keys {
		id, _, _ := strings.Cut(key, ".")
		keysOf[id] = append(keysOf[id], key)
	}
	// A strip goes before what closed it, so an interruption reopens nothing.
	acts = slices.Clone(acts)
	slices.SortStableFunc(acts, func(a, b *Act) int { return len(a.Orphan) - len(b.Orphan) })
	err = l.store.PruneLedger(ctx, func() error {
		for _, act := range acts {
			if err := l.erase(ctx, act.ID, keysOf[act.ID]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("prune the ledger: %w", err)
	}
	return nil
}

// void is the least that reads as an [intent].
type void struct {
	Void bool `json:"void"`
}

// erase takes the snapshot first and the outcome last, so that an interruption
// neither strands much nor leaves the act open.
func (l *Ledger) erase(ctx context.Context, id string, keys []string) error {
	const snapshot, begun, ended = 0, 1, 2
	stage := func(key string) int {
		switch {
		case strings.HasPrefix(key, id+".part."):
			return snapshot
		case key == id+".intent":
			return begun
		}
		return ended
	}
	slices.SortFunc(keys, func(a, b string) int { return stage(a) - stage(b) })
	for _, key := range keys {
		entry, err := l.table.Get(ctx, key)
		if err != nil {
			return err
		}
		var marker *void
		if stage(key) == begun {
			marker = &void{Void: true}
		}
		// A conflict is another replica's marker.
		if _, err := l.table.Put(ctx, key, entry.Revision, marker); err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}
