package resolve_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

// strand removes the namespace around a stuck object and whatever else is in it.
// Its finalizer goes first, so the namespace controller never begins to empty it.
func (o operator) strand() (stuck *kube.Object) {
	stuck = o.Stuck("stuck", scenario.Finalizer)
	client, name := o.Kube.Client.REST, o.Namespace.Name
	_, err := kube.Do(o.t.Context(), kube.Namespaces.Request(client.Put(), "").Name(name).SubResource("finalize").
		Body(fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q}}`, name)))
	require.NoError(o.t, err)
	// The first deletion only marks it.
	testenv.Eventually(o.t, func(ct *assert.CollectT) {
		_, err := kube.Do(o.t.Context(), kube.Namespaces.Request(client.Delete(), "").Name(name))
		assert.True(ct, apierrors.IsNotFound(err), err)
	})
	o.AwaitRefusal(stuck, "not found")
	return stuck
}

func TestWhatEveryNamespaceIsGivenDoesNotKeepARecreatedOne(t *testing.T) {
	o := newOperator(t)
	command, _ := o.pending(o.strand(), "--repair")
	o.ConfigMap("istio-ca-root-cert")
	o.Add("v1", "ServiceAccount", "builder", "", "")
	o.Add("v1", "Secret", "registry", "labels: {generate.kyverno.io/trigger-kind: Namespace}", "")
	command.finish.Store(true)
	require.NoError(t, command.wait())
	o.assertGone(o.Namespace)
}

func TestWhatAKeptNamespaceSavesIsReportedAsLeft(t *testing.T) {
	o := newOperator(t)
	o.ConfigMap("live")
	command, output := o.pending(o.strand(), "--repair")
	o.Add("v1", "Secret", "istio-ca-root-cert", "", "")
	command.finish.Store(true)
	require.EqualError(t, command.wait(), "exit status 1")
	assert.Regexp(t, `(?s)Left:.*/live\s+the namespace was kept`, output.String())
	assert.NotContains(t, output.String(), "nothing has changed for")
	assert.NotContains(t, o.Kube.Get(t, o.Namespace).Labels, "lastrites.dev/under-repair")
}

func TestAClusterThatIsNotPausedDoesNotKeepAVanishedNamespace(t *testing.T) {
	o := newOperator(t)
	o.Define("cluster.x-k8s.io/v1beta1", "Cluster", "clusters")
	cluster := o.Delete(o.Add("cluster.x-k8s.io/v1beta1", "Cluster", "edge", "finalizers: ["+scenario.Abandoned+"]", "spec: {paused: false}"))
	stuck := o.strand()
	assert.Zero(t, o.resolve(stuck, "--strip --repair --yes").ExitCode)
	o.assertGone(stuck, cluster, o.Namespace)
}

func TestAHoldOnAnotherGroupsEventKeepsAVanishedNamespace(t *testing.T) {
	o := newOperator(t)
	apiVersion := o.Namespace.Name + ".example.com/v1"
	o.Define(apiVersion, "Event", "events")
	o.Delete(o.Add(apiVersion, "Event", "held", "finalizers: ["+scenario.Finalizer+"], annotations: {lastrites.dev/hold: x}", ""))
	assert.Contains(t, o.resolve(o.strand(), "--strip --repair --yes").Stdout, "would override a hold")
	assert.Empty(t, o.acts())
}

func TestANamespaceWhosePodStaysIsPromisedNothingElse(t *testing.T) {
	o := newOperator(t)
	body, err := kube.Do(t.Context(), o.Kube.Client.REST.Get().AbsPath("/version"))
	require.NoError(t, err)
	var server struct{ GitVersion string }
	require.NoError(t, json.Unmarshal(body, &server))
	if version.MustParseGeneric(server.GitVersion).LessThan(version.MajorMinor(1, 33)) {
		t.Skip("this namespace controller deletes everything at once")
	}
	pod := o.Pod("db-0", o.Node("Unknown").Name, "")
	live := o.ConfigMap("live", scenario.Abandoned)
	o.Stuck("early", scenario.Abandoned)
	namespace := o.Delete(o.Namespace)
	o.Await(pod, "deletionTimestamp")

	out := o.resolve(namespace, "--strip --yes")
	assert.Equal(t, 1, out.ExitCode)
	promised, left, _ := strings.Cut(out.Stdout, "Leave:")
	assert.NotContains(t, promised, live.String())
	assert.Regexp(t, live.String()+`\s+it waits for `+pod.String(), left)
	assert.NotContains(t, out.Stderr, "nothing has changed for")
	assert.Equal(t, []string{"Strip early Done"}, o.acts())
}

func testVanishedNamespaceBesideADeadAPI(o operator) {
	stuck := o.strand()
	scenario.NewStage(o.t, o.Kube).DeadAPIService()
	out := o.resolve(stuck, "--strip --repair --yes")
	assert.Equal(o.t, 1, out.ExitCode)
	assert.Contains(o.t, out.Stdout, "cannot be listed")
	assert.Empty(o.t, o.acts())
}
