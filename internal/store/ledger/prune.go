package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lastrites/lastrites/internal/store"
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
	if err := l.store.PruneLedger(ctx, func() error { return l.erase(ctx, acts) }); err != nil {
		return fmt.Errorf("prune the ledger: %w", err)
	}
	return nil
}

func (l *Ledger) erase(ctx context.Context, acts []*Act) error {
	keys, err := l.table.Keys(ctx)
	if err != nil {
		return err
	}
	slices.SortFunc(keys, func(a, b string) int { return erasingOrder(a) - erasingOrder(b) })
	keysOf := map[string][]string{}
	for _, key := range keys {
		id, _, _ := strings.Cut(key, ".")
		keysOf[id] = append(keysOf[id], key)
	}
	// A strip goes before what closed it, so an interruption reopens nothing.
	stripsFirst := func(a, b *Act) int { return len(a.Orphan) - len(b.Orphan) }
	for _, act := range slices.SortedStableFunc(slices.Values(acts), stripsFirst) {
		for _, key := range keysOf[act.ID] {
			entry, err := l.table.Get(ctx, key)
			if err != nil {
				return err
			}
			var marker json.RawMessage
			if key == act.ID+".intent" {
				marker = voidIntent
			}
			// A conflict is another replica's marker.
			if _, err := l.table.Put(ctx, key, entry.Revision, marker); err != nil && !errors.Is(err, store.ErrConflict) {
				return err
			}
		}
	}
	return nil
}

// voidIntent is the least that reads as an [intent].
var voidIntent = json.RawMessage(`{"void":true}`)

// erasingOrder takes the snapshot first and the outcome last, so that an
// interruption neither strands much nor leaves the act open.
func erasingOrder(key string) int {
	_, step, _ := strings.Cut(key, ".")
	return slices.Index([]string{"intent", "outcome"}, step)
}
