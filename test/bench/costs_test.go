//go:build bench && linux

package bench

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
)

// BenchmarkCosts gives what an installation is sized from. Memory is the growth over an idle process.
func BenchmarkCosts(b *testing.B) {
	const count = 10_000
	l := newLab(b)
	l.add("healthy", count, finalizer, false)
	var service *testenv.Service
	ready := timed(func() { service = l.Kube.Serve(b, "") })
	idle := peakMiB(service.PID())
	cost("Starting beside 10,000 healthy objects", "ready in %.1f s, %.0f MiB", ready.Seconds(), idle)
	service.Stop(b)

	l.add("stuck", count, finalizer, true)
	spent := func(what string, service *testenv.Service) {
		cost(what, "%.1f ms of CPU, %.0f KiB of memory; on disk %.1f KiB of tasks, %.1f of ledger, %.1f of events",
			milliseconds(l.cpu(service))/count, 1024*(peakMiB(service.PID())-idle)/count,
			l.streamKiB(service, "TASKS")/count, l.streamKiB(service, "LEDGER")/count, l.streamKiB(service, "EVENTS")/count)
		service.Stop(b)
	}
	service = l.Kube.Serve(b, policyOf(`{name: r, match: {finalizers: ["*"]}, after: 0s}`))
	l.await("lastrites_escalations_total", count, service)
	spent("Each of 10,000 dead letters", service)

	service = l.Kube.Serve(b, policyOf(l.rule(finalizer, "", instantly)))
	l.awaitReleases(count, service)
	spent("Each of 10,000 releases", service)
}

func cost(measure, format string, args ...any) { row(measure, "none", true, format, args...) }

func (l lab) streamKiB(service *testenv.Service, stream string) (kib float64) {
	err := filepath.WalkDir(service.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.Contains(path, "LASTRITES_"+stream) {
			return nil //nolint:nilerr // The server deletes emptied blocks meanwhile.
		}
		if info, err := entry.Info(); err == nil {
			kib += float64(info.Size()) / 1024
		}
		return nil
	})
	require.NoError(l.b, err)
	require.Positive(l.b, kib)
	return kib
}
