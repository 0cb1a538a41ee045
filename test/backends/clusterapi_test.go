package backends_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
)

func TestAClusterOf2019IsReleasedOnceItsMachinesAreGone(t *testing.T) {
	t.Parallel()
	const spec = "providerSpec: {value: {kind: OpenstackProviderSpec}}"
	fleet := capitest.NewFleet(t, testenv.SharedCluster(t))
	root := fleet.Add(capitest.LegacyCluster, "old", nil, spec)
	machine := fleet.Add(capitest.LegacyMachine, "worker", root, spec)
	fleet.Kube.Delete(t, machine)
	fleet.Kube.Delete(t, root)
	records := newStore(t, fleet.Kube)

	// The Machine has no login, so it stays.
	require.NotZero(t, records.resolve(root, "", "--yes").ExitCode)
	assert.Equal(t, root.Finalizers, fleet.Kube.Get(t, root).Finalizers)

	fleet.Force(machine)
	succeeded(t, records.resolve(root, "", "--yes"))
	assert.Contains(t, records.release(root).Message, "nothing to clean")
	assert.Empty(t, records.orphans())
}

func TestAClusterMadeFromAClusterClass(t *testing.T) {
	bothWays(t, func(t *testing.T, finish finisher) {
		cluster := testenv.SharedCluster(t)
		fleet := capitest.NewFleet(t, cluster)
		root := fleet.Add("Cluster", capitest.ClusterName, nil, "topology: {classRef: {name: standard}, version: v1.35.0}")
		deployment := cluster.Patch(t, fleet.Add("MachineDeployment", "workers", root, "clusterName: %s", root.Name),
			"metadata: {finalizers: [cluster.x-k8s.io/machinedeployment, machinedeployment.topology.cluster.x-k8s.io]}")
		set := cluster.Patch(t, fleet.Add("MachineSet", "workers-1", deployment, "clusterName: %s", root.Name),
			"metadata: {finalizers: [cluster.x-k8s.io/machineset, machineset.topology.cluster.x-k8s.io]}")
		machine := fleet.Machine("worker", set)
		cluster.Delete(t, root)

		records := finish(cluster, root, shipped(t, "clusterapi"))
		cluster.AwaitGone(t, machine, set, deployment, root)
		assert.Empty(t, records.orphans())
	})
}

func TestAClusterResourceSet(t *testing.T) {
	bothWays(t, func(t *testing.T, finish finisher) {
		cluster := testenv.SharedCluster(t)
		fleet := capitest.NewFleet(t, cluster)
		root := fleet.Add("Cluster", capitest.ClusterName, nil, "paused: false")
		set := fleet.Add("ClusterResourceSet", "cni", nil, "clusterSelector: {matchLabels: {cluster.x-k8s.io/cluster-name: %s}}", root.Name)
		binding := fleet.Add("ClusterResourceSetBinding", root.Name, set, "bindings: [{clusterResourceSetName: cni}]")
		cluster.Delete(t, set)

		records := finish(cluster, set, shipped(t, "clusterapi"))
		assert.Equal(t, []string{binding.Namespace + "/" + binding.Name}, capitest.IDs(records.release(set).Deleted))
		assert.True(t, backendtest.Exists(t, cluster, root))
	})
}
