//go:build bench && linux

package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/testenv"
)

// latencies deletes Widgets at a steady pace, and times each from the return
// of its delete to a stored event of one type.
func (l lab) latencies(service *testenv.Service, prefix string, count int, every time.Duration, until events.Type) []time.Duration {
	b := l.b
	l.add(prefix, count, finalizer, false)
	records, err := store.Open(b.Context(), store.Options{DataDir: service.DataDir})
	require.NoError(b, err)
	defer records.Close()
	cluster, err := l.Kube.Client.ClusterID(b.Context())
	require.NoError(b, err)

	var deleted, received sync.Map
	feed := store.Feed{Cluster: cluster, Since: time.Now(), Follow: true}
	go func() {
		_ = records.ReadEvents(b.Context(), feed, func(item store.FeedItem) error {
			var e struct {
				Type events.Type
				Data events.Data
			}
			if json.Unmarshal(item.Data, &e) == nil && e.Type == until {
				received.Store(e.Data.Object.Name, time.Now())
			}
			return nil
		})
	}()
	var deletes sync.WaitGroup
	pace := time.Tick(every)
	for i := range count {
		<-pace
		deletes.Go(func() {
			name := fmt.Sprint(prefix, "-", i)
			_, err := kube.Do(b.Context(), l.widgets.Request(l.Kube.Client.REST.Delete(), l.Namespace.Name).Name(name))
			assert.NoError(b, err)
			deleted.Store(name, time.Now())
		})
	}
	deletes.Wait()

	var samples []time.Duration
	for name, from := range deleted.Range {
		arrived := func() bool { _, ok := received.Load(name); return ok }
		if !arrived() {
			require.Eventually(b, arrived, testenv.Patience, 10*time.Millisecond)
		}
		to, _ := received.Load(name)
		samples = append(samples, to.(time.Time).Sub(from.(time.Time)))
	}
	return samples
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func BenchmarkEventLatency(b *testing.B) {
	l := newLab(b)
	samples := l.latencies(l.Kube.Serve(b, ""), "w", 2000, 10*time.Millisecond, events.DeletionRequested)
	p50, p99 := milliseconds(percentile(samples, 50)), milliseconds(percentile(samples, 99))
	row("Delete to `deletion.requested`, at 100 a second", "p99 under 50 ms", p99 < 50, "p50 %.1f ms, p99 %.1f ms", p50, p99)
}

func BenchmarkFairness(b *testing.B) {
	const failing, count = "example.com/failing", 10000
	l := newLab(b)
	service := l.Kube.Serve(b, policyOf(
		l.rule(finalizer, "", instantly),
		l.rule(failing, "retry: {initial: 5m}", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })))
	fresh := func(prefix string) float64 {
		return milliseconds(percentile(l.latencies(service, prefix, 100, 100*time.Millisecond, events.FinalizerReleased), 50))
	}
	empty := fresh("empty")
	l.add("failing", count, failing, true)
	l.await(`lastrites_attempts_total.*outcome="failed"`, count, service)
	full := fresh("full")
	row("A fresh task while 10,000 back off, median", "within 2x", full/empty <= 2, "%.2fx (%.1f ms, %.1f ms)", full/empty, full, empty)
}
