package pipeline_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store/ledger"
)

func TestASuggestedPolicyIsRolledOut(t *testing.T) {
	b := newBench(t)
	object := b.stuck("a")
	var calls atomic.Int32
	cleaner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(`{"outcome": "cleaned"}`))
	}))
	t.Cleanup(cleaner.Close)

	suggested := b.Lastrites(t, "policy", "suggest", "-n", b.namespace)
	require.Zero(t, suggested.ExitCode, suggested.Stderr)
	path := filepath.Join(t.TempDir(), "policy.yaml")
	require.NoError(t, os.WriteFile(path, []byte(suggested.Stdout), 0o600))
	checked := b.Lastrites(t, "policy", "check", path, "-n", b.namespace)
	require.Zero(t, checked.ExitCode, checked.Stderr)
	assert.NotContains(t, strings.ToLower(checked.Stderr), "warning")
	assert.Regexp(t, `suggested/example-com-cleanup +Observe +1 +1`, checked.Stdout)

	observing := strings.NewReplacer("after: 10m", "after: 0s", "# approval:", "approval:",
		"# handler: {name: NAME, config: {}}", "handler: {name: http, config: {url: '"+cleaner.URL+"'}}").Replace(suggested.Stdout)
	require.NoError(t, os.WriteFile(path, []byte(observing), 0o600))
	resolved := b.Lastrites(t, "resolve", "widget/a", "-n", b.namespace, "--policy", path, "--strip", "--yes")
	assert.NotZero(t, resolved.ExitCode)
	assert.Contains(t, resolved.Stdout, "only observes")

	s := b.Serve(t, observing, "-n", b.namespace, "--include-groups", "example.com")
	waiting := s.AwaitTask(t, object, "Waiting", "Observed")
	const would = "once approved, clean with http, else escalate"
	assert.Contains(t, s.Must(t, "tasks", "list"), would)
	assert.Contains(t, s.Must(t, "tasks", "list", "-o", "json"), `"would": "`+would)
	refused(t, s.Lastrites(t, "tasks", "approve", waiting.ID, "--yes"), "not waiting for approval")

	s.SetPolicy(t, strings.Replace(observing, "mode: Observe", "mode: Enforce", 1))
	s.AwaitTask(t, object, "Waiting", "AwaitingApproval")
	assert.Zero(t, calls.Load())
	assert.Empty(t, s.Ledger(t))

	s.Must(t, "tasks", "approve", waiting.ID, "--yes")
	b.AwaitGone(t, object)
	acts := s.Ledger(t)
	require.Len(t, acts, 2)
	assert.Equal(t, ledger.Approve, acts[0].Action)
	assert.Equal(t, "approved: the cleanup by rule suggested/example-com-cleanup", acts[0].Message)
	assert.Equal(t, ledger.Release, acts[1].Action)
}
