//go:build bench && linux

package bench

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

// It takes many tries, since only a few pulls outrun the news of their consumer.
func BenchmarkJoin(b *testing.B) {
	records, err := store.Open(b.Context(), store.Options{
		URL: natstest.StartCluster(b, 3).URL, Service: true, Retention: store.Retention{Replicas: 3},
	})
	require.NoError(b, err)
	defer records.Close()
	tasks := records.Tasks("one")
	_, err = tasks.Put(b.Context(), "waiting", 0, "task")
	require.NoError(b, err)

	waits := make([]time.Duration, 300)
	for i := range waits {
		ctx, stop := context.WithCancel(b.Context())
		waits[i] = timed(func() { tasks.Consume(ctx, fmt.Sprint("w", i), func(store.Delivery) { stop() }) })
	}
	median, slowest := percentile(waits, 50).Seconds(), slices.Max(waits).Seconds()
	row("A joining worker's first task, on three NATS servers", "within 2 s", slowest <= 2,
		"%.2f s, and %.2f s at most, of %d", median, slowest, len(waits))
}
