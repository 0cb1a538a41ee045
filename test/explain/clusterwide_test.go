package explain

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

// These block every namespace, so they take turns on a cluster of their own.
func TestClusterWideCauses(t *testing.T) {
	t.Parallel()
	cluster := testenv.OwnCluster(t)
	t.Run("aggregated API", func(t *testing.T) { testDeadAPIService(t, cluster) })
	t.Run("conversion", func(t *testing.T) { testDeadConversion(t, cluster) })
}

func testDeadConversion(t *testing.T, cluster *testenv.Cluster) {
	s := scenario.NewStage(t, cluster)
	c := scenario.DeadConversion(s)
	crd := c.Bystanders[1]
	checkCase(t, s, c)

	if s.ListsFromCache() {
		empty := scenario.NewStage(t, cluster)
		expect(t, empty, empty.Delete(empty.Namespace), c.Causes...)
		expectOnOlderServer(t, cluster, empty.Namespace, c.Causes...)
	}

	other := scenario.NewStage(t, cluster)
	fresh := other.Delete(other.Add(c.Target.Kind.Group+"/v2", "Widget", "fresh", "finalizers: ["+scenario.Finalizer+"]", ""))
	expect(t, other, fresh, cause(diagnose.FinalizerPending, fresh))

	// Stored in two versions, the kind cannot be listed in either.
	scan, err := diagnoser(cluster).Scan(t.Context(), "", 0)
	require.NoError(t, err)
	assert.Subset(t, causesOf(scan), append(c.Causes, cause(diagnose.FinalizerPending, fresh)))
	assert.Contains(t, strings.Join(scan.Warnings, "\n"), "could not list "+crd.Name)

	cluster.Patch(t, fresh, "{metadata: {finalizers: null}}")
	expect(t, s, s.Delete(s.Namespace), c.Causes...)

	quiet := scenario.NewStage(t, cluster)
	apiVersion, quietCRD := quiet.Widgets()
	quiet.BreakConversion(quietCRD, quiet.Add(apiVersion, "Widget", "no-finalizer", "", ""))
	expect(t, quiet, quiet.Delete(quietCRD), cause(diagnose.ConversionWebhookUnavailable, quietCRD))
}

func testDeadAPIService(t *testing.T, cluster *testenv.Cluster) {
	s := scenario.NewStage(t, cluster)
	c := scenario.APIServiceLeftBehind(s)
	checkCase(t, s, c)
	gone := explain(t, cluster, c.Target).Causes[0]
	require.NotNil(t, gone.Broken)
	assert.Contains(t, gone.Remedy, "--repair")

	s.Add("v1", "Service", "adapter", "", "spec: {ports: [{port: 443}]}")
	down := expect(t, s, c.Target, c.Causes...).Causes[0]
	assert.Nil(t, down.Broken)
	assert.NotContains(t, down.Remedy, "--repair", "a server that is only down keeps its APIService")

	bystander := s.Stuck("bystander", scenario.Finalizer)
	expect(t, s, bystander, cause(diagnose.FinalizerPending, bystander))

	second := scenario.NewStage(t, cluster)
	second.Delete(second.Namespace)
	scan := cluster.Lastrites(t, "scan", "-A", "--older-than=0s")
	require.Zero(t, scan.ExitCode, scan.Stderr)
	assert.Equal(t, 1, strings.Count(scan.Stdout, "APIServiceUnavailable"), scan.Stdout)
	assert.Contains(t, scan.Stdout, c.Target.Name)
	assert.Contains(t, scan.Stdout, second.Namespace.Name)
	assert.Contains(t, scan.Stderr, "warning: could not discover the kinds of "+s.Namespace.Name)

	cluster.Patch(t, bystander, "{metadata: {finalizers: null}}")
	cluster.Delete(t, gone.Broken)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		discovery, err := cluster.Client.Discover(t.Context())
		assert.NoError(ct, err)
		assert.Empty(ct, discovery.Failed)
	})
}
