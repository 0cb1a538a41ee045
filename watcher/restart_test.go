package watcher_test

import (
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
	"github.com/lastrites/lastrites/watcher"
)

func TestARestartOfTheAPIServerLosesNothing(t *testing.T) {
	t.Parallel()
	server := newAPIServer(t)
	server.launch(t, "etcd", "--data-dir="+t.TempDir(), "--unsafe-no-fsync", "--listen-client-urls="+server.etcd,
		"--advertise-client-urls="+server.etcd, "--listen-peer-urls=http://127.0.0.1:"+freePort(t))
	kill := server.start(t)
	widgets := newWidgets(t, server.Cluster)
	widget, configMap := stuck(t, server.Cluster, widgets, "default"), stuck(t, server.Cluster, configMaps, "default")
	grant(t, server.Cluster, "reader", "", reading("*", "*"))
	reader := server.As(t, "reader")
	awaitListable(t, reader, widgets, "")
	r := start(t, reader, watcher.Config{})
	r.await(t, widget, deleting)
	r.await(t, configMap, deleting)

	kill()
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.ErrorContains(ct, r.Healthy(), "API server is not ready") })
	server.start(t)

	release(t, server.Cluster, widget)
	release(t, server.Cluster, configMap)
	r.await(t, widget, deleting, gone)
	r.await(t, configMap, deleting, gone)
	r.await(t, stuck(t, server.Cluster, newWidgets(t, server.Cluster), "default"), deleting)
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.NoError(ct, r.Healthy()) })
	r.awaitLine(t, "INFO", "ready again")
	assert.Len(t, r.lines("WARN", "not ready"), 1)
	assert.LessOrEqual(t, len(r.lines("WARN", "expired")), 1)
	assert.Empty(t, r.lines("Cannot"))
}

// apiServer can be killed and started again. It borrows the shared cluster's
// credentials and has an etcd of its own.
type apiServer struct {
	*testenv.Cluster
	credentials, etcd, port string
}

func newAPIServer(t *testing.T) *apiServer {
	t.Helper()
	shared := testenv.SharedCluster(t)
	server := &apiServer{credentials: filepath.Dir(shared.Kubeconfig), etcd: "http://127.0.0.1:" + freePort(t), port: freePort(t)}
	config := rest.CopyConfig(shared.Config)
	config.Host = "https://127.0.0.1:" + server.port
	client, err := kube.New(config)
	require.NoError(t, err)
	server.Cluster = &testenv.Cluster{Config: config, Client: client}
	return server
}

func (s *apiServer) start(t *testing.T) (kill func()) {
	t.Helper()
	kill = s.launch(t, "kube-apiserver", "--etcd-servers="+s.etcd, "--secure-port="+s.port, "--authorization-mode=RBAC",
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--token-auth-file=tokens.csv",
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
		"--service-account-issuer=https://localhost", "--service-cluster-ip-range=127.77.0.0/16")
	testenv.Eventually(t, func(ct *assert.CollectT) {
		for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
			_, err := kube.Do(t.Context(), s.Client.REST.Get().AbsPath(path))
			require.NoError(ct, err)
		}
	})
	return kill
}

func (s *apiServer) launch(t *testing.T, program string, args ...string) (kill func()) {
	t.Helper()
	path, err := controlplane.Tool(program)
	require.NoError(t, err)
	cmd := exec.Command(path, args...)
	cmd.Dir = s.credentials
	controlplane.DieWithParent(cmd)
	require.NoError(t, cmd.Start())
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	t.Cleanup(kill)
	return kill
}

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
