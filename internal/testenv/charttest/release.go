// Package charttest installs the chart with the real Helm.
package charttest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

// Chart is the chart's directory.
func Chart() string { return filepath.Join(controlplane.Root(), "charts", "lastrites") }

// Helm runs helm. With an empty kubeconfig it reaches no cluster.
func Helm(t testing.TB, kubeconfig string, args ...string) testenv.Output {
	t.Helper()
	path, err := controlplane.Tool("helm")
	require.NoError(t, err)
	if kubeconfig == "" {
		kubeconfig = os.DevNull
	}
	cmd := exec.Command(path, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+t.TempDir())
	return testenv.Run(t, cmd)
}

// Values saves YAML as a values file.
func Values(t testing.TB, format string, args ...any) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "values.yaml")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
	return path
}

// Release is named lastrites, in a namespace that admits only restricted Pods.
type Release struct {
	Kube      *testenv.Cluster
	Namespace string

	flags []string
}

// NewRelease makes the namespace. The flags go to every [Release.Apply].
func NewRelease(t testing.TB, cluster *testenv.Cluster, flags ...string) *Release {
	t.Helper()
	namespace := cluster.Create(t,
		"{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}}",
		testenv.Unique("lastrites"))
	return &Release{Kube: cluster, Namespace: namespace.Name, flags: flags}
}

// Helm runs a command on the release, which must succeed, and returns its stdout.
func (r *Release) Helm(t testing.TB, command string, args ...string) string {
	t.Helper()
	out := Helm(t, r.Kube.Kubeconfig, slices.Concat([]string{command, "lastrites", "--namespace", r.Namespace}, args)...)
	require.Zero(t, out.ExitCode, out.Stdout+out.Stderr)
	return out.Stdout
}

// Apply installs the release, or upgrades it with values added to those that it has.
func (r *Release) Apply(t testing.TB, values string, args ...any) (notes string) {
	t.Helper()
	return r.Helm(t, "upgrade", append([]string{Chart(), "--install", "--reuse-values", "--values", Values(t, values, args...)},
		r.flags...)...)
}

// AwaitRight waits until the authorizer has seen that the release may do something
// in a namespace, to a resource as `kubectl auth can-i` takes it.
func (r *Release) AwaitRight(t testing.TB, namespace, verb, resource string) {
	t.Helper()
	testenv.Until(t, func(ct *assert.CollectT) {
		out, err := r.Kube.Kubectl(t, "auth", "can-i", verb, resource, "--namespace", namespace, "--as", r.Account())
		assert.NoError(ct, err, out)
	})
}

// Account is the user that the release's Pods are.
func (r *Release) Account() string { return "system:serviceaccount:" + r.Namespace + ":lastrites" }
