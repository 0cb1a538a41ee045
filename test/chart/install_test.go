package chart_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/charttest"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

// newRelease leaves out the CRD, which only one release of a cluster can own.
func newRelease(t *testing.T) *charttest.Release {
	return charttest.NewRelease(t, testenv.SharedCluster(t), "--set", "crds.install=false")
}

func kubectl(t *testing.T, cluster *testenv.Cluster, args ...string) string {
	t.Helper()
	out, err := cluster.Kubectl(t, args...)
	require.NoError(t, err, out)
	return out
}

func installed(t *testing.T, layout string) *charttest.Release {
	values, err := os.ReadFile(layout)
	require.NoError(t, err)
	release := newRelease(t)
	release.Apply(t, "%s", values)
	return release
}

// awaitPods shows that the restricted namespace admits them.
func awaitPods(t *testing.T, cluster *testenv.Cluster, namespace string, components ...string) {
	t.Helper()
	testenv.Until(t, func(ct *assert.CollectT) {
		out := kubectl(t, cluster, "get", "pods", "-n", namespace, "-o", `jsonpath={..labels.app\.kubernetes\.io/component}`)
		assert.ElementsMatch(ct, components, strings.Fields(out))
	})
}

func TestTheEmbeddedLayoutIsOnePodWithAValidPolicy(t *testing.T) {
	t.Parallel()
	release := installed(t, "testdata/embedded.yaml")
	awaitPods(t, release.Kube, release.Namespace, "all")

	policies := kubectl(t, release.Kube, "get", "configmap/lastrites", "-n", release.Namespace, "-o", `jsonpath={.data.policies\.yaml}`)
	assert.Contains(t, policies, "{{ .Release.Name }}", "a policy is never a template")
	out := release.Kube.Lastrites(t, "policy", "check", "--offline", charttest.Values(t, "%s", policies))
	assert.Zero(t, out.ExitCode, out.Stdout+out.Stderr)
}

func TestTheExternalLayoutScalesEachRole(t *testing.T) {
	t.Parallel()
	release := installed(t, "testdata/external.yaml")
	awaitPods(t, release.Kube, release.Namespace, "watcher", "watcher", "workers", "workers", "workers", "deadletter", "deadletter")
	assert.Equal(t, []string{
		"poddisruptionbudget.policy/cleaner-deadletter", "poddisruptionbudget.policy/cleaner-watcher",
		"poddisruptionbudget.policy/cleaner-workers",
	}, strings.Fields(kubectl(t, release.Kube, "get", "pdb,pvc", "-n", release.Namespace, "-o", "name")))
	assert.NotContains(t, kubectl(t, release.Kube, "get", "deployments", "-n", release.Namespace, "-o", "yaml"), "password")
}

func TestCommandsFindTheInstallationOrSayWhyNot(t *testing.T) {
	t.Parallel()
	cluster := testenv.OwnCluster(t)
	refused := func(out testenv.Output, texts ...string) {
		t.Helper()
		assert.Equal(t, 1, out.ExitCode)
		assert.Empty(t, out.Stdout)
		for _, text := range texts {
			assert.Contains(t, out.Stderr, text)
		}
	}
	kubectl(t, cluster, "create", "clusterrole", "guest", "--verb=get", "--resource=namespaces")
	kubectl(t, cluster, "create", "clusterrolebinding", "guest", "--clusterrole=guest", "--user=guest")
	guest := cluster.As(t, "guest")
	assert.Contains(t, cluster.Lastrites(t, "dlq", "list").Stderr, filepath.Join(".local", "state", "lastrites"))
	assert.Regexp(t, "(?s)Assuming that lastrites is not installed.*Using the store in", guest.Lastrites(t, "dlq", "list").Stderr)

	deploy := filepath.Join(controlplane.Root(), "deploy")
	assert.NotContains(t, kubectl(t, cluster, "apply", "-f", filepath.Join(deploy, "crd.yaml"), "-f", filepath.Join(deploy, "storage.yaml"),
		"-f", filepath.Join(deploy, "install.yaml")), "Warning")
	awaitPods(t, cluster, "lastrites", "all")
	for _, command := range []string{"dlq list", "tasks list", "ledger list", "orphans list", "events", "resolve namespace/default --yes"} {
		refused(cluster.Lastrites(t, strings.Fields(command)...), "the installation lastrites/lastrites", "no running Pod")
	}
	refused(guest.Lastrites(t, "dlq", "list"), "forbidden", "--installation", "--data-dir")
	assert.Zero(t, cluster.Lastrites(t, "dlq", "list", "--data-dir", t.TempDir()).ExitCode)

	second := charttest.NewRelease(t, cluster, "--set", "crds.install=false")
	second.Apply(t, "{}")
	name := second.Namespace + "/lastrites"
	refused(cluster.Lastrites(t, "dlq", "list"), "several installations", name, "lastrites/lastrites")
	refused(cluster.Lastrites(t, "dlq", "list", "--installation", name), "the installation "+name)
	refused(cluster.Lastrites(t, "dlq", "list", "--installation", "lastrites"), "NAMESPACE/RELEASE")

	kubectl(t, cluster, "delete", "-f", filepath.Join(deploy, "install.yaml"))
	for _, kept := range []string{"namespace/lastrites", "pvc/lastrites", "crd/finalizerpolicies.lastrites.dev"} {
		assert.Empty(t, kubectl(t, cluster, "get", kept, "-n", "lastrites", "-o", "jsonpath={.metadata.deletionTimestamp}"), kept)
	}
}

func TestAnUpgradeRestoresTheCRDAndUninstallingKeepsIt(t *testing.T) {
	t.Parallel()
	release := charttest.NewRelease(t, testenv.SharedCluster(t))
	release.Apply(t, "{}")
	const crd = "crd/finalizerpolicies.lastrites.dev"
	columns := func() string {
		return kubectl(t, release.Kube, "get", crd, "-o", "jsonpath={..additionalPrinterColumns}")
	}
	current := columns()
	kubectl(t, release.Kube, "patch", crd, "--field-manager=helm", "--type=json", "-p",
		`[{"op": "remove", "path": "/spec/versions/0/additionalPrinterColumns"}]`)
	require.NotEqual(t, current, columns())

	release.Helm(t, "upgrade", charttest.Chart(), "--force-conflicts")
	release.Helm(t, "uninstall")
	assert.Equal(t, current, columns())
	assert.Empty(t, kubectl(t, release.Kube, "get", "pvc/lastrites", "-n", release.Namespace, "-o", "jsonpath={.metadata.deletionTimestamp}"))
}
