package pipeline_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

// closedAddress is a loopback port of our own that hangs up on everyone.
func closedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestRunSaysInOneMessageWhyItCannotStart(t *testing.T) {
	b := newBench(t)
	service := b.run("")
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	nobody := b.As(t, "nobody").Kubeconfig

	for name, c := range map[string]struct{ args, env, message string }{
		"no cluster":           {"", "KUBECONFIG=" + file, "no cluster is configured"},
		"no permission":        {"--kubeconfig " + nobody, "", `User "nobody" cannot get resource "namespaces"`},
		"a locked directory":   {"--data-dir " + service.DataDir, "", "locked by another lastrites"},
		"a file as directory":  {"", "LASTRITES_DATA_DIR=" + file, "not a directory"},
		"NATS down":            {"--nats-url nats://user:hunter2@" + closedAddress(t), "", "open the store on NATS at 127.0.0.1:"},
		"two stores":           {"--nats-url a --data-dir b", "", "not both"},
		"a bad variable":       {"", "LASTRITES_CONCURRENCY=many", `LASTRITES_CONCURRENCY: "many"`},
		"a flag over variable": {"--roles cook", "LASTRITES_ROLES=watcher", `unknown role "cook"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := b.Command(t, append([]string{"run"}, strings.Fields(c.args)...)...)
			cmd.Env = append(cmd.Env, strings.Fields(c.env)...)
			out := testenv.Run(t, cmd)
			refused(t, out, c.message)
			assert.Equal(t, 1, strings.Count(out.Stderr, "\n"), out.Stderr)
			assert.NotContains(t, out.Stderr, "hunter2")
		})
	}
	refused(t, b.Lastrites(t, "dlq", "list", "--data-dir", service.DataDir+"-typo"), "there is no store")
}

func TestACrashCountsAsAnAttemptAndLosesNothing(t *testing.T) {
	b := newBench(t)
	var calls atomic.Int32
	attempts := make(chan string, 10)
	service := b.run(b.backend(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		attempts <- regexp.MustCompile(`"attempt":\d+`).FindString(string(body))
		if calls.Add(1) == 1 {
			<-request.Context().Done()
		}
	}))
	a := b.stuck("a")
	require.Equal(t, `"attempt":1`, <-attempts)
	service.Kill(t)

	service.Start(t)
	b.AwaitGone(t, a)
	assert.Equal(t, `"attempt":2`, <-attempts)
	service.Stop(t)
	acts := service.Ledger(t)
	require.Len(t, acts, 1)
	assert.Equal(t, "Release Done", fmt.Sprint(acts[0].Action, " ", acts[0].Outcome))
}

func TestNothingIsRemovedWhileNATSIsDown(t *testing.T) {
	b := newBench(t)
	nats := natstest.Start(t, "")
	service := b.run(b.backend(answering(http.StatusOK)), "--nats-url", nats.URL)
	probe := func(path string, want int) {
		testenv.Eventually(t, func(ct *assert.CollectT) {
			status, body := service.HTTP(path)
			assert.Equal(ct, want, status, body)
		})
	}
	probe("/readyz", http.StatusOK)

	nats.Stop()
	probe("/readyz", http.StatusServiceUnavailable)
	probe("/healthz", http.StatusOK)
	a := b.stuck("a")
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.Contains(ct, service.Log(), "cannot queue a deletion") })
	b.Get(t, a)

	nats.Restart(t)
	b.AwaitGone(t, a)
	probe("/readyz", http.StatusOK)
	_, metrics := service.HTTP("/metrics")
	assert.Contains(t, metrics, `lastrites_attempts_total{handler="http",outcome="cleaned"} 1`)
}

func TestRolesRunAsSeparateProcesses(t *testing.T) {
	b := newBench(t)
	nats := natstest.Start(t, "")
	policy := strings.Replace(b.backend(answering(http.StatusGone)), "after: 0s",
		"after: 0s, onDeadLetter: {action: Strip, reasons: [Refused]}", 1)
	watcher := b.run(policy, "--nats-url", nats.URL, "--roles", "watcher")
	a := b.stuck("a")
	watcher.AwaitTask(t, a, "Waiting", "")
	b.run(policy, "--nats-url", nats.URL, "--roles", "workers")
	watcher.AwaitDeadLetter(t, a)
	b.run(policy, "--nats-url", nats.URL, "--roles", "deadletter")
	b.AwaitGone(t, a)
	assert.Len(t, watcher.Orphans(t), 1)
}
