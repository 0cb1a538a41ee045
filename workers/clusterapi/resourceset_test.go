package clusterapi_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
)

const (
	selectsAll = "clusterSelector: {matchLabels: {cluster.x-k8s.io/cluster-name: prod}}"
	cni        = "{clusterResourceSetName: cni}"
	csi        = "{clusterResourceSetName: csi, resources: [{kind: Secret, name: driver, applied: true}]}"
)

// bound adds a Cluster, and its binding with some entries.
func (f fleet) bound(name string, owner *kube.Object, entries string) (cluster, binding *kube.Object) {
	return f.Add("Cluster", name, nil, "paused: false"), f.Add("ClusterResourceSetBinding", name, owner, "bindings: [%s]", entries)
}

func TestAResourceSetLeavesOnlyTheBindingsOfLiveClustersThatItSelects(t *testing.T) {
	f := newFleet(t)
	set := f.Add("ClusterResourceSet", "cni", nil, selectsAll)
	_, sole := f.bound("sole", set, cni)
	_, shared := f.bound("shared", set, cni+", "+csi)
	_, foreign := f.bound("foreign", nil, csi)
	other, unselected := f.bound("unselected", set, cni)
	f.Kube.Patch(t, other, "metadata: {labels: null}")
	going, ofGoing := f.bound("going", set, cni)
	f.Kube.Delete(t, going)

	task := f.delete(set)
	assert.Equal(t, []string{f.Namespace + "/sole"}, capitest.IDs(task.Plan()))
	task.Expect(workers.Pending)
	f.Kube.AwaitGone(t, sole)
	task.Expect(workers.Cleaned)

	shared = f.Kube.Get(t, shared)
	assert.Empty(t, shared.OwnerReferences)
	assert.Contains(t, string(shared.Body),
		`"bindings":[{"clusterResourceSetName":"csi","resources":[{"applied":true,"kind":"Secret","name":"driver"}]}]`)
	for _, untouched := range []*kube.Object{foreign, unselected, ofGoing} {
		assert.Equal(t, untouched.ResourceVersion, f.Kube.Get(t, untouched).ResourceVersion, "%s", untouched)
	}
}

func TestAResourceSetWithNoSelectorTouchesNoBinding(t *testing.T) {
	f := newFleet(t)
	set := f.Add("ClusterResourceSet", "cni", nil, "")
	_, binding := f.bound("sole", set, cni)
	f.delete(set).Expect(workers.Cleaned)
	f.requireUntouched(binding)
}

func TestAResourceSetWaitsForAHeldBinding(t *testing.T) {
	f := newFleet(t)
	set := f.Add("ClusterResourceSet", "cni", nil, selectsAll)
	_, binding := f.bound("shared", set, cni+", "+csi)
	binding = f.Kube.Patch(t, binding, `metadata: {annotations: {lastrites.dev/hold: "true"}}`)
	assert.Contains(t, f.delete(set).Expect(workers.Pending).Message, "held")
	assert.Equal(t, binding.ResourceVersion, f.Kube.Get(t, binding).ResourceVersion)
}
