// Package resolve_test runs `lastrites resolve` on real stuck deletions.
package resolve_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// operator is a person with a stage and a store of their own.
type operator struct {
	*scenario.Stage
	t   *testing.T
	dir string
}

func newOperator(t *testing.T) operator {
	t.Parallel()
	return operatorOn(t, testenv.SharedCluster(t))
}

func operatorOn(t *testing.T, cluster *testenv.Cluster) operator {
	return operator{scenario.NewStage(t, cluster), t, t.TempDir()}
}

func (o operator) args(target *kube.Object, flags string) []string {
	return slices.Concat([]string{"resolve", "--data-dir", o.dir}, scenario.Args(target), strings.Fields(flags))
}

func (o operator) argsForAll(flags string) []string {
	return slices.Concat([]string{"resolve", "--data-dir", o.dir, "--all", "-n", o.Namespace.Name}, strings.Fields(flags))
}

// rule would never act by itself: it has a long head start.
func (o operator) rule(name, finalizer, more string, serve http.HandlerFunc) string {
	server := httptest.NewServer(serve)
	o.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return fmt.Sprintf(`{name: %s, match: {finalizers: [%s]}, after: 24h, handler: {name: http, config: {url: %q}}, %s}`,
		name, finalizer, server.URL, more)
}

// policyOf writes a policy that has no budget.
func (o operator) policyOf(rules ...string) (flag string) {
	policy := `{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p}, spec: {
		budget: {cleanups: 0, strips: 0}, rules: [` + strings.Join(rules, ", ") + `]}}`
	path := filepath.Join(o.t.TempDir(), "policy.yaml")
	require.NoError(o.t, os.WriteFile(path, []byte(policy), 0o600))
	return "--policy " + path
}

func (o operator) policy(serve http.HandlerFunc, more string) (flag string) {
	return o.policyOf(o.rule("r", scenario.Finalizer, more, serve))
}

func (o operator) resolve(target *kube.Object, flags string) testenv.Output {
	out := o.Kube.Lastrites(o.t, o.args(target, flags)...)
	o.t.Logf("resolve %s %s\n%s%s", target, flags, out.Stdout, out.Stderr)
	return out
}

func (o operator) ledger() []ledger.Act {
	return testenv.Items[ledger.Act](o.t, o.Kube.Lastrites(o.t, "ledger", "list", "--data-dir", o.dir, "-o", "json").Stdout)
}

func (o operator) acts() []string {
	acts := []string{}
	for _, act := range o.ledger() {
		acts = append(acts, strings.Join(strings.Fields(string(act.Action)+" "+act.Repair+" "+act.Object.Name+" "+string(act.Outcome)), " "))
	}
	return acts
}

func (o operator) assertGone(objects ...*kube.Object) {
	o.t.Helper()
	for _, object := range objects {
		_, err := o.Kube.Client.Get(o.t.Context(), object.Kind, object.Namespace, object.Name)
		assert.True(o.t, kube.Absent(err), "%s is still there (error: %v)", object, err)
	}
}

// assertUntouched compares all but what Kubernetes keeps for itself.
func (o operator) assertUntouched(objects ...*kube.Object) {
	o.t.Helper()
	type content struct {
		Spec     any `json:"spec"`
		Data     any `json:"data"`
		Webhooks any `json:"webhooks"`
	}
	for _, before := range objects {
		after := o.Kube.Get(o.t, before)
		var was, is content
		require.NoError(o.t, before.Decode(&was))
		require.NoError(o.t, after.Decode(&is))
		// Kubernetes taints a Node that has no kubelet.
		if before.Kind.Kind != "Node" {
			assert.Equal(o.t, was, is, "%s", before)
		}
		assert.Equal(o.t, before.Finalizers, after.Finalizers, "%s", before)
		assert.Equal(o.t, before.Terminating(), after.Terminating(), "%s", before)
	}
}

func (o operator) reread(objects ...*kube.Object) (current []*kube.Object) {
	for _, object := range objects {
		current = append(current, o.Kube.Get(o.t, object))
	}
	return current
}

// finishes holds resolve to the truth about a case.
func (o operator) finishes(c scenario.Case) {
	bystanders, target := o.reread(c.Bystanders...), o.Kube.Get(o.t, c.Target)
	out := o.resolve(target, "--strip --repair --yes --timeout 3m")
	o.assertUntouched(bystanders...)
	if !c.Safe {
		assert.Equal(o.t, 1, out.ExitCode)
		assert.NotContains(o.t, out.Stderr, "timed out")
		assert.Contains(o.t, out.Stdout, "Left:")
		o.assertUntouched(target)
		assert.Empty(o.t, o.acts())
		return
	}
	assert.Zero(o.t, out.ExitCode)
	o.assertGone(target)
	for _, act := range o.ledger() {
		assert.Equal(o.t, ledger.Done, act.Outcome, "%s %s: %s", act.Action, act.Object, act.Note)
	}
	if target.Kind.Is(kube.Namespaces) {
		left := o.Kube.Lastrites(o.t, "scan", "-n", target.Name, "--older-than", "0s", "-o", "name")
		assert.Zero(o.t, left.ExitCode, left.Stderr)
		assert.Empty(o.t, left.Stdout, "something is stranded")
	}
}

func TestEverySafeCaseIsFinishedAndNoUnsafeOne(t *testing.T) {
	t.Parallel()
	for _, s := range scenario.All {
		if !s.ClusterWide {
			t.Run(s.Name, func(t *testing.T) {
				o := newOperator(t)
				o.finishes(s.Build(o.Stage))
			})
		}
	}
}

// These share a cluster of their own, and take turns.
func TestObstaclesThatBlockTheWholeCluster(t *testing.T) {
	t.Parallel()
	cluster := testenv.OwnCluster(t)
	run := func(name string, test func(operator)) {
		t.Run(name, func(t *testing.T) {
			o := operatorOn(t, cluster)
			defer o.clearObstacles()
			test(o)
		})
	}
	// These delete no namespace, so the conversion that each breaks stops none of the others.
	sideBySide := map[string]func(operator){
		"other writes are refused while conversion is off":    testWritesWhileConversionIsOff,
		"conversion stays on if they cannot be":               testWritesThatCannotBeBlocked,
		"a placeholder caBundle does not keep conversion off": testPlaceholderCABundle,
	}
	for _, s := range scenario.All {
		finishes := func(o operator) { o.finishes(s.Build(o.Stage)) }
		if s.Name == "a conversion webhook is dead" {
			sideBySide[s.Name] = finishes
		} else if s.ClusterWide {
			run(s.Name, finishes)
		}
	}
	run("contents that cannot be listed are planned again", testHiddenContents)
	run("policies that cannot be read stop it", testUnreadablePolicies)
	run("a dead API keeps a vanished namespace", testVanishedNamespaceBesideADeadAPI)
	run("conversion repairs", func(o operator) {
		var tests sync.WaitGroup
		for name, test := range sideBySide {
			tests.Go(func() { o.t.Run(name, func(t *testing.T) { test(operatorOn(t, cluster)) }) })
		}
		tests.Wait()
		o.assertNoAdmissionPolicy()
	})
	run("a repair is undone without its store", testRepairOfALostStore)
	run("a cleanup outlasts an outage", testOutageDuringCleanup)
	run("an undo outlasts an outage", testOutageDuringUndo)
}

func (o operator) clearObstacles() {
	definitions, err := o.Kube.Client.ListMetadata(o.t.Context(), kube.CRDs, kube.Query{})
	require.NoError(o.t, err)
	for _, crd := range definitions {
		o.Kube.Patch(o.t, crd, "{spec: {conversion: {strategy: None, webhook: null}}}")
	}
	out, err := o.Kube.Kubectl(o.t, "delete", "apiservices", "--selector=!kube-aggregator.kubernetes.io/automanaged")
	require.NoError(o.t, err, out)
}
