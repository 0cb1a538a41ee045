//go:build bench && linux

package bench

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
)

func BenchmarkConsole(b *testing.B) {
	const count, target = 10000, 300 * time.Millisecond
	l := newLab(b)
	l.add("dead", count, finalizer, true)
	service := l.Kube.Serve(b, policyOf(l.rule(finalizer, "retry: {attempts: 1}", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "the backend is down", http.StatusServiceUnavailable)
	})))
	require.Eventually(b, func() bool { return strings.Count(service.Log(), "msg=escalated") >= count }, 15*time.Minute, time.Second)
	letter := service.DeadLetters(b)[count/2].ID

	console := l.Kube.Console(b, service.Store...)
	client := console.Enter(b)
	get := func(path, want string) time.Duration {
		return timed(func() {
			_, page := testenv.Get(b, client, console.URL+path)
			require.Contains(b, page, want)
		})
	}
	first := get("/dead-letters", "1–50 of 10,000")
	var took []time.Duration
	// The pauses let the pages meet the console's own looks at the store.
	for range 25 {
		took = append(took, get("/dead-letters", "1–50 of 10,000"), get("/dead-letters?page=200", "9,951–10,000"),
			get("/dead-letters?object=dead-99&reason=CleanupFailed", "of 111"), get("/dead-letters/"+letter, "the backend is down"))
		time.Sleep(200 * time.Millisecond)
	}
	slowest := percentile(took, 100)
	row("A console page with 10,000 dead letters", "under 300 ms", slowest < target,
		"%d ms, and %d ms at most, of %d; %.1f s to read them at first; %.0f MiB",
		percentile(took, 50).Milliseconds(), slowest.Milliseconds(), len(took), first.Seconds(), peakMiB(console.PID))
}
