// Package explain tests scan and explain against a real control plane.
package explain

import (
	"encoding/json"
	"flag"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/cli/render"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
	"github.com/lastrites/lastrites/internal/view"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for Kubernetes' controllers, so more than one a core can run.
	if err := flag.Set("test.parallel", "32"); err != nil {
		panic(err)
	}
	testenv.Main(m)
}

// together gives each subtest a stage on the shared cluster.
func together(t *testing.T, tests map[string]func(*testing.T, *scenario.Stage)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, scenario.NewStage(t, testenv.SharedCluster(t)))
		})
	}
}

// diagnoser is patient, so that a loaded machine does not pass for a dead server.
func diagnoser(cluster *testenv.Cluster) diagnose.Diagnoser {
	return diagnose.Diagnoser{Client: cluster.Client, Timeout: testenv.Patience}
}

func explain(t testing.TB, cluster *testenv.Cluster, object *kube.Object) *diagnose.Graph {
	t.Helper()
	d := diagnoser(cluster)
	current, err := d.Target(t.Context(), object.Kind.String(), object.Namespace, object.Name)
	require.NoError(t, err)
	graph, err := d.Explain(t.Context(), current)
	require.NoError(t, err)
	return graph
}

func named(causes []diagnose.RootCause) []string {
	var names []string
	for _, cause := range causes {
		names = append(names, scenario.Cause(cause.Reason, cause.Object.Kind, cause.Object.Name))
	}
	return names
}

func causesOf(graph *diagnose.Graph) []string { return named(diagnose.RootCauses(graph.Causes)) }

func cause(reason diagnose.Reason, object *kube.Object) string {
	return scenario.Cause(reason, object.Kind.Kind, object.Name)
}

// expect explains an object, which must have exactly these root causes.
func expect(t *testing.T, s *scenario.Stage, object *kube.Object, causes ...string) *diagnose.Graph {
	t.Helper()
	graph := explain(t, s.Kube, object)
	require.ElementsMatch(t, causes, causesOf(graph), tree(t, graph))
	return graph
}

func tree(t testing.TB, graph *diagnose.Graph) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, render.Explain(&text, summary.Of(graph, graph.Roots), 80))
	return text.String()
}

func decode[T any](t testing.TB, output testenv.Output) T {
	t.Helper()
	require.Zero(t, output.ExitCode, output.Stderr)
	var value T
	require.NoError(t, json.Unmarshal([]byte(output.Stdout), &value))
	return value
}

func checkCase(t *testing.T, s *scenario.Stage, c scenario.Case) {
	graph := expect(t, s, c.Target, c.Causes...)
	for _, found := range graph.Causes {
		assert.NotEmpty(t, found.Message)
		assert.NotEmpty(t, found.Steps.Commands, "a remedy can be pasted")
		assert.NotEmpty(t, found.Forcing, "forcing has a cost")
	}
	for line := range strings.Lines(tree(t, graph)) {
		// A command's word cannot be split.
		if len(strings.Fields(line)) > 2 {
			assert.LessOrEqual(t, utf8.RuneCountInString(line), 80+len("\n"), line)
		}
	}
	for _, n := range graph.LeavesFirst() {
		assert.Equal(t, n.Object.Finalizers, s.Kube.Get(t, n.Object).Finalizers, "%s is unchanged", n.Object)
		assert.Equal(t, n.Object.Terminating(), s.Kube.Get(t, n.Object).Terminating(), "%s is unchanged", n.Object)
	}

	scope := c.Target.Namespace
	if c.Target.Kind.Is(kube.Namespaces) {
		scope = c.Target.Name
	}
	scan, err := summary.Survey(t.Context(), diagnoser(s.Kube), s.Kube.Client, summary.Scope{Namespace: scope})
	require.NoError(t, err)
	var scanned []string
	for _, item := range view.ScanOf(scan).Items {
		if item.Object.UID == string(c.Target.UID) {
			scanned = named(item.RootCauses)
		}
	}
	assert.ElementsMatch(t, c.Causes, scanned, "scan agrees with explain")
}

func TestEveryScenarioGetsExactlyItsRootCauses(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T, *scenario.Stage){}
	for _, each := range scenario.All {
		if !each.ClusterWide {
			tests[each.Name] = func(t *testing.T, s *scenario.Stage) { checkCase(t, s, each.Build(s)) }
		}
	}
	together(t, tests)
}
