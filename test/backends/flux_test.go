package backends_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
)

func TestFluxCleansUpOnlyWhenItIsChosen(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	release := backendtest.HelmRelease(t, cluster, "flux-system", cluster.Namespace(t), "")
	settings := release.ConfigMap("settings")
	secret, chart := release.Install(settings), release.Chart()
	cluster.Delete(t, release.Object)
	s := newStore(t, cluster)

	left := s.resolve(release.Object, "", "--yes")
	assert.NotZero(t, left.ExitCode)
	assert.Contains(t, left.Stdout, release.Name+" --namespace=flux-system --handler flux")
	assert.Contains(t, succeeded(t, s.resolve(release.Object, "", "--handler", "flux", "--dry-run")), release.Target+"/settings")
	require.True(t, backendtest.Exists(t, cluster, settings))

	succeeded(t, s.resolve(release.Object, "", "--handler", "flux", "--yes"))
	cluster.AwaitGone(t, release.Object, settings, secret, chart)
	assert.Len(t, s.release(release.Object).Deleted, 3)
	assert.Empty(t, s.orphans())
}

func TestAStrippedKustomizationIsRetriedWithAWiderConfig(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	owner := backendtest.Kustomization(t, cluster, cluster.Namespace(t), cluster.Namespace(t), "")
	settings := owner.ConfigMap("settings")
	owner.List(settings)
	cluster.Delete(t, owner.Object)
	s := newStore(t, cluster)

	succeeded(t, s.resolve(owner.Object, "", "--handler", "flux", "--strip", "--yes"))
	require.True(t, backendtest.Exists(t, cluster, settings))
	orphans := testenv.Items[testenv.Orphan](t, s.must("orphans", "list", "-o", "json"))
	require.Len(t, orphans, 1)

	s.must("orphans", "retry", orphans[0].ID, "--handler-config", "namespaces="+owner.Target, "--yes")
	cluster.AwaitGone(t, settings)
	assert.Empty(t, s.orphans())
}
