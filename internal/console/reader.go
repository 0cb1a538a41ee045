package console

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

// recordsEvery is how often the page that shows some records looks at them.
const recordsEvery = time.Second

// reader reads a cluster's records. It keeps a store open only if that is on a server, so a directory stays free for others.
type reader struct {
	cluster Cluster
	inFleet bool

	mu     sync.Mutex
	open   *Records
	notes  []string
	closed bool
}

// read gives use the records, and what was noted when they were opened.
func (r *reader) read(ctx context.Context, use func(records *Records, notes []string) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.reach(ctx); err != nil {
		return err
	}
	err := use(r.open, r.notes)
	if err != nil || !r.open.Remote || r.open.Editor.Client == nil {
		r.letGo()
	}
	return err
}

func (r *reader) reach(ctx context.Context) (err error) {
	switch {
	case r.closed:
		return errStopping
	case r.open != nil:
		return nil
	}
	r.notes = nil
	r.open, err = r.cluster.OpenRecords(ctx, store.Reads, func(note string) { r.notes = append(r.notes, note) })
	if err == nil && r.inFleet && r.open.Editor.Client == nil {
		r.letGo()
		return fmt.Errorf("the store's records may be another cluster's. %s", strings.Join(r.notes, " "))
	}
	return err
}

func (r *reader) letGo() {
	if r.open != nil {
		r.open.Close()
	}
	r.open = nil
}

func (r *reader) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.letGo()
}

// shelf is what one look found in a store.
type shelf[T any] struct {
	records T
	// warnings say what could not be read, and notes which store it is.
	warnings, notes []string
	cluster         string
	stamp           store.Stamp
	// unverified means that the cluster was not reached, to say which records are its own.
	unverified bool
}

// stamper is a method of a store that says whether some records have changed.
type stamper func(*store.Store, context.Context) (store.Stamp, error)

// shelve is a look that reads records again only if they have changed. Past those that cannot be read it warns, and keeps the rest.
func shelve[T any](
	r *reader, stampOf stamper, read func(ctx context.Context, records *Records, warn func(error)) (T, error),
) func(context.Context, shelf[T]) (shelf[T], error) {
	return func(ctx context.Context, last shelf[T]) (found shelf[T], err error) {
		err = r.read(ctx, func(records *Records, notes []string) (err error) {
			found = shelf[T]{cluster: records.Cluster, notes: notes, unverified: records.Editor.Client == nil}
			found.stamp, err = stampOf(records.Store, ctx)
			if err != nil {
				return err
			}
			if found.stamp == last.stamp && found.cluster == last.cluster {
				found.records, found.warnings = last.records, last.warnings
				return nil
			}
			warn := func(err error) { found.warnings = append(found.warnings, err.Error()) }
			found.records, err = read(ctx, records, warn)
			if query.Fatal(err) && !errors.Is(err, store.ErrNewerFormat) {
				return err
			}
			if err != nil {
				warn(err)
			}
			return nil
		})
		return found, err
	}
}

func (s *site) seeTasks(life context.Context, p pace) seen[shelf[[]*task.Task]] {
	return s.tasks.get(life, struct{}{}, p, shelve(&s.reader, (*store.Store).TasksStamp,
		func(ctx context.Context, records *Records, warn func(error)) ([]*task.Task, error) {
			return query.Tasks(ctx, records.tasks(), query.NotIgnored, warn)
		}))
}

func (s *site) seeOrphans(life context.Context, p pace) seen[shelf[[]*ledger.Act]] {
	return s.orphans.get(life, struct{}{}, p, shelve(&s.reader, (*store.Store).LedgerStamp,
		func(ctx context.Context, records *Records, _ func(error)) ([]*ledger.Act, error) {
			return records.Editor.Ledger.Orphans(ctx)
		}))
}

func (s *site) seeActs(life context.Context, p pace) seen[shelf[[]*ledger.Act]] {
	return s.acts.get(life, struct{}{}, p, shelve(&s.reader, (*store.Store).LedgerStamp,
		func(ctx context.Context, records *Records, _ func(error)) ([]*ledger.Act, error) {
			return records.Editor.Ledger.List(ctx, func(*ledger.Act) bool { return true })
		}))
}

// seeAct finds nil if there is no such act.
func (s *site) seeAct(life context.Context, id string, p pace) seen[shelf[*ledger.Act]] {
	return s.act.get(life, id, p, shelve(&s.reader, (*store.Store).LedgerStamp,
		func(ctx context.Context, records *Records, warn func(error)) (*ledger.Act, error) {
			act, err := query.Act(ctx, records.Editor.Ledger, id)
			switch {
			case errors.Is(err, ledger.ErrNotFound):
				return nil, nil
			case act == nil:
				return nil, err
			case err != nil:
				warn(err)
			}
			return act, nil
		}))
}
