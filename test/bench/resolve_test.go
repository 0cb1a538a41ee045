//go:build bench && linux

package bench

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

// resolve runs the command on a new store, from the start of the process to its exit.
// The requests are all that the API server counts meanwhile, Kubernetes' own too.
func (l lab) resolve(releases int, args ...string) (took time.Duration, requests float64) {
	args = slices.Concat([]string{"resolve", "--yes", "--policy", l.policyFile(), "--data-dir", l.b.TempDir()}, args)

	before := l.requests("")
	var out testenv.Output
	took = timed(func() { out = l.Kube.Lastrites(l.b, args...) })
	require.Zero(l.b, out.ExitCode, out.Stdout)
	require.Contains(l.b, out.Stdout, fmt.Sprintf("\n%d released, 0 stripped", releases))
	return took, l.requests("") - before
}

func BenchmarkResolveAll(b *testing.B) {
	const count = 2000
	l := newLab(b)
	var floors, runs []time.Duration
	var requests []float64
	for range 3 {
		floors = append(floors, l.floor(count))
		l.add("stuck", count, finalizer, true)
		took, made := l.resolve(count, "--all", "-n", l.Namespace.Name)
		runs = append(runs, took)
		requests = append(requests, made)
	}
	floor := percentile(floors, 50).Seconds()
	run := percentile(runs, 50).Seconds()
	row("`resolve --all` of 2,000 objects, over the floor", "at most 2.5x", run/floor <= 2.5,
		"%.2fx (%.1f s, %.1f s), %.2f requests each", run/floor, run, floor, percentile(requests, 50)/count)
}

func BenchmarkResolveEverywhere(b *testing.B) {
	const namespaces, crds = 20, 300
	l := newLab(b)
	for i := range crds - 1 {
		l.Kube.CRD(b, fmt.Sprintf("g%d.example.com", i/10), "v1", "Thing"+strconv.Itoa(i), fmt.Sprintf("thing%ds", i))
	}
	for range namespaces {
		lab{scenario.NewStage(b, l.Kube), b, l.widgets}.add("stuck", 1, finalizer, true)
	}
	// The garbage collector lists and watches each new kind in its own time.
	testenv.Eventually(b, func(ct *assert.CollectT) {
		page, err := kube.Do(b.Context(), l.Kube.Client.REST.Get().AbsPath("/metrics"))
		require.NoError(ct, err)
		assert.GreaterOrEqual(ct, int(sum(string(page), `apiserver_longrunning_requests.*example\.com.*verb="WATCH"`)), crds)
	})

	_, requests := l.resolve(namespaces, "--all", "-A")
	row("Requests of `resolve --all -A`: 20 objects in 20 namespaces, 300 CRDs", "under 1,500", requests < 1500, "%.0f", requests)
}

func BenchmarkResolveDependents(b *testing.B) {
	const crowd, depth = 2000, 50
	l := newLab(b)
	owner := l.ConfigMap("owner", finalizer)
	l.CrowdOf(l.widgets, "dependent", crowd, fmt.Sprintf(`"finalizers": [%q], "ownerReferences": [
		{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": %q, "blockOwnerDeletion": true}]`, finalizer, owner.UID),
		`"spec": {}`, true)
	_, requests := l.resolve(crowd+1, scenario.Args(l.Delete(owner))...)
	row("Requests per release as `resolve` finishes an owner of 2,000", "at most 1.5", requests/crowd <= 1.5, "%.2f", requests/crowd)

	chain := []*kube.Object{l.ConfigMap("link-0", finalizer)}
	for i := 1; i < depth; i++ {
		chain = append(chain, l.Add("v1", "ConfigMap", "link-"+strconv.Itoa(i), "finalizers: ["+finalizer+"], "+scenario.OwnedBy(chain[i-1]), ""))
	}
	l.Kube.Delete(b, chain...)
	_, requests = l.resolve(depth, scenario.Args(chain[0])...)
	row("Requests per release as `resolve` finishes a chain 50 deep", "at most 30", requests/depth <= 30, "%.1f", requests/depth)
}
