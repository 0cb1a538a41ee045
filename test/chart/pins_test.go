package chart_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/charttest"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func TestTheDefaultInstallEnforcesPinsBesideAPolicyAppliedByHand(t *testing.T) {
	t.Parallel()
	cluster := testenv.OwnCluster(t)
	deploy := filepath.Join(controlplane.Root(), "deploy")
	byHand := filepath.Join(deploy, "guard.yaml")
	_, crd := scenario.NewStage(t, cluster).Widgets()
	// Without --yes, pin installs nothing.
	requirePin := func() {
		t.Helper()
		out := cluster.Lastrites(t, "pin", "crd/"+crd.Name, "--by", "job")
		require.Zero(t, out.ExitCode, out.Stderr)
	}

	release := charttest.NewRelease(t, cluster, "--set", "crds.install=false")
	release.Apply(t, "{}")
	release.AwaitRight(t, "default", "list", "customresourcedefinitions")
	assert.False(t, may(t, cluster, release.Account(), "", "patch", "apiextensions.k8s.io", "customresourcedefinitions"))
	kubectl(t, cluster, "delete", "crd", crd.Name, "--dry-run=server")
	requirePin()
	refusal, err := cluster.Kubectl(t, "delete", "crd", crd.Name)
	require.Error(t, err)
	assert.Contains(t, refusal, "pinned by job")

	assert.NotContains(t, kubectl(t, cluster, "apply", "-f", byHand), "Warning")
	release.Apply(t, "guard: {pins: true}")
	release.AwaitRight(t, "default", "patch", "customresourcedefinitions")
	release.Helm(t, "uninstall")
	requirePin()

	release.Apply(t, "{}")
	release.Apply(t, "guard: {pinPolicy: false}")
	kubectl(t, cluster, "apply", "-f", filepath.Join(deploy, "storage.yaml"), "-f", filepath.Join(deploy, "install.yaml"))
	kubectl(t, cluster, "delete", "-f", byHand)
	requirePin()
	assert.Equal(t, "lastrites-pins.lastrites.lastrites",
		kubectl(t, cluster, "get", "validatingadmissionpolicies", "-o", "jsonpath={.items[*].metadata.name}"))
}
