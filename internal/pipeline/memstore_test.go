package pipeline_test

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastrites/lastrites/internal/store"
)

// memStore is one cluster's [store.Records], in memory.
type memStore struct {
	tasks, ledger, budgets memTable

	mu     sync.Mutex
	events []string
}

func (m *memStore) Tasks(string) store.Table   { return &m.tasks }
func (m *memStore) Ledger(string) store.Table  { return &m.ledger }
func (m *memStore) Budgets(string) store.Table { return &m.budgets }

func (*memStore) LedgerLoss(context.Context) (*store.Loss, error) { return nil, nil }

func (*memStore) PruneLedger(context.Context, func() error) error { return errors.ErrUnsupported }

func (m *memStore) Publish(ctx context.Context, _ string, published ...store.Event) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range published {
		m.events = append(m.events, e.Type.Name())
	}
	return nil
}

func (m *memStore) published() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.events)
}

type memTable struct {
	// full has writes fail.
	full atomic.Bool
	gets atomic.Int32

	mu        sync.Mutex
	revision  uint64
	entries   map[string]store.Entry
	consumers map[*memConsumer]bool
}

func (m *memTable) Get(_ context.Context, key string) (store.Entry, error) {
	m.gets.Add(1)
	m.mu.Lock()
	defer m.mu.Unlock()
	entry, found := m.entries[key]
	if !found {
		return entry, store.ErrNotFound
	}
	return entry, nil
}

func (m *memTable) Put(_ context.Context, key string, revision uint64, record any) (uint64, error) {
	data, err := store.Encode(record)
	if err != nil {
		return 0, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.full.Load():
		return 0, errors.New("the disk is full")
	case m.entries[key].Revision != revision:
		return 0, store.ErrConflict
	case m.entries == nil:
		m.entries = map[string]store.Entry{}
	}
	m.revision++
	m.entries[key] = store.Entry{Key: key, Revision: m.revision, Data: data}
	for consumer := range m.consumers {
		consumer.offers <- m.entries[key]
	}
	return m.revision, nil
}

func (m *memTable) Delete(_ context.Context, revision uint64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.entries, func(_ string, entry store.Entry) bool { return entry.Revision == revision })
	return nil
}

func (m *memTable) Keys(context.Context) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.entries)), nil
}

func (m *memTable) inOrder() []store.Entry {
	return slices.SortedFunc(maps.Values(m.entries), func(a, b store.Entry) int { return int(a.Revision) - int(b.Revision) })
}

func (m *memTable) Scan(_ context.Context, _ string, after uint64) iter.Seq2[store.Entry, error] {
	m.mu.Lock()
	defer m.mu.Unlock()
	entries := m.inOrder()
	return func(yield func(store.Entry, error) bool) {
		for _, entry := range entries {
			if entry.Revision > after && !yield(entry, nil) {
				return
			}
		}
	}
}

func (*memTable) Rewind(context.Context, *store.Cursor) (bool, error) { return false, nil }

// contains reports whether any record has a text.
func (m *memTable) contains(text string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.inOrder(), func(entry store.Entry) bool { return strings.Contains(string(entry.Data), text) })
}

type memConsumer struct{ offers chan store.Entry }

// Consume begins with every record, as after a restart that lost its acknowledgements.
func (m *memTable) Consume(ctx context.Context, _ string, handle func(store.Delivery)) {
	consumer := &memConsumer{offers: make(chan store.Entry, 10_000)}
	m.mu.Lock()
	if m.consumers == nil {
		m.consumers = map[*memConsumer]bool{}
	}
	m.consumers[consumer] = true
	for _, entry := range m.inOrder() {
		consumer.offers <- entry
	}
	m.mu.Unlock()
	for {
		select {
		case <-ctx.Done():
			return
		case offered := <-consumer.offers:
			if latest, _ := m.Get(ctx, offered.Key); latest.Revision == offered.Revision {
				handle(memDelivery{offered, consumer})
			}
		}
	}
}

type memDelivery struct {
	entry    store.Entry
	consumer *memConsumer
}

func (d memDelivery) Record() store.Entry { return d.entry }
func (memDelivery) First() bool           { return true }
func (memDelivery) Done()                 {}

func (d memDelivery) Again(after time.Duration) {
	time.AfterFunc(after, func() { d.consumer.offers <- d.entry })
}

func (memDelivery) SetAside(context.Context) (bool, error) { return false, errors.ErrUnsupported }
