// Package handlers_test runs other people's handlers and subscribers against
// the real binary and a real control plane.
package handlers_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const password = "0123456789abcdef"

// site is a service that watches one namespace.
type site struct {
	*testenv.Service
	cluster   *testenv.Cluster
	namespace string
}

func serve(t *testing.T, policy string, args ...string) *site {
	t.Helper()
	s := &site{cluster: testenv.SharedCluster(t)}
	s.namespace = s.cluster.Namespace(t)
	s.Service = s.cluster.Serve(t, policy, append(args, "-n", s.namespace)...)
	return s
}

// policyFor has one rule, for example.com/cleanup, with more fields.
func policyFor(fields string) string {
	return fmt.Sprintf(`{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p},
  spec: {rules: [{name: r, match: {finalizers: [example.com/cleanup]}, after: 0s, %s}]}}`, fields)
}

// listenerFor is the flags that let one handler in.
func listenerFor(t *testing.T, handler string) []string {
	return []string{"--nats-listen", "127.0.0.1:0", "--nats-users", save(t, "handlers:\n  "+handler+": "+password)}
}

func (s *site) urlFor(handler string) string {
	address := regexp.MustCompile(`NATS is listening" address=(\S+)`).FindStringSubmatch(s.Log())[1]
	return "nats://" + handler + ":" + password + "@" + address
}

func (s *site) configMap(t *testing.T, name, finalizer string) *kube.Object {
	return s.cluster.Create(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s, finalizers: [%s]}, data: {token: "+
		"hunter2}}", name, s.namespace, finalizer)
}

// stick leaves an object waiting on example.com/cleanup.
func (s *site) stick(t *testing.T, name string) *kube.Object {
	object := s.configMap(t, name, "example.com/cleanup")
	s.cluster.Delete(t, object)
	return object
}

// handle serves a command through the data directory.
func (s *site) handle(t *testing.T, name string, command ...string) *process {
	handler := start(t, s.cluster.Command(t, append([]string{"handle", name, "--data-dir", s.DataDir, "--"}, command...)...))
	handler.await(t, "connected to NATS")
	return handler
}

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func read(t require.TestingT, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// process runs beside a test, with all of its output in a file.
type process struct {
	*exec.Cmd
	log string
}

func start(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	controlplane.DieWithParent(cmd)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		assert.NotContains(t, read(t, log.Name()), "DATA RACE")
		if t.Failed() {
			t.Logf("%s:\n%s", cmd, read(t, log.Name()))
		}
	})
	return &process{cmd, log.Name()}
}

// await waits for a pattern in the output, and returns its last group.
func (p *process) await(t *testing.T, pattern string) string {
	t.Helper()
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.Regexp(ct, pattern, read(ct, p.log)) })
	groups := regexp.MustCompile(pattern).FindStringSubmatch(read(t, p.log))
	return groups[len(groups)-1]
}

// stop requires a clean exit on SIGTERM.
func (p *process) stop(t *testing.T) {
	t.Helper()
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	require.NoError(t, p.Wait())
}
