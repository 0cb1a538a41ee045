package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/store"
)

// Reader follows the ledger, and holds only the acts that are still open.
type Reader struct {
	ledger *Ledger
	cursor store.Cursor
	open   map[string]*intent
}

// Follow starts a reader at the beginning of the ledger.
func (l *Ledger) Follow() *Reader { return &Reader{ledger: l, open: map[string]*intent{}} }

// Open reads what is new and returns the acts that have no outcome, oldest
// first. A snapshot may be missing; [Ledger.Get] has it.
func (r *Reader) Open(ctx context.Context) ([]*Act, error) {
	err := r.Settled(ctx, func() {}, func(*Act) {})
	var acts []*Act
	for _, stored := range r.stillOpen() {
		acts = append(acts, &stored.Act)
	}
	return acts, err
}

// Settled visits the acts that have ended since the last call. It calls restart
// first if it begins, or begins again after a wipe or a roll-back.
func (r *Reader) Settled(ctx context.Context, restart func(), visit func(*Act)) error {
	rewound, err := r.ledger.table.Rewind(ctx, &r.cursor)
	if err != nil {
		return err
	}
	if rewound {
		r.open = map[string]*intent{}
		restart()
	}
	return r.catchUp(ctx, func(stored *intent) error {
		visit(&stored.Act)
		return nil
	})
}

// Unreadable reports records that were passed over, or are lost. All others were read.
type Unreadable struct {
	Count int
	Last  error
}

func (u *Unreadable) Error() string {
	if u.Count == 0 {
		return u.Last.Error()
	}
	return "the ledger has unreadable records; the last: " + u.Last.Error()
}
func (u *Unreadable) Unwrap() error { return u.Last }

// catchUp visits each act as its outcome appears.
func (r *Reader) catchUp(ctx context.Context, visit func(*intent) error) error {
	var skipped Unreadable
	for entry, err := range r.ledger.table.Scan(ctx, "*.*", r.cursor.After) {
		if err != nil {
			return err
		}
		r.cursor.After = entry.Revision
		settled, err := r.take(entry)
		if err != nil {
			// A newer record matters more to the reader than a malformed one.
			skipped.Count++
			if !errors.Is(skipped.Last, store.ErrNewerFormat) {
				skipped.Last = err
			}
		} else if settled != nil {
			if err := visit(settled); err != nil {
				return err
			}
		}
	}
	if skipped.Count > 0 {
		return &skipped
	}
	return nil
}

// take returns the act that an entry settles, if it settles one.
func (r *Reader) take(entry store.Entry) (*intent, error) {
	id, step, _ := strings.Cut(entry.Key, ".")
	if step == "intent" {
		stored := new(intent)
		if err := entry.Decode(stored); err != nil {
			return nil, err
		}
		switch {
		case stored.Void:
			delete(r.open, id)
		case stored.Outcome == Open:
			r.open[id] = stored
		default:
			return stored, nil
		}
		return nil, nil
	}
	var result Result
	if err := entry.Decode(&result); err != nil {
		return nil, err
	}
	stored := r.open[id]
	if stored != nil {
		stored.apply(result)
		delete(r.open, id)
	}
	return stored, nil
}

func (r *Reader) stillOpen() []*intent {
	return slices.SortedFunc(maps.Values(r.open), func(a, b *intent) int { return a.Time.Compare(b.Time) })
}

// each visits every act, in the order that they ended, and then the open ones.
func (l *Ledger) each(ctx context.Context, visit func(*intent) error) error {
	reader := l.Follow()
	skipped := reader.catchUp(ctx, visit)
	if _, partial := errors.AsType[*Unreadable](skipped); skipped != nil && !partial {
		return skipped
	}
	for _, stored := range reader.stillOpen() {
		if err := visit(stored); err != nil {
			return err
		}
	}
	loss, err := l.store.LedgerLoss(ctx)
	if err != nil {
		return err
	}
	if loss != nil {
		return errors.Join(skipped, &Unreadable{Last: loss})
	}
	return skipped
}

// List returns the acts that keep accepts, oldest first, without snapshots or
// saved dependents. They come with an [Unreadable] error too.
func (l *Ledger) List(ctx context.Context, keep func(*Act) bool) ([]*Act, error) {
	var acts []*Act
	err := l.each(ctx, func(stored *intent) error {
		stored.Snapshot = nil
		stored.Config = nil
		stored.Change = nil
		stored.Saved = stored.Saved.withoutDependents()
		if keep(&stored.Act) {
			acts = append(acts, &stored.Act)
		}
		return nil
	})
	slices.SortStableFunc(acts, func(a, b *Act) int { return a.Time.Compare(b.Time) })
	return acts, err
}

// Export visits the acts that keep accepts, whole and one at a time.
func (l *Ledger) Export(ctx context.Context, keep func(*Act) bool, visit func(*Act) error) error {
	return l.each(ctx, func(stored *intent) error {
		if !keep(&stored.Act) {
			return nil
		}
		// A snapshot is pruned a moment before its intent, and a loss is reported at the end.
		if err := l.join(ctx, stored); err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return visit(&stored.Act)
	})
}
