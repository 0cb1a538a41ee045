// Package testenv gives tests real servers and short ways to use them.
package testenv

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

// Cluster is a real control plane, seen by one user.
type Cluster struct {
	Kubeconfig string
	Config     *rest.Config
	Client     *kube.Client
	// Plane is set only for an [OwnCluster].
	Plane *controlplane.ControlPlane
	// Env is added to the environment of each [Cluster.Command].
	Env []string
}

var (
	sharedPlane = sync.OnceValues(func() (*controlplane.ControlPlane, error) {
		plane, err := controlplane.Start(context.Background())
		if err == nil {
			AtExit(plane.Stop)
		}
		return plane, err
	})

	exitMu    sync.Mutex
	exitHooks []func()
)

// AtExit has [Main] call hook after the last test.
func AtExit(hook func()) {
	exitMu.Lock()
	defer exitMu.Unlock()
	exitHooks = append(exitHooks, hook)
}

// Main is the TestMain of every package that uses [SharedCluster] or [Binary].
func Main(m *testing.M) {
	code := m.Run()
	for _, hook := range exitHooks {
		hook()
	}
	os.Exit(code)
}

// SharedCluster is the package's one control plane. Tests keep apart by using
// their own namespaces and API groups.
func SharedCluster(t testing.TB) *Cluster {
	t.Helper()
	plane, err := sharedPlane()
	require.NoError(t, err)
	return connect(t, plane.Config, plane.Kubeconfig)
}

// OwnCluster is a control plane for a test that breaks something cluster-wide.
func OwnCluster(t testing.TB, apiServerFlags ...string) *Cluster {
	t.Helper()
	plane, err := controlplane.Start(t.Context(), apiServerFlags...)
	require.NoError(t, err)
	t.Cleanup(plane.Stop)
	cluster := connect(t, plane.Config, plane.Kubeconfig)
	cluster.Plane = plane
	return cluster
}

// As is the same cluster for a user who has only the rights that a test binds.
func (c *Cluster) As(t testing.TB, user string) *Cluster {
	t.Helper()
	config := rest.CopyConfig(c.Config)
	config.Impersonate.UserName = user
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, controlplane.WriteKubeconfig(config, path))
	return connect(t, config, path)
}

func connect(t testing.TB, config *rest.Config, kubeconfig string) *Cluster {
	t.Helper()
	client, err := kube.New(config)
	require.NoError(t, err)
	return &Cluster{Kubeconfig: kubeconfig, Config: config, Client: client}
}

// Kubectl runs the real kubectl and returns what it printed. It is slow: use
// it where a test is about what a person would type.
func (c *Cluster) Kubectl(t testing.TB, args ...string) (string, error) {
	t.Helper()
	path, err := controlplane.Tool("kubectl")
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+t.TempDir())
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// Unique adds a random suffix to a name.
func Unique(name string) string { return name + "-" + strings.ToLower(rand.Text()[:6]) }
