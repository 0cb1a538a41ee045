package marks_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
)

const (
	machine       = "{kind: Machine, metadata: {name: m, namespace: a}, spec: {clusterName: edge}}"
	pausedCluster = "{kind: Cluster, metadata: {name: edge, namespace: a}, spec: {paused: true}}"
	activeCluster = "{kind: Cluster, metadata: {name: edge, namespace: a}, spec: {paused: false}}"
	heldNamespace = "{kind: Namespace, metadata: {name: a, annotations: {lastrites.dev/hold: ''}}}"
)

func objectOf(t *testing.T, text string) *kube.Object {
	t.Helper()
	body, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	object, err := kube.NewObject(kube.Kind{}, body)
	require.NoError(t, err)
	if object.Kind.Kind == "Machine" || object.Kind.Kind == "Cluster" {
		object.Kind.Group = marks.Clusters.Group
	}
	return object
}

// among looks in a cluster that has just these objects.
func among(t *testing.T, texts ...string) marks.Lookup {
	return func(_ context.Context, kind schema.GroupKind, namespace, name string) (*kube.Object, error) {
		for _, text := range texts {
			object := objectOf(t, text)
			if object.Kind.GroupKind() == kind && object.Namespace == namespace && object.Name == name {
				return object, nil
			}
		}
		return nil, kube.ErrNotFound
	}
}

func TestAHoldIsFoundWhereverItIs(t *testing.T) {
	const (
		moving    = "{kind: Secret, metadata: {name: s, namespace: a, annotations: {clusterctl.cluster.x-k8s.io/delete-for-move: ''}}}"
		labelled  = "{kind: Secret, metadata: {name: s, namespace: a, labels: {cluster.x-k8s.io/cluster-name: edge}}}"
		elsewhere = "{kind: Secret, metadata: {name: s, namespace: b, labels: {cluster.x-k8s.io/cluster-name: edge}}}"
		stranger  = "{kind: Widget, metadata: {name: w, namespace: a}, spec: {clusterName: edge, paused: true}}"
		owned     = `{kind: Secret, metadata: {name: s, namespace: a,
			ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, name: edge}]}}`
	)
	for name, c := range map[string]struct{ object, other, carrier string }{
		"on the object":                      {moving, activeCluster, "s"},
		"on its namespace":                   {machine, heldNamespace, "a"},
		"on the Cluster of its spec":         {machine, pausedCluster, "edge"},
		"on the Cluster of its label":        {labelled, pausedCluster, "edge"},
		"on the Cluster that owns it":        {owned, pausedCluster, "edge"},
		"not on a Cluster that runs":         {machine, activeCluster, ""},
		"not on another namespace's Cluster": {elsewhere, pausedCluster, ""},
		"not in another project's spec":      {stranger, pausedCluster, ""},
	} {
		hold, err := marks.FindHold(t.Context(), objectOf(t, c.object), among(t, c.other))
		require.NoError(t, err, name)
		carrier := ""
		if hold != nil {
			carrier = hold.On.Name
		}
		assert.Equal(t, c.carrier, carrier, name)
	}
}

func TestAClusterThatWasListedWithoutItsBodyIsReadAgain(t *testing.T) {
	for text, held := range map[string]bool{pausedCluster: true, activeCluster: false} {
		listed := objectOf(t, text)
		listed.Body = nil
		hold, err := marks.FindHold(t.Context(), listed, among(t, text))
		require.NoError(t, err)
		assert.Equal(t, held, hold != nil, text)
	}
}

func TestAHoldThatCannotBeReadIsNotAbsent(t *testing.T) {
	down := errors.New("the server is down")
	failing := func(context.Context, schema.GroupKind, string, string) (*kube.Object, error) { return nil, down }
	_, err := marks.FindHold(t.Context(), objectOf(t, machine), failing)
	assert.ErrorIs(t, err, down)
	assert.NotNil(t, marks.HoldOn(objectOf(t, "{kind: Cluster, spec: {paused: perhaps}}")))
}
