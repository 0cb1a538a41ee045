package terraform_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/terraform"
)

func TestMain(m *testing.M) {
	path, err := backendtest.PathWithTofu()
	if err != nil {
		log.Fatal(err)
	}
	standIns, err := filepath.Abs(filepath.Join("testdata", "bin"))
	if err != nil {
		log.Fatal(err)
	}
	if err := os.Setenv("PATH", standIns+string(os.PathListSeparator)+path); err != nil {
		log.Fatal(err)
	}
	testenv.Main(m)
}

const (
	stateName = "tfstate-default-network"
	// locally is a rule that would destroy anything.
	locally = "destroy: {local: true, moduleSources: [inline, configMap]}"
)

var (
	handler = terraform.New(capability.Options{LocalPrograms: true})

	leases = kube.Kind{Group: "coordination.k8s.io", Version: "v1", Kind: "Lease", Resource: "leases", Namespaced: true}
	jobs   = kube.Kind{Group: "batch", Version: "v1", Kind: "Job", Resource: "jobs", Namespaced: true}

	bothServers   = []string{"db", "web"}
	bothAddresses = []string{"terraform_data.db", "terraform_data.web"}
)

type stack struct {
	*backendtest.Stack
	t *testing.T
	// sandbox is set by runner.
	sandbox string
}

func anotherStack(t *testing.T) *stack {
	return &stack{Stack: backendtest.NewStack(t, testenv.SharedCluster(t)), t: t}
}

func newStack(t *testing.T) *stack {
	t.Parallel()
	return anotherStack(t)
}

// applied has what [backendtest.Stack.Apply] leaves, without the time it takes.
func applied(t *testing.T) *stack { return newStack(t).pretendApplied() }

func (s *stack) pretendApplied() *stack {
	s.putState(stateName, compress(s.t, s.liveState()))
	return s
}

// liveState creates the servers.
func (s *stack) liveState() string {
	var resources []string
	for _, name := range bothServers {
		dependencies := ""
		if name == "web" {
			dependencies = `"terraform_data.db"`
		}
		s.touch(name)
		resources = append(resources, fmt.Sprintf(`{"mode": "managed", "type": "terraform_data",
			"name": %q, "provider": "provider[\"terraform.io/builtin/terraform\"]",
			"instances": [{"schema_version": 0, "dependencies": [%s], "attributes": {"id": "id-%[1]s",
				"input": {"value": %[3]q, "type": "string"}}}]}`,
			name, dependencies, filepath.Join(s.Cloud, name)))
	}
	return stateOf(3, resources...)
}

func stateOf(serial int, resources ...string) string {
	return fmt.Sprintf(`{"version": 4, "terraform_version": "1.5.7", "serial": %d, "lineage": "one", "resources": [%s]}`, serial,
		strings.Join(resources, ","))
}

func (s *stack) touch(name string) {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.Cloud, name), nil, 0o600))
}

func compress(t *testing.T, text string) []byte {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return compressed.Bytes()
}

func (s *stack) putState(name string, data []byte) *kube.Object {
	return s.Kube.Create(s.t, `{apiVersion: v1, kind: Secret, data: {tfstate: %q}, metadata: {namespace: %s, name: %s,
		labels: {tfstate: "true", tfstateSecretSuffix: network, tfstateWorkspace: %s}}}`,
		base64.StdEncoding.EncodeToString(data), s.Namespace, name, strings.Split(name, "-")[1])
}

func (s *stack) replaceState(text string) {
	s.Kube.Patch(s.t, s.get(kube.Secrets, stateName), "data: {tfstate: %q}", base64.StdEncoding.EncodeToString(compress(s.t, text)))
}

func (s *stack) get(kind kube.Kind, name string) *kube.Object {
	object, err := s.Kube.Client.Get(s.t.Context(), kind, s.Namespace, name)
	require.NoError(s.t, err)
	return object
}

func (s *stack) inSandbox(kind kube.Kind) []*kube.Object {
	objects, err := s.Kube.Client.List(s.t.Context(), kind, kube.Query{Namespace: s.sandbox})
	require.NoError(s.t, err)
	return objects
}

func (s *stack) lockHolder() string {
	object, err := s.Kube.Client.Get(s.t.Context(), leases, s.Namespace, "lock-"+stateName)
	if kube.Absent(err) {
		return ""
	}
	require.NoError(s.t, err)
	var lease coordinationv1.Lease
	require.NoError(s.t, object.Decode(&lease))
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

// delete deletes a new object with further fields in its spec.
func (s *stack) delete(config, fields string, args ...any) workers.Request {
	return backendtest.Delete(s.t, s.Kube, s.Object("network", fields, args...), config)
}

// jobRule is a rule that destroys in a sandbox where no Pod runs yet.
func (s *stack) jobRule(settings string) string {
	s.sandbox = backendtest.Sandbox(s.t, s.Kube)
	return fmt.Sprintf("destroy: {job: {namespace: %s, image: tofu}, %s}", s.sandbox, settings)
}

// runner returns a rule that destroys, with further settings.
type runner func(s *stack, settings string) string

func eachRunner(t *testing.T, test func(*testing.T, runner)) {
	t.Parallel()
	t.Run("job", func(t *testing.T) {
		test(t, func(s *stack, settings string) string {
			rule := s.jobRule(settings)
			backendtest.RunPods(s.t, s.Kube, s.sandbox)
			return rule
		})
	})
	t.Run("local", func(t *testing.T) {
		test(t, func(_ *stack, settings string) string { return "destroy: {local: true, " + settings + "}" })
	})
}

func requireFailure(t *testing.T, request workers.Request, reason workers.Reason, text string) workers.Result {
	t.Helper()
	result, err := backendtest.Finish(t, handler, request)
	capitest.RequireFailure(t, err, reason, text)
	assert.NotContains(t, err.Error(), backendtest.CloudKey)
	return result
}

func requirePending(t *testing.T, request workers.Request, text string) {
	t.Helper()
	result, err := handler.Clean(t.Context(), request)
	require.NoError(t, err)
	require.Equal(t, workers.Pending, result.Outcome, result.Message)
	require.Contains(t, result.Message, text)
}

func (s *stack) requireDestroyed(request workers.Request) workers.Result {
	s.t.Helper()
	result := backendtest.RequireCleaned(s.t, handler, request, "destroyed all")
	assert.Empty(s.t, s.Servers())
	assert.Empty(s.t, s.lockHolder())
	return result
}
