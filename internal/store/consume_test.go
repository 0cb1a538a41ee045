package store_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
)

func TestReplicasGetEqualShares(t *testing.T) {
	t.Parallel()
	table := open(t, store.Options{DataDir: t.TempDir()}).Tasks("one")
	ctx, stop := context.WithCancel(t.Context())
	var replicas sync.WaitGroup
	defer replicas.Wait()
	defer stop()

	takers := make(chan string, 1)
	join := func(replica string) {
		replicas.Go(func() {
			table.Consume(ctx, "workers", func(delivery store.Delivery) {
				delivery.Done()
				takers <- replica
			})
		})
	}
	written := 0
	offer := func() (taker string) {
		written++
		_, err := table.Put(ctx, fmt.Sprint("k", written), 0, written)
		require.NoError(t, err)
		return <-takers
	}

	// The old replica is over halfway through a pull when the new one joins.
	join("old")
	for range 33 {
		offer()
	}
	join("new")
	for offer() != "new" {
		require.Less(t, written, 10_000, "the new replica is never offered a record")
	}
	shares := map[string]int{}
	for range 30 {
		shares[offer()]++
	}
	assert.InDelta(t, shares["old"], shares["new"], 6, "%v", shares)
}
