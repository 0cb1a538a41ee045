package backends_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
)

func TestAClusterWhoseHardwareIsGone(t *testing.T) {
	bothWays(t, func(t *testing.T, finish finisher) {
		cluster := testenv.SharedCluster(t)
		fleet := capitest.NewFleet(t, cluster)
		rack := backendtest.NewRack(t, cluster, fleet.Namespace)
		root := fleet.Add("Cluster", capitest.ClusterName, nil, "paused: false")
		machine := fleet.Add("Machine", "worker", root, `clusterName: %s, bootstrap: {dataSecretName: boot},
			infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: TinkerbellMachine, name: metal}`, root.Name)
		metal := rack.Machine("metal", machine, "hardwareName: slot4")
		template, workflow := rack.Provisioning(metal)
		neighbour := rack.Hardware("slot5", rack.Machine("neighbour", nil, "hardwareName: slot5"))
		cluster.Delete(t, root)

		records := finish(cluster, root, shipped(t, "tinkerbell")+"---\n"+shipped(t, "clusterapi"))
		cluster.AwaitGone(t, template, workflow, metal, machine)
		released := records.release(metal)
		assert.Contains(t, released.Message, "power-off unverified")
		assert.Len(t, released.Deleted, 2)
		assert.True(t, released.Time.Before(records.release(machine).Time))
		assert.Equal(t, neighbour.ResourceVersion, cluster.Get(t, neighbour).ResourceVersion)
	})
}
