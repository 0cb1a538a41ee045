//go:build bench && linux

package bench

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
)

func BenchmarkMemory(b *testing.B) {
	l := newLab(b)
	peak := func(prefix string, more int) float64 {
		l.add(prefix, more, finalizer, false)
		service := l.Kube.Serve(b, policyOf(l.rule(finalizer, "", instantly)))
		defer service.Stop(b)
		l.add(prefix+"-stuck", 1, finalizer, true)
		l.await(released, 1, service)
		mib := peakMiB(service.PID())
		require.Positive(b, mib)
		return mib
	}
	few, many := peak("few", 3000), peak("many", 30000)
	row("Peak memory with 3,000 and 33,000 healthy objects", "under 100 MiB, under 25 apart", max(few, many) < 100 && many-few < 25,
		"%.0f and %.0f MiB", few, many)
}

func BenchmarkIdle(b *testing.B) {
	const window = time.Minute
	l := newLab(b)
	for i := range 299 {
		l.Kube.Create(b, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.g%[1]d.example.com},
			spec: {group: g%[1]d.example.com, scope: Namespaced, names: {kind: Thing, plural: things},
			versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, i)
	}
	// The garbage collector lists each new kind too; wait until it has.
	require.Eventually(b, func() bool {
		page, err := kube.Do(b.Context(), l.Kube.Client.REST.Get().AbsPath("/metrics"))
		return err == nil && sum(string(page), `apiserver_longrunning_requests.*resource="things"`) >= 299
	}, 5*time.Minute, time.Second)

	var service *testenv.Service
	ready := timed(func() { service = l.Kube.Serve(b, "") })
	const lists = `resource="things".*verb="LIST"`
	listed, spent := l.requests(lists), l.cpu(service)
	time.Sleep(window)
	percent, relisted := 100*(l.cpu(service)-spent).Seconds()/window.Seconds(), l.requests(lists)-listed
	row("300 CRDs, idle", "ready in 10 s, under 1% of a core, no re-list", ready < 10*time.Second && percent < 1 && relisted == 0,
		"ready in %.1f s, %.2f%%, %.0f lists in a minute", ready.Seconds(), percent, relisted)
}

// Each command has the store to itself, so its memory includes the embedded server's.
func BenchmarkCommands(b *testing.B) {
	l := newLab(b)
	commands := []string{"dlq list", "dlq replay --all --yes", "ledger export"}
	measure := func(more, total int) (seconds, mib []float64) {
		l.add(fmt.Sprint("w", total), more, finalizer, true)
		service := l.Kube.Serve(b, policyOf(`{name: r, match: {finalizers: ["*"]}, after: 0s}`))
		l.await("lastrites_escalations_total", total, service)
		service.Stop(b)
		for _, command := range commands {
			took, peak := l.footprint(l.Kube.Command(b, slices.Concat(strings.Fields(command), service.Store)...), total)
			seconds, mib = append(seconds, took.Seconds()), append(mib, peak)
		}
		return seconds, mib
	}
	smallTime, smallMiB := measure(2000, 2000)
	largeTime, largeMiB := measure(18000, 20000)
	for i, command := range commands {
		row("`"+command+"` at 2,000 and 20,000", "linear time (13x), bounded memory (200 MiB)", largeTime[i] <= 13*smallTime[i] &&
			largeMiB[i] < 200,
			"%.2f and %.2f s, %.0f and %.0f MiB", smallTime[i], largeTime[i], smallMiB[i], largeMiB[i])
	}
}

// footprint runs a command that prints at least so many lines. It samples the
// peak, because on Linux a child's getrusage figure starts at its parent's.
func (l lab) footprint(cmd *exec.Cmd, lines int) (took time.Duration, mib float64) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	took = timed(func() {
		require.NoError(l.b, cmd.Start())
		for peak := peakMiB(cmd.Process.Pid); peak > 0; peak = peakMiB(cmd.Process.Pid) {
			mib = peak
			time.Sleep(2 * time.Millisecond)
		}
		err := cmd.Wait()
		require.NoError(l.b, err, stderr.String())
	})
	require.GreaterOrEqual(l.b, strings.Count(stdout.String(), "\n"), lines)
	require.Positive(l.b, mib)
	return took, mib
}
