//go:build unix

package store_test

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

// The steps share one cluster, which each leaves the worse.
func TestAClusterOfThree(t *testing.T) {
	t.Parallel()
	cluster := natstest.StartCluster(t, 3)
	records := open(t, store.Options{URL: cluster.URL, Service: true, Cluster: "one", Retention: store.Retention{Replicas: 3}})
	fill(t, records.Ledger("one"), 0, 5)

	t.Run("keeps its copies", func(t *testing.T) {
		for _, options := range []store.Options{{Cluster: "one"}, {Cluster: "two", Retention: store.Retention{Replicas: 1}}} {
			options.URL, options.Service = cluster.URL, true
			open(t, options)
			assert.Equal(t, 3, configOf(t, jetStream(t, cluster.URL), "LASTRITES_LEDGER").Replicas)
		}
	})

	t.Run("is read whole every time", func(t *testing.T) {
		for range 100 {
			require.Equal(t, 5, count(t, records.Ledger("one")))
		}
	})

	// Now and then a pull outruns the news of its consumer, and is refused.
	t.Run("gives its events every time", func(t *testing.T) {
		require.NoError(t, publish(t.Context(), records, "a", events.DeletionStuck))
		for range 100 {
			require.Len(t, readEvents(t, records), 1)
		}
	})

	connected := func() *natstest.Node {
		for _, node := range cluster.Nodes {
			if node.Name == records.Conn().ConnectedServerName() {
				return node
			}
		}
		return nil
	}
	check := func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		return records.Check(ctx)
	}
	t.Run("gets round a frozen server", func(t *testing.T) {
		connected().Signal(t, syscall.SIGSTOP)
		require.Eventually(t, func() bool { return check() == nil }, 90*time.Second, 100*time.Millisecond)
	})

	t.Run("fails its check without a quorum", func(t *testing.T) {
		survivor := connected()
		for _, node := range cluster.Nodes {
			if node != survivor {
				node.Kill()
			}
		}
		// The survivor answers for a stream once it knows that there is no leader.
		js := jetStream(t, cluster.Address(survivor))
		require.EventuallyWithT(t, func(ct *assert.CollectT) {
			for _, name := range []string{"TASKS", "LEDGER", "BUDGETS", "LEASES", "NOTICES", "REJECTED", "EVENTS"} {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				stream, err := js.Stream(ctx, "LASTRITES_"+name)
				cancel()
				require.NoError(ct, err)
				require.Empty(ct, stream.CachedInfo().Cluster.Leader)
			}
		}, 90*time.Second, 100*time.Millisecond)
		assert.ErrorContains(t, check(), "no leader")
	})
}
