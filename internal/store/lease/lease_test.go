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
	store     *store.Store
	unhealthy atomic.Bool
	stop      func()
}

func compete(t *testing.T, url, name string, term time.Duration) *member {
	records, err := store.Open(t.Context(), store.Options{URL: url})
	require.NoError(t, err)
	m := &member{store: records}
	m.Candidate = &lease.Candidate{Leases: records.Leases("c"), LeaseName: name, Term: term, Log: slog.New(slog.DiscardHandler)}
	m.Healthy = func() error {
		if m.unhealthy.Load() {
			return errors.New("unhealthy")
		}
		return nil
	}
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

func TestTheLeasePassesOnWhenItsHolderFails(t *testing.T) {
	for name, fail := range map[string]func(*member){
		"loses the store":   func(m *member) { m.store.Conn().Close() },
		"becomes unhealthy": func(m *member) { m.unhealthy.Store(true) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := natstest.Start(t, "").URL
			first := compete(t, url, "watcher", time.Second)
			awaitLeader(t, first)
			second := compete(t, url, "watcher", time.Second)
			fail(first)
			awaitLeader(t, second, first)
		})
	}
}

// With a term of a day each candidate tries once, so only a free lease can be won.
func TestALeaseHasOneHolderUntilItIsReleased(t *testing.T) {
	const day = 24 * time.Hour
	url := natstest.Start(t, "").URL
	first := compete(t, url, "watcher", day)
	awaitLeader(t, first)
	rival := compete(t, url, "watcher", day)
	awaitLeader(t, compete(t, url, "another", day))
	assert.Never(t, rival.Leading, 300*time.Millisecond, 10*time.Millisecond)

	rival.stop()
	first.stop()
	awaitLeader(t, compete(t, url, "watcher", day), first)
}

func TestAHeldLeaseTellsALiveHolderFromADeadOne(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t, "").URL
	open := func() *store.Store {
		records, err := store.Open(t.Context(), store.Options{URL: url})
		require.NoError(t, err)
		t.Cleanup(records.Close)
		return records
	}
	holder, leases := open(), open().Leases("c")
	held := func(name string) bool {
		require.NoError(t, lease.AwaitChange(t.Context(), leases, name))
		held, err := lease.Held(t.Context(), leases, name)
		require.NoError(t, err)
		return held
	}
	assert.False(t, held("never taken"))

	release, err := lease.Hold(t.Context(), holder.Leases("c"), "released", time.Hour)
	require.NoError(t, err)
	_, err = lease.Hold(t.Context(), leases, "released", time.Hour)
	assert.Error(t, err)
	release()
	assert.False(t, held("released"))

	release, err = lease.Hold(t.Context(), holder.Leases("c"), "renewed", 2*time.Second)
	require.NoError(t, err)
	defer release()
	assert.True(t, held("renewed"))
	holder.Conn().Close()
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.False(ct, held("renewed")) })
}
