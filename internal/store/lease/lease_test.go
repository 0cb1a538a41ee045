package lease_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/lease"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

type member struct {
	*lease.Candidate
	store *store.Store
	unfit atomic.Bool
	stop  func()
}

func stand(t *testing.T, url, office string, term time.Duration) *member {
	records, err := store.Open(t.Context(), store.Options{URL: url})
	require.NoError(t, err)
	m := &member{store: records}
	m.Candidate = &lease.Candidate{Leases: records.Leases("c"), Office: office, Term: term, Log: slog.New(slog.DiscardHandler), Fit: func() error {
		if m.unfit.Load() {
			return errors.New("unfit")
		}
		return nil
	}}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { m.Run(ctx) })
	m.stop = func() { cancel(); running.Wait() }
	t.Cleanup(func() { m.stop(); records.Close() })
	return m
}

func awaitLeader(t *testing.T, leader *member, others ...*member) {
	t.Helper()
	testenv.Eventually(t, func(ct *assert.CollectT) {
		assert.True(ct, leader.Leading())
		for _, other := range others {
			assert.False(ct, other.Leading())
		}
	})
}

func TestTheOfficePassesOnWhenItsHolderFails(t *testing.T) {
	for name, fail := range map[string]func(*member){
		"loses the store": func(m *member) { m.store.Conn().Close() },
		"becomes unfit":   func(m *member) { m.unfit.Store(true) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := natstest.Start(t, "").URL
			first := stand(t, url, "watcher", time.Second)
			awaitLeader(t, first)
			second := stand(t, url, "watcher", time.Second)
			fail(first)
			awaitLeader(t, second, first)
		})
	}
}

// With a term of a day each candidate stands once, so only a free office can be won.
func TestAnOfficeHasOneHolderUntilItResigns(t *testing.T) {
	const day = 24 * time.Hour
	url := natstest.Start(t, "").URL
	first := stand(t, url, "watcher", day)
	awaitLeader(t, first)
	rival := stand(t, url, "watcher", day)
	awaitLeader(t, stand(t, url, "another", day))
	assert.Never(t, rival.Leading, 300*time.Millisecond, 10*time.Millisecond)

	rival.stop()
	first.stop()
	awaitLeader(t, stand(t, url, "watcher", day), first)
}
