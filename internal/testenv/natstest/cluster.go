package natstest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

// program is nats-server, as the tool line of go.mod builds it.
var program = sync.OnceValues(func() ([]byte, error) {
	build := exec.Command("go", "tool", "-n", "nats-server")
	build.Dir = controlplane.Root()
	return build.Output()
})

// Cluster is nats-server processes that sync every write.
type Cluster struct {
	URL   string
	Nodes []*Node
}

// Node is one process.
type Node struct {
	Name, Dir string

	config  string
	process *exec.Cmd
}

// StartCluster returns once JetStream takes a stream with a copy on every node.
func StartCluster(t testing.TB, size int) *Cluster {
	t.Helper()
	ports, err := controlplane.FreePorts(2 * size)
	require.NoError(t, err)
	c := &Cluster{}
	urls := make([]string, size)
	routes := make([]string, size)
	for i := range size {
		urls[i] = "nats://127.0.0.1:" + ports[i]
		routes[i] = fmt.Sprintf(`"nats://127.0.0.1:%s"`, ports[size+i])
	}
	for i := range size {
		node := &Node{Name: fmt.Sprint("n", i), Dir: t.TempDir(), config: filepath.Join(t.TempDir(), "nats.conf")}
		config := fmt.Sprintf("server_name: %s\nlisten: \"127.0.0.1:%s\"\njetstream {store_dir: %q, sync_interval: always}\n",
			node.Name, ports[i], node.Dir)
		if size > 1 {
			config += fmt.Sprintf("cluster {name: test, listen: \"127.0.0.1:%s\", routes: [%s]}\n", ports[size+i], strings.Join(routes, ", "))
		}
		require.NoError(t, os.WriteFile(node.config, []byte(config), 0o600))
		node.Start(t)
		c.Nodes = append(c.Nodes, node)
	}
	c.URL = strings.Join(urls, ",")

	testenv.Until(t, func(ct *assert.CollectT) {
		conn, err := nats.Connect(c.URL)
		require.NoError(ct, err)
		defer conn.Close()
		js, err := jetstream.New(conn)
		require.NoError(ct, err)
		_, err = js.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{Name: "READY", Replicas: size})
		require.NoError(ct, err)
	})
	return c
}

// Leader is the node that leads a stream.
func (c *Cluster) Leader(t testing.TB, stream string) *Node {
	t.Helper()
	conn, err := nats.Connect(c.URL)
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	found, err := js.Stream(t.Context(), stream)
	require.NoError(t, err)
	for _, node := range c.Nodes {
		if node.Name == found.CachedInfo().Cluster.Leader {
			return node
		}
	}
	require.FailNow(t, "the stream has no leader")
	return nil
}

// Start starts a node that has been killed.
func (n *Node) Start(t testing.TB) {
	t.Helper()
	path, err := program()
	require.NoError(t, err)
	n.process = exec.Command(strings.TrimSpace(string(path)), "--config", n.config)
	controlplane.DieWithParent(n.process)
	require.NoError(t, n.process.Start())
	t.Cleanup(n.Kill)
}

// Address is where clients reach the node.
func (c *Cluster) Address(node *Node) string {
	return strings.Split(c.URL, ",")[slices.Index(c.Nodes, node)]
}

// Signal sends the node a signal, such as SIGSTOP.
func (n *Node) Signal(t testing.TB, signal os.Signal) {
	t.Helper()
	require.NoError(t, n.process.Process.Signal(signal))
}

// Kill is kill -9.
func (n *Node) Kill() {
	_ = n.process.Process.Kill()
	_ = n.process.Wait()
}
