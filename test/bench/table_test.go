//go:build bench && linux

// Package bench measures the binary on a real control plane; `make bench` runs
// it. Each benchmark has a cluster of its own and adds rows to one table.
package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

var table = []string{"| Measure | Result | Target | Met |", "|---|---|---|---|"}

func TestMain(m *testing.M) {
	testenv.AtExit(func() { fmt.Printf("\n%s\n", strings.Join(table, "\n")) })
	testenv.Main(m)
}

func row(measure, target string, met bool, format string, args ...any) {
	table = append(table, fmt.Sprintf("| %s | %s | %s | %s |", measure, fmt.Sprintf(format, args...), target,
		map[bool]string{true: "yes", false: "**no**"}[met]))
}

const finalizer = "example.com/cleanup"

// lab is a cluster with Widgets.
type lab struct {
	*scenario.Stage
	b       *testing.B
	widgets kube.Kind
}

func newLab(b *testing.B) lab {
	testenv.Binary(b)
	cluster := testenv.OwnCluster(b)
	return lab{scenario.NewStage(b, cluster), b, cluster.CRD(b, "example.com", "v1", "Widget", "widgets")}
}

// add creates Widgets of 1 KB.
func (l lab) add(prefix string, count int, finalizer string, stuck bool) {
	l.CrowdOf(l.widgets, prefix, count, fmt.Sprintf(`"finalizers": [%q]`, finalizer), fmt.Sprintf(`"spec": {"text": %q}`,
		strings.Repeat("x", 1000)), stuck)
}

// rule sends a finalizer to an HTTP handler.
func (l lab) rule(finalizer, more string, handler http.HandlerFunc) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		handler(w, r)
	}))
	l.b.Cleanup(server.Close)
	return fmt.Sprintf(`{name: %s, match: {finalizers: [%s]}, after: 0s, handler: {name: http, config: {url: %q}}, %s}`,
		testenv.Unique("r"), finalizer, server.URL, more)
}

func instantly(http.ResponseWriter, *http.Request) {}

func policyOf(rules ...string) string {
	return `{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p}, spec: {budget: {cleanups: 1000000}, rules: [` +
		strings.Join(rules, ", ") + `]}}`
}

// policyFile sends the finalizer to a handler that answers at once.
func (l lab) policyFile() string {
	path := filepath.Join(l.b.TempDir(), "policy.yaml")
	require.NoError(l.b, os.WriteFile(path, []byte(policyOf(l.rule(finalizer, "", instantly))), 0o600))
	return path
}

// sum adds up the samples of a Prometheus page whose line matches a pattern.
func sum(page, pattern string) (total float64) {
	for _, sample := range regexp.MustCompile(`(?m)^`+pattern+`.* (\S+)$`).FindAllStringSubmatch(page, -1) {
		value, _ := strconv.ParseFloat(sample[1], 64)
		total += value
	}
	return total
}

// await waits until a counter, summed over the services, reaches a count.
func (l lab) await(metric string, count int, services ...*testenv.Service) {
	require.Eventually(l.b, func() bool {
		total := 0.0
		for _, service := range services {
			_, page := service.HTTP("/metrics")
			total += sum(page, metric)
		}
		return int(total) >= count
	}, 15*time.Minute, 50*time.Millisecond)
}

const released = "lastrites_finalizers_removed_total"

// requests is the API server's own count of those that match a pattern of labels.
func (l lab) requests(labels string) float64 {
	page, err := kube.Do(l.b.Context(), l.Kube.Client.REST.Get().AbsPath("/metrics"))
	require.NoError(l.b, err)
	return sum(string(page), "apiserver_request_total.*"+labels)
}

// cpu is a process's user and system time so far.
func (l lab) cpu(service *testenv.Service) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", service.PID()))
	require.NoError(l.b, err)
	fields := strings.Fields(string(stat))
	user, _ := strconv.Atoi(fields[13])
	system, _ := strconv.Atoi(fields[14])
	return time.Duration(user+system) * 10 * time.Millisecond
}

var highWater = regexp.MustCompile(`VmHWM:\s+(\d+)`)

// peakMiB is a process's peak resident size so far, and 0 once it has ended.
func peakMiB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := highWater.FindSubmatch(status)
	if match == nil {
		return 0
	}
	kib, _ := strconv.ParseFloat(string(match[1]), 64)
	return kib / 1024
}

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

func percentile[T time.Duration | float64](samples []T, p int) T {
	slices.Sort(samples)
	return samples[(len(samples)-1)*p/100]
}
