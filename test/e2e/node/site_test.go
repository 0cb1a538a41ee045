//go:build e2e

// Package node_test runs the chart and the image on a cluster that has a node.
package node_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/charttest"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	finalizer   = "e2e.lastrites.dev/scratch"
	password    = "password-of-the-handler"
	servicePods = "--selector=app.kubernetes.io/name=lastrites"
	// connected is what the handler logs at each connection.
	connected = "connected to NATS"
)

// The tests create and delete these, so the cluster must not have them.
var definitions = []string{"finalizerpolicies.lastrites.dev", "terraforms.tf.galleybytes.com"}

// site is a release, and a namespace for the objects that get stuck.
type site struct {
	*charttest.Release
	tenant  string
	toolbox string
}

func setting(t *testing.T, name string) string {
	value := os.Getenv(name)
	require.NotEmpty(t, value, "set %s, or run `make e2e-node`", name)
	return value
}

// namedCluster never takes the current context, which nobody chose for this.
func namedCluster(t *testing.T) *testenv.Cluster {
	config, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	require.NoError(t, err)
	config.CurrentContext = setting(t, "E2E_CONTEXT")
	require.NoError(t, clientcmdapi.MinifyConfig(config))

	cluster := &testenv.Cluster{Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	require.NoError(t, clientcmd.WriteToFile(*config, cluster.Kubeconfig))
	cluster.Config, err = clientcmd.BuildConfigFromFlags("", cluster.Kubeconfig)
	require.NoError(t, err)
	cluster.Client, err = kube.New(cluster.Config)
	require.NoError(t, err)
	for _, name := range definitions {
		_, err := cluster.Client.Get(t.Context(), kube.CRDs, "", name)
		require.ErrorIs(t, err, kube.ErrNotFound, "use a cluster that does not have the CRD %s", name)
	}
	return cluster
}

func newSite(t *testing.T) *site {
	cluster, image := namedCluster(t), setting(t, "E2E_IMAGE")
	colon := strings.LastIndex(image, ":")
	require.Positive(t, colon, "E2E_IMAGE needs a tag")
	s := &site{
		Release: charttest.NewRelease(t, cluster, "--wait", "--timeout=3m", "--set-string",
			"image.repository="+image[:colon]+",image.tag="+image[colon+1:]),
		tenant: cluster.Namespace(t), toolbox: setting(t, "E2E_TOOLBOX_IMAGE"),
	}
	s.deleteAfterwards(t, s.Namespace, s.tenant)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.try("get", "pods,events", "-n", s.Namespace), s.try("logs", "-n", s.Namespace, servicePods, "--prefix", "--tail=50"))
			t.Log(s.lastrites(t, "tasks", "list", "-o", "yaml").Stdout)
		}
		charttest.Helm(t, cluster.Kubeconfig, "uninstall", "lastrites", "--namespace", s.Namespace)
		s.try("delete", "validatingadmissionpolicies,validatingadmissionpolicybindings", definitions[0])
		s.try(append([]string{"delete", "--wait=false", "crd"}, definitions...)...)
	})
	return s
}

// step ends the story at its first failure.
func step(t *testing.T, name string, run func(*testing.T)) {
	if !t.Run(name, run) {
		t.FailNow()
	}
}

// try is kubectl for a clean-up, when the test's context has ended.
func (s *site) try(args ...string) string {
	out, _ := s.kubectlCommand(args...).CombinedOutput()
	return string(out)
}

func (s *site) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	out := testenv.Run(t, s.kubectlCommand(args...))
	require.Zero(t, out.ExitCode, out.Stderr)
	return out.Stdout
}

func (s *site) kubectlCommand(args ...string) *exec.Cmd {
	path, _ := controlplane.Tool("kubectl")
	return exec.Command(path, append([]string{"--kubeconfig", s.Kube.Kubeconfig, "--cache-dir", filepath.Dir(s.Kube.Kubeconfig)}, args...)...)
}

func (s *site) deleteAfterwards(t *testing.T, namespaces ...string) {
	t.Cleanup(func() { s.try(append([]string{"delete", "--wait=false", "namespace"}, namespaces...)...) })
}

// lastrites runs a command with a kubeconfig and no word on the store. It keeps
// the rest of the environment, for the kubeconfig's login program.
func (s *site) lastrites(t *testing.T, args ...string) testenv.Output {
	t.Helper()
	cmd := exec.Command(testenv.Binary(t), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.Kube.Kubeconfig, "XDG_STATE_HOME="+t.TempDir(), "LASTRITES_DATA_DIR=",
		"LASTRITES_NATS_URL=", "LASTRITES_INSTALLATION=")
	return testenv.Run(t, cmd)
}

func (s *site) must(t *testing.T, args ...string) string {
	t.Helper()
	out := s.lastrites(t, args...)
	require.Zero(t, out.ExitCode, out.Stderr)
	require.Contains(t, out.Stderr, "Using the store of the installation "+s.Namespace+"/lastrites")
	return out.Stdout
}

func (s *site) deadLetters(t *testing.T, flags ...string) []testenv.Task {
	t.Helper()
	return testenv.Items[testenv.Task](t, s.must(t, append([]string{"dlq", "list", "-o", "json", "-n", s.tenant}, flags...)...))
}

func (s *site) ledger(t *testing.T) []ledger.Act {
	t.Helper()
	return testenv.Items[ledger.Act](t, s.must(t, "ledger", "list", "-o", "json"))
}

func (s *site) awaitDeadLetter(t *testing.T, object *kube.Object, reason string) (letter testenv.Task) {
	t.Helper()
	testenv.Until(t, func(ct *assert.CollectT) {
		letters := s.deadLetters(t)
		require.Len(ct, letters, 1)
		require.Equal(ct, reason, letters[0].Reason, letters[0].LastError)
		letter = letters[0]
	})
	require.EqualValues(t, object.UID, letter.Object.UID)
	return letter
}

func (s *site) stuck(t *testing.T, name string) *kube.Object {
	object := s.Kube.Create(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s, finalizers: [%s]}}", s.tenant, name,
		finalizer)
	s.Kube.Delete(t, object)
	return object
}

// rule gives the stuck objects to the handler "scratch".
func (s *site) rule() string {
	return fmt.Sprintf("{name: scratch, match: {namespaces: [%s], finalizers: [%s]}, after: 0s, retry: {attempts: 1}, handler: {name: "+
		"scratch}}", s.tenant, finalizer)
}

// toolboxPod starts a restricted Pod beside the release, and waits until it has logged a text.
func (s *site) toolboxPod(t *testing.T, name, started, container string, args ...any) *kube.Object {
	t.Helper()
	pod := s.Kube.Create(t, `
apiVersion: v1
kind: Pod
metadata: {namespace: %s, name: %s, labels: {app: %[2]s}}
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: 1
  securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
  volumes: [{name: scratch, emptyDir: {}}]
  containers:
    - {name: main, image: %q, volumeMounts: [{name: scratch, mountPath: /scratch}],
       securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}, %s}
`, s.Namespace, name, s.toolbox, fmt.Sprintf(container, args...))
	testenv.Until(t, func(ct *assert.CollectT) { assert.Contains(ct, s.try("logs", "-n", s.Namespace, name), started) })
	return pod
}

// handler serves examples/shell/cleanup.sh, which deletes /scratch/UID.
func (s *site) handler(t *testing.T, url string) *kube.Object {
	t.Helper()
	script, err := os.ReadFile(filepath.Join(controlplane.Root(), "examples", "shell", "cleanup.sh"))
	require.NoError(t, err)
	return s.toolboxPod(t, "handler", connected, `command: [lastrites, handle, scratch, --, sh, -c, %q],
       env: [{name: SCRATCH_ROOT, value: /scratch}, {name: LASTRITES_NATS_URL, value: %q}]`, script, url)
}

func (s *site) inHandler(t *testing.T, command ...string) string {
	t.Helper()
	return s.kubectl(t, append([]string{"exec", "-n", s.Namespace, "handler", "--"}, command...)...)
}

func (s *site) replacePods(t *testing.T) {
	t.Helper()
	s.kubectl(t, "delete", "pods", "-n", s.Namespace, servicePods)
	testenv.Until(t, func(ct *assert.CollectT) {
		assert.Regexp(ct, "^true( true)*$", s.try("get", "pods", "-n", s.Namespace, servicePods, "-o", "jsonpath={..containerStatuses[*].ready}"))
	})
}
