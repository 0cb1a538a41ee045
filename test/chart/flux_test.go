package chart_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
)

func TestFluxsValueIsAllThatTheUsualLayoutNeeds(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	target := cluster.Namespace(t)
	kustomization := backendtest.Kustomization(t, cluster, "flux-system", target, "")
	helm := backendtest.HelmRelease(t, cluster, "flux-system", target, "")
	applied, installed := kustomization.ConfigMap("applied"), helm.Deploy("v1", "ServiceAccount", "installed", "")
	secret, chart := helm.Install(installed), helm.Chart()
	kustomization.List(applied, cluster.Patch(t, helm.Object, "metadata: {labels: {%s}}", kustomization.Labelled()))
	cluster.Delete(t, kustomization.Object)

	const groups = "kustomize.toolkit.fluxcd.io,helm.toolkit.fluxcd.io"
	release := newRelease(t)
	release.Apply(t, "watch: {namespaces: [flux-system, %s], groups: [%s]}\nrbac: {readSecrets: false, backends: {flux: {enabled: true}}}",
		target, groups)
	for _, namespace := range []string{"flux-system", target} {
		release.AwaitRight(t, namespace, "delete", "configmaps")
	}
	cluster.As(t, release.Account()).Serve(t, shipped(t, "flux"), "-n", "flux-system", "--include-groups", groups)
	cluster.AwaitGone(t, kustomization.Object, helm.Object, applied, installed, secret, chart)

	for _, resource := range []string{"namespaces", "persistentvolumeclaims"} {
		assert.False(t, may(t, cluster, release.Account(), target, "delete", "", resource), resource)
	}
	assert.False(t, may(t, cluster, release.Account(), target, "patch", "", "secrets"))
	assert.False(t, may(t, cluster, release.Account(), "default", "delete", "", "configmaps"))
}
