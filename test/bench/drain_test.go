//go:build bench && linux

package bench

import (
	"flag"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

var stuck = flag.Int("stuck", 20000, "how many objects the large drain has")

// floor is the least that removes the finalizers: one list, and one JSON patch each.
func (l lab) floor(count int) time.Duration {
	l.add("floor", count, finalizer, true)
	return timed(func() {
		ctx, client := l.b.Context(), l.Kube.Client
		objects, err := client.ListMetadata(ctx, l.widgets, kube.Query{})
		require.NoError(l.b, err)
		require.Len(l.b, objects, count)
		var patches errgroup.Group
		patches.SetLimit(32)
		for _, object := range objects {
			patches.Go(func() error {
				_, err := kube.Do(ctx, l.widgets.Request(client.REST.Patch(types.JSONPatchType), object.Namespace).Name(object.Name).
					Body([]byte(`[{"op":"remove","path":"/metadata/finalizers/0"}]`)))
				return err
			})
		}
		require.NoError(l.b, patches.Wait())
	})
}

// awaitReleases polls the logs, which is far cheaper than the metrics: those count the whole store.
func (l lab) awaitReleases(count int, services ...*testenv.Service) {
	require.Eventually(l.b, func() bool {
		total := 0
		for _, service := range services {
			total += strings.Count(service.Log(), "msg=released")
		}
		return total >= count
	}, 15*time.Minute, time.Duration(count)*50*time.Microsecond)
}

// drained is what a drain cost, from the start of the process, on a new store, to the last release.
type drained struct {
	took              time.Duration
	requestsEach, mib float64
}

func (l lab) drain(count int) (d drained) {
	policy := l.policyFile()
	l.add("stuck", count, finalizer, true)
	before := l.requests("")
	var service *testenv.Service
	d.took = timed(func() {
		service = l.Kube.Serve(l.b, "", "--policy", policy)
		l.awaitReleases(count, service)
	})
	d.requestsEach = (l.requests("") - before) / float64(count)
	d.mib = peakMiB(service.PID())
	service.Stop(l.b)
	left, err := l.Kube.Client.ListMetadata(l.b.Context(), l.widgets, kube.Query{})
	require.NoError(l.b, err)
	require.Empty(l.b, left)
	return d
}

// drains is the median of three.
func (l lab) drains() time.Duration {
	var floors, drains []time.Duration
	var requests []float64
	for range 3 {
		floors = append(floors, l.floor(2000))
		d := l.drain(2000)
		drains = append(drains, d.took)
		requests = append(requests, d.requestsEach)
	}
	floor, drain := percentile(floors, 50).Seconds(), percentile(drains, 50).Seconds()
	row("Start, clean and release 2,000 objects, over the floor", "at most 2.0x", drain/floor <= 2,
		"%.2fx (%.1f s, %.1f s)", drain/floor, drain, floor)
	row("API requests per release", "at most 1.2", percentile(requests, 50) <= 1.2, "%.2f", percentile(requests, 50))
	return percentile(drains, 50)
}

func BenchmarkDrain(b *testing.B) {
	l := newLab(b)
	var small time.Duration
	b.Run("2000", func(*testing.B) { small = l.drains() })
	b.Run(strconv.Itoa(*stuck), func(*testing.B) {
		large := l.drain(*stuck)
		ratio := (large.took.Seconds() / float64(*stuck)) / (small.Seconds() / 2000)
		row(message.NewPrinter(language.English).Sprintf("The same with %d, per object", *stuck), "within 1.3x", ratio <= 1.3,
			"%.2fx (%.1f s), %.2f requests each, %.0f MiB", ratio, large.took.Seconds(), large.requestsEach, large.mib)
	})
}

// With one attempt at a time the handler is the limit. With four, a small
// machine's cores are.
func BenchmarkWorkers(b *testing.B) {
	for _, concurrency := range []int{1, 4} {
		b.Run(strconv.Itoa(concurrency), func(b *testing.B) { scaleWorkers(b, concurrency) })
	}
}

func scaleWorkers(b *testing.B, concurrency int) {
	count := 150 * concurrency
	l, nats := newLab(b), natstest.StartCluster(b, 3)
	policy := policyOf(l.rule(finalizer, "", func(http.ResponseWriter, *http.Request) { time.Sleep(200 * time.Millisecond) }))
	serve := func(role string) *testenv.Service {
		return l.Kube.Serve(b, policy, "--nats-url", nats.URL, "--nats-replicas", "3", "--concurrency", strconv.Itoa(concurrency),
			"--roles", role)
	}
	serve("watcher")
	var workers []*testenv.Service
	rate := func(round, processes int) float64 {
		for len(workers) < processes {
			workers = append(workers, serve("workers"))
		}
		l.add("w", count, finalizer, false)
		return float64(count) / timed(func() {
			_, err := kube.Do(b.Context(), l.widgets.Request(l.Kube.Client.REST.Delete(), l.Namespace.Name))
			require.NoError(b, err)
			l.awaitReleases(round*count, workers...)
		}).Seconds()
	}
	one, three := rate(1, 1), rate(2, 3)
	row(fmt.Sprintf("Three worker processes over one, `--concurrency %d`", concurrency), "at least 2.5x", three/one >= 2.5,
		"%.2fx (%.1f/s, %.1f/s)", three/one, three, one)
}
