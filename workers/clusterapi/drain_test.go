package clusterapi_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/clusterapi"
)

// running is a Machine with a Node, and its infrastructure object.
func (f fleet) running(name string, owner *kube.Object) (machine, infrastructure *kube.Object) {
	machine = f.Status(f.Machine(name, owner), "nodeRef: {name: %s}", name)
	return machine, f.OpenStackMachine(name, machine, "")
}

func TestAServerIsNotTakenFromUnderItsPods(t *testing.T) {
	f := newFleet(t)
	cluster := f.Cluster()
	refused := func(name string) (task *capitest.Task, machine, infrastructure *kube.Object) {
		machine, infrastructure = f.running(name, cluster)
		task = f.delete(machine)
		assert.Equal(t, resources(infrastructure), task.ExpectFailure(workers.Refused, "has not been drained").Remaining)
		f.requireUntouched(infrastructure)
		return task, machine, infrastructure
	}

	task, machine, infrastructure := refused("annotated")
	f.Kube.Patch(t, machine, `metadata: {annotations: {machine.cluster.x-k8s.io/exclude-node-draining: ""}}`)
	f.requireDeletes(task, infrastructure)

	_, machine, infrastructure = refused("configured")
	f.requireDeletes(f.Delete(machine, clusterapi.New(), "skipDrain: true"), infrastructure)

	task, _, infrastructure = refused("already-going")
	f.Kube.Delete(t, infrastructure)
	task.Expect(workers.Pending)
	f.Force(infrastructure)
	task.Expect(workers.Cleaned)

	task, _, infrastructure = refused("with-its-cluster")
	f.Kube.Delete(t, cluster)
	f.requireDeletes(task, infrastructure)
}

func TestAMachineWhoseClusterIsGoneNeedsADrainOnlyIfItWasCutLoose(t *testing.T) {
	f := newFleet(t)
	loose, _ := f.running("loose", nil)
	f.delete(loose).ExpectFailure(workers.Refused, "has not been drained")

	owned, infrastructure := f.running("owned", f.Add("MachineSet", "workers", nil, "clusterName: prod"))
	f.requireDeletes(f.delete(owned), infrastructure)
}

func TestTheDrainIsReadFromEitherVersionOfAMachine(t *testing.T) {
	f := newFleet(t)
	machine, _ := f.running("worker", f.Cluster())
	request := f.delete(machine).Request()
	const (
		node      = "nodeRef: {name: worker}, "
		began     = `deletion: {nodeDrainStartTime: "2020-01-01T00:00:00Z"}`
		drained   = `{type: DrainingSucceeded, status: "True"}`
		draining  = "{type: Deleting, reason: DrainingNode}"
		detaching = node + `deletion: {waitForNodeVolumeDetachStartTime: "2020-01-01T00:00:00Z"},
			conditions: [{type: Deleting, status: "True", reason: WaitingForVolumeDetach}]`
	)

	for _, c := range []struct{ name, spec, status, refusal string }{
		{"it never had a server", "", "", ""},
		{"its Node never joined", "providerID: a", "phase: Provisioned", ""},
		{"its status was lost", "providerID: a", "", "has not been drained"},
		{"a budget blocks the drain", "", node + began + `, conditions: [{type: DrainingSucceeded, status: "False"}]`, "drained"},
		{"v1beta1 says drained", "", node + "conditions: [" + drained + "]", ""},
		{"v1beta2 says drained", "", node + "deprecated: {v1beta1: {conditions: [" + drained + "]}}", ""},
		{"the drain began again", "", node + "conditions: [" + drained + "], v1beta2: {conditions: [" + draining + "]}", "drained"},
		{"the controller is past it", "", node + "conditions: [{type: Deleting, reason: WaitingForInfrastructureDeletion}]", ""},
		{"its v1beta1 time-out is over", "nodeDrainTimeout: 10m", node + began, ""},
		{"its v1beta2 time-out is over", "deletion: {nodeDrainTimeoutSeconds: 600}", node + began, ""},
		{"its time-out is not over", "nodeDrainTimeout: 1000000h", node + began, "has not been drained"},
		{"its time-out never began", "nodeDrainTimeout: 1s", node, "has not been drained"},
		{"its volumes are attached", "", detaching, "still has volumes attached"},
		{"the wait for its volumes is over", "deletion: {nodeVolumeDetachTimeoutSeconds: 600}", detaching, ""},
	} {
		metadata, err := json.Marshal(machine.ObjectMeta)
		require.NoError(t, err)
		request.Body, err = yaml.YAMLToJSON(fmt.Appendf(nil, `{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: %s,
			spec: {clusterName: prod, infrastructureRef: %s, %s}, status: {%s}}`,
			metadata, capitest.Ref("OpenStackMachine", "worker"), c.spec, c.status))
		require.NoError(t, err, c.name)

		plan, err := clusterapi.New().(capability.Planner).Plan(t.Context(), request)
		if c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal, c.name)
			continue
		}
		assert.NoError(t, err, c.name)
		assert.Len(t, plan, 1, c.name)
	}
}
