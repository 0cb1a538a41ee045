//go:build unix

package store_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/store"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkReleasedTask is the store's share of a drain, with the embedded server's.
func BenchmarkReleasedTask(b *testing.B) {
	for _, concurrency := range []int{1, 4, 32, 128} {
		b.Run(fmt.Sprint(concurrency, " at once"), func(b *testing.B) {
			records, err := store.Open(b.Context(), store.Options{DataDir: b.TempDir(), Service: true})
			require.NoError(b, err)
			defer records.Close()
			ctx, stop := context.WithCancel(b.Context())
			var consumers sync.WaitGroup
			defer consumers.Wait()
			defer stop()
			for _, name := range []string{"workers", "deadletter"} {
				consumers.Go(func() { records.Tasks("c").Consume(ctx, name, store.Delivery.Done) })
			}

			var tasks errgroup.Group
			tasks.SetLimit(concurrency)
			b.ResetTimer()
			before := cpuTime(b)
			for i := range b.N {
				tasks.Go(func() error { return releaseTask(ctx, records, fmt.Sprintf("%016x", i)) })
			}
			require.NoError(b, tasks.Wait())
			b.ReportMetric(float64((cpuTime(b)-before).Microseconds())/float64(b.N), "cpu-µs/op")
		})
	}
}

var taskRecord, intentRecord = strings.Repeat("t", 600), strings.Repeat("i", 1400)

func releaseTask(ctx context.Context, records *store.Store, id string) error {
	tasks, ledger := records.Tasks("c"), records.Ledger("c")
	var revision uint64
	putTask := func() (err error) {
		revision, err = tasks.Put(ctx, id, revision, taskRecord)
		return err
	}
	putAct := func(step, record string) error {
		_, err := ledger.Put(ctx, id+step, 0, record)
		return err
	}
	for _, step := range []func() error{
		func() error { return publish(ctx, records, id, events.DeletionRequested) },
		putTask,
		putTask,
		func() error { return publish(ctx, records, id, events.DeletionStuck, events.CleanupRequested) },
		func() error { return putAct(".intent", intentRecord) },
		func() error { return putAct(".outcome", "Done") },
		func() error { return publish(ctx, records, id, events.CleanupSucceeded, events.FinalizerReleased) },
		func() error {
			_, err := tasks.Get(ctx, id)
			return err
		},
		func() error { return tasks.Delete(ctx, revision) },
		func() error { return publish(ctx, records, id, events.DeletionCompleted) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
