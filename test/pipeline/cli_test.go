package pipeline_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv"
)

// run starts the binary on the bench's own Widgets.
func (b bench) run(policyYAML string, args ...string) *testenv.Service {
	return b.Serve(b.t, policyYAML, append(args, "-n", b.namespace, "--include-groups", "example.com")...)
}

// backend returns a policy whose http handler reaches serve.
func (b bench) backend(serve http.HandlerFunc) string {
	server := httptest.NewServer(serve)
	b.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return policyOf("", strings.Replace(cleans, "{name: test}", fmt.Sprintf("{name: http, config: {url: %q}}", server.URL), 1)+"}")
}

func answering(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func refused(t *testing.T, out testenv.Output, message string) {
	t.Helper()
	assert.Equal(t, 1, out.ExitCode)
	assert.Contains(t, out.Stderr, message)
	assert.Empty(t, out.Stdout)
}

func TestAPersonReadsAndReplaysADeadLetter(t *testing.T) {
	b := newBench(t)
	var mended atomic.Bool
	service := b.run(b.backend(func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			http.Error(w, "quota \x1b[2J\u009b31m\u202eexceeded", http.StatusInternalServerError)
		}
	}))
	a := b.stuck("a")
	dead := service.AwaitDeadLetter(t, a)
	assert.Equal(t, []any{"CleanupFailed", 3, cleanup, a.Reference()}, []any{dead.Reason, dead.Attempts, dead.Finalizer, dead.Object})
	assert.Contains(t, dead.LastError, "quota")

	listed := service.Lastrites(t, "dlq", "list")
	assert.Regexp(t, dead.ID+` +`+b.namespace+` +widget/a +example.com/cleanup +DeadLettered +CleanupFailed +3 `, listed.Stdout)
	assert.Contains(t, listed.Stderr, "Using the store in "+service.DataDir)
	shown := service.Must(t, "dlq", "show", dead.ID)
	for _, want := range []string{"attempt 1", "attempt 3", "quota", "FinalizerPending", "lastrites dlq replay  " + dead.ID + " --data-dir "} {
		assert.Contains(t, shown, want)
	}
	for _, text := range []string{shown, service.Must(t, "dlq", "show", dead.ID, "-o", "yaml"), service.Must(t, "dlq", "list", "-o", "json")} {
		assert.False(t, strings.ContainsAny(text, "\x1b\u009b\u202e"), "a control code reached the terminal: %q", text)
	}

	mended.Store(true)
	refused(t, service.Lastrites(t, "dlq", "replay", dead.ID, "no-such-id"), `no open task has the ID "no-such-id"`)
	refused(t, service.Lastrites(t, "dlq", "replay", "--all"), "pass --yes")
	require.Empty(t, service.Ledger(t))
	assert.Contains(t, service.Must(t, "dlq", "replay", dead.ID), "replayed")
	b.AwaitGone(t, a)

	// The same commands work on the directory once the service has stopped.
	service.Stop(t)
	assert.Empty(t, service.DeadLetters(t))
	actors := map[ledger.Action]string{}
	for line := range strings.Lines(service.Must(t, "ledger", "export")) {
		var act ledger.Act
		require.NoError(t, json.Unmarshal([]byte(line), &act))
		actors[act.Action] = act.Actor
		assert.Equal(t, act.Action == ledger.Release, act.Snapshot != nil)
	}
	assert.Equal(t, map[ledger.Action]string{ledger.Replay: "admin", ledger.Release: "policy"}, actors)
}

func TestAPersonStripsWithinTheSafetyRules(t *testing.T) {
	b := newBench(t)
	const protected = "snapshot.storage.kubernetes.io/volumesnapshot-bound-protection"
	service := b.run(policyOf("strips: 0", reports, `{name: named, match: {finalizers: [`+protected+`]}, allowProtected: true, after: 0s}`))
	plain, held, guarded := b.stuck("plain"), b.stuck("held"), b.stuck("guarded", "finalizers: ["+protected+"]")
	plainID := service.AwaitDeadLetter(t, plain).ID
	heldID := service.AwaitDeadLetter(t, held).ID
	guardedID := service.AwaitDeadLetter(t, guarded).ID
	b.Patch(t, held, "{metadata: {annotations: {lastrites.dev/hold: audit}}}")

	refused(t, service.Lastrites(t, "dlq", "strip", plainID), "pass --yes")
	out := service.Lastrites(t, "dlq", "strip", "--all", "--yes")
	assert.Equal(t, 1, out.ExitCode)
	assert.Contains(t, out.Stdout, plainID)
	assert.Regexp(t, heldID+".*lastrites.dev/hold", out.Stderr)
	assert.Regexp(t, guardedID+".*--allow-protected "+protected, out.Stderr)
	b.Get(t, guarded)
	service.Must(t, "dlq", "strip", guardedID, "--yes", "--allow-protected", protected)
	b.AwaitGone(t, plain, guarded)

	orphans := service.Orphans(t)
	require.Len(t, orphans, 2)
	assert.Equal(t, plain.Reference(), orphans[0].Object)
	assert.Regexp(t, `(?s)Action: +Strip.*Actor: +admin.*Snapshot:.*name: plain`, service.Must(t, "ledger", "show", orphans[0].ID))
	service.Must(t, "orphans", "dismiss", orphans[0].ID)
	assert.Equal(t, orphans[1:], service.Orphans(t))
	refused(t, service.Lastrites(t, "orphans", "dismiss", orphans[0].ID), "no open orphan")

	service.Must(t, "dlq", "discard", heldID)
	assert.Empty(t, service.DeadLetters(t))
	assert.Len(t, service.DeadLetters(t, "--discarded"), 1)
	assert.Equal(t, []string{cleanup}, b.Get(t, held).Finalizers)
}

func TestFiltersAndClustersKeepDeadLettersApart(t *testing.T) {
	b := newBench(t)
	service := b.run(policyOf("", reports,
		`{name: o, match: {finalizers: [example.com/other]}, after: 0s, handler: {name: nobody}, retry: {attempts: 1}}`))
	service.AwaitDeadLetter(t, b.stuck("a"))
	service.AwaitDeadLetter(t, b.stuck("b", "finalizers: ["+other+"]"))

	for filters, want := range map[string][]string{
		"--kind widgets.example.com --since 1h -n " + b.namespace: {"a", "b"},
		"--finalizer " + other:        {"b"},
		"--reason HandlerUnavailable": {"b"},
		"--kind Secret":               nil,
		"-n elsewhere":                nil,
		"--older-than 1h":             nil,
		"--cluster-id another":        nil,
	} {
		var names []string
		for _, dead := range service.DeadLetters(t, strings.Fields(filters)...) {
			names = append(names, dead.Object.Name)
		}
		assert.Equal(t, want, names, filters)
	}
	refused(t, service.Lastrites(t, "dlq", "list", "--reason", "Typo"), "NoHandler")
	refused(t, service.Lastrites(t, "dlq", "list", "--cluster-id", "*"), "is not a cluster ID")

	// With its cluster gone, a store can be read; it is changed only on being told whose it is.
	notKubernetes := httptest.NewServer(answering(http.StatusBadGateway))
	defer notKubernetes.Close()
	gone := slices.Concat([]string{"--server", notKubernetes.URL}, service.Store)
	assert.Len(t, testenv.Items[testenv.Task](t, b.Lastrites(t, append(gone, "dlq", "list", "-o", "json")...).Stdout), 2)
	refused(t, b.Lastrites(t, append(gone, "dlq", "discard", "--all", "--yes")...), "identify the cluster")
}

func TestATeamFindsItsOwnRecords(t *testing.T) {
	b := newBench(t)
	service := b.run(policyOf("", reports))
	namespace, err := b.Client.Get(t.Context(), kube.Namespaces, "", b.namespace)
	require.NoError(t, err)
	b.Patch(t, namespace, "{metadata: {labels: {team: shop}}}")
	ours := service.AwaitDeadLetter(t, b.stuck("ours")).ID
	theirs := service.AwaitDeadLetter(t, b.stuck("theirs", "labels: {team: data}")).ID

	assert.Equal(t, ours+"\n", service.Must(t, "dlq", "list", "-l", "team=shop", "-o", "name"))
	assert.Equal(t, theirs+"\n", service.Must(t, "tasks", "list", "-l", "team=data", "-o", "name"))
	assert.Contains(t, service.Lastrites(t, "dlq", "list", "-n", "misspelt").Stderr, "the namespace misspelt does not exist")

	service.Must(t, "dlq", "strip", ours[:6], theirs[:6], "--yes")
	b.Patch(t, namespace, "{metadata: {labels: {team: null}}}")
	assert.Equal(t, "ours", service.Must(t, "orphans", "list", "-l", "team=shop", "-o", "jsonpath={.items[*].object.name}"))
}

func TestPolicyCheckShowsWhatWouldHappen(t *testing.T) {
	b := newBench(t)
	b.stuck("cleaned")
	b.stuck("held", "annotations: {lastrites.dev/hold: x}")
	stripped := b.stuck("stripped", "finalizers: ["+other+"]")
	b.stuck("unknown", "finalizers: [example.org/unknown]")
	path := filepath.Join(t.TempDir(), "policy.yaml")
	stripsOther := strings.NewReplacer("name: r", "name: s", cleanup, other).Replace(strips)
	require.NoError(t, os.WriteFile(path, []byte(policyOf("strips: 0", cleans+"}", stripsOther+"}")), 0o600))

	out := b.Lastrites(t, "policy", "check", path, "-n", b.namespace)
	require.Zero(t, out.ExitCode, out.Stderr)
	for _, row := range []string{
		`widget/cleaned .* p/r +clean with test, else escalate`, `widget/held .* wait: .*lastrites.dev/hold`,
		`widget/stripped .* p/s +strip with no cleanup`, `widget/unknown .* in \w+, escalate: no rule matches`,
	} {
		assert.Regexp(t, row, out.Stdout)
	}
	assert.Contains(t, out.Stderr, "allows 0 strips")
	b.Get(t, stripped)

	require.NoError(t, os.WriteFile(path, []byte(policyOf("", cleans+", aftr: 1s}")), 0o600))
	for _, args := range [][]string{{"policy", "check", path}, {"run", "--policy", path}} {
		refused(t, b.Lastrites(t, args...), path+`: policy "p": rule "r": aftr`)
	}
}
