//go:build unix

package store_test

import (
	"context"
	"fmt"
	"slices"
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
// Tasks go each at its own pace, or in step, as attempts that begin together do.
func BenchmarkReleasedTask(b *testing.B) {
	for _, concurrency := range []int{1, 32, 128} {
		b.Run(fmt.Sprint("apart/", concurrency), func(b *testing.B) {
			measure(b, func(tasks [][]step) {
				var running errgroup.Group
				running.SetLimit(concurrency)
				for _, steps := range tasks {
					running.Go(func() error { return inOrder(steps) })
				}
				require.NoError(b, running.Wait())
			})
		})
	}
	for _, concurrency := range []int{32, 128} {
		b.Run(fmt.Sprint("in step/", concurrency), func(b *testing.B) {
			measure(b, func(tasks [][]step) {
				for together := range slices.Chunk(tasks, concurrency) {
					for i := range together[0] {
						var running errgroup.Group
						for _, steps := range together {
							running.Go(steps[i])
						}
						require.NoError(b, running.Wait())
					}
				}
			})
		})
	}
}

func measure(b *testing.B, drain func(tasks [][]step)) {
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
	tasks := make([][]step, b.N)
	for i := range tasks {
		tasks[i] = stepsOfARelease(ctx, records, fmt.Sprintf("%016x", i))
	}

	b.ResetTimer()
	before := cpuTime(b)
	drain(tasks)
	b.ReportMetric(float64((cpuTime(b)-before).Microseconds())/float64(b.N), "cpu-µs/op")
}

type step = func() error

func inOrder(steps []step) error {
	for _, next := range steps {
		if err := next(); err != nil {
			return err
		}
	}
	return nil
}

var taskRecord, intentRecord = strings.Repeat("t", 600), strings.Repeat("i", 1400)

func stepsOfARelease(ctx context.Context, records *store.Store, id string) []step {
	tasks, ledger := records.Tasks("c"), records.Ledger("c")
	var revision uint64
	putTask := func() (err error) {
		revision, err = tasks.Put(ctx, id, revision, taskRecord)
		return err
	}
	putAct := func(suffix, record string) error {
		_, err := ledger.Put(ctx, id+suffix, 0, record)
		return err
	}
	return []step{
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
	}
}
