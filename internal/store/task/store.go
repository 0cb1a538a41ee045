package task

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"sync"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// Store is one cluster's tasks.
type Store struct {
	table  store.Table
	ledger *ledger.Ledger
	// claims has the ID of each task that is claimed through this Store.
	claims sync.Map
}

// NewStore opens a cluster's tasks.
func NewStore(records store.Records, cluster string) *Store {
	return &Store{table: records.Tasks(cluster), ledger: ledger.New(records, cluster)}
}

// Get fails with [store.ErrNotFound] for a task that is done or never was.
func (s *Store) Get(ctx context.Context, id string) (*Task, error) {
	entry, err := s.table.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	return decode(entry)
}

// Put fails with [store.ErrConflict] if the task has moved on since it was read.
func (s *Store) Put(ctx context.Context, t *Task) error { return s.put(ctx, t, t) }

func (s *Store) put(ctx context.Context, t *Task, record any) error {
	if t.illegal != nil {
		return t.illegal
	}
	revision, err := s.table.Put(ctx, t.ID(), t.Revision, record)
	if err == nil {
		t.Revision = revision
	}
	return err
}

// Wake has a task that is waiting for something judged again now.
func (s *Store) Wake(ctx context.Context, t *Task) error {
	if !t.State.Wakeable() {
		return nil
	}
	t.Policy = ""
	return s.Put(ctx, t)
}

// IDs lists the stored tasks.
func (s *Store) IDs(ctx context.Context) ([]string, error) { return s.table.Keys(ctx) }

// All yields every task, and goes on after a record that it cannot decode.
func (s *Store) All(ctx context.Context) iter.Seq2[*Task, error] { return s.After(ctx, 0) }

// After is All for the tasks that were written after a revision.
func (s *Store) After(ctx context.Context, revision uint64) iter.Seq2[*Task, error] {
	return func(yield func(*Task, error) bool) {
		for entry, err := range s.table.Scan(ctx, ">", revision) {
			var t *Task
			if err == nil {
				t, err = decode(entry)
			}
			if !yield(t, err) {
				return
			}
		}
	}
}

// Undecodable reports whether err concerns one record and not the store.
func Undecodable(err error) bool {
	return errors.Is(err, store.ErrMalformed) || errors.Is(err, store.ErrNewerFormat)
}

// A kind goes into request paths.
var pathSegment = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`)

func decode(entry store.Entry) (*Task, error) {
	t := &Task{Revision: entry.Revision}
	if err := entry.Decode(t); err != nil {
		return nil, err
	}
	if fault := t.fault(entry.Key); fault != "" {
		return nil, fmt.Errorf("%w %s: %s", store.ErrMalformed, entry.Key, fault)
	}
	return t, nil
}

func (t *Task) fault(key string) string {
	kind := t.Kind
	validGroup := kind.Group == "" || pathSegment.MatchString(kind.Group)
	switch {
	case t.ID() != key || t.UID == "" || t.Name == "" || t.Finalizer == "":
		return "it is not the task that its key names"
	case !pathSegment.MatchString(kind.Resource) || !pathSegment.MatchString(kind.Version) || !validGroup:
		return "it names no possible kind"
	case !slices.Contains(States, t.State) || t.State.Dead() != (t.Dead != nil):
		return "it is in no possible state"
	}
	return ""
}
