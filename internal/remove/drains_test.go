package remove_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/testenv/memcluster"
)

func TestOnlyTheHandlerThatDrainsIsCalledForANodeInUse(t *testing.T) {
	for handler, want := range map[string]string{"aws": allowed, "other": "InUse"} {
		cluster := memcluster.New(t, pods, nodes)
		cluster.Add(pods, "{metadata: {name: db, namespace: team}, spec: {nodeName: a}}")
		s := &stage{Cluster: cluster, overrides: remove.ByPerson(policy.StripFailed, nil), scope: remove.NewListing(cluster.Client)}
		s.rule = "match: {finalizers: [karpenter.sh/termination]}, handler: {name: " + handler + "}"
		node := s.stuck(nodes, "name: a, finalizers: [karpenter.sh/termination]")
		assert.Equal(t, want, s.verdict(t, node), handler)
	}
}

func TestAFailedDrainIsNotStripped(t *testing.T) {
	cluster := memcluster.New(t, pods, nodes)
	cluster.Add(pods, "{metadata: {name: db, namespace: team}, spec: {nodeName: a}}")
	node := (&stage{Cluster: cluster}).stuck(nodes, "name: a, finalizers: [karpenter.sh/termination]")
	policies, err := policy.Parse("test", []byte(`{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p},
  spec: {rules: [{name: r, match: {finalizers: [karpenter.sh/termination]}, handler: {name: aws}}]}}`), policy.Options{Catalog: known})
	require.NoError(t, err)
	checker := remove.NewChecker(remove.Config{
		Client: cluster.Client, Catalog: known, Scope: remove.NewListing(cluster.Client),
		Rules: func() remove.Rules { return policy.NewSet(policies...) },
	})
	c, err := checker.Examine(t.Context(), task.On(node, node.Finalizers[0]))
	require.NoError(t, err)
	require.NoError(t, checker.MayClean(t.Context(), c))
	assert.ErrorContains(t, checker.MayStrip(t.Context(), c), "still used by Pod team/db")
}

func TestAPlanEvictsNothing(t *testing.T) {
	cluster := memcluster.New(t, pods)
	pod := cluster.Add(pods, "{metadata: {name: a, namespace: team}}")
	assert.ErrorContains(t, remove.ReadOnly(cluster.Client, known).Evict(t.Context(), pod.Body), "while a plan is being made")
}
