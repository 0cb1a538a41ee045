package clusterapi_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/internal/testenv/handlertest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/clusterapi"
)

const controlPlaneHook = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup"

func TestMain(m *testing.M) { testenv.Main(m) }

type fleet struct {
	*capitest.Fleet
	t *testing.T
}

func newFleet(t *testing.T) fleet {
	t.Parallel()
	return fleet{capitest.NewFleet(t, testenv.SharedCluster(t)), t}
}

func (f fleet) delete(object *kube.Object) *capitest.Task {
	return f.Delete(object, clusterapi.New(), "")
}

func (f fleet) requireUntouched(objects ...*kube.Object) {
	f.t.Helper()
	for _, object := range objects {
		require.Nil(f.t, f.Kube.Get(f.t, object).DeletionTimestamp, "%s was deleted", object)
	}
}

// requireDeletes checks that an attempt deletes just these, and the next one,
// as after an interruption, nothing more.
func (f fleet) requireDeletes(task *capitest.Task, objects ...*kube.Object) {
	f.t.Helper()
	require.ElementsMatch(f.t, resources(objects...), task.Expect(workers.Pending).Deleted)
	for _, object := range objects {
		require.NotNil(f.t, f.Kube.Get(f.t, object).DeletionTimestamp)
	}
	again := task.Expect(workers.Pending)
	require.Empty(f.t, again.Deleted)
	require.NotEmpty(f.t, again.Remaining)
}

func resources(objects ...*kube.Object) []workers.Resource {
	var list []workers.Resource
	for _, object := range objects {
		list = append(list, workers.Resource{Type: "kubernetes/" + object.Kind.Kind, ID: object.Namespace + "/" + object.Name})
	}
	return list
}

func TestAClusterDeletesWorkersThenTheControlPlaneThenInfrastructure(t *testing.T) {
	f := newFleet(t)
	cluster := f.Cluster()
	infrastructure := f.OpenStackCluster(cluster, "")
	controlPlane := f.Add("KubeadmControlPlane", "prod", cluster, "")
	controller := f.Machine("controller", controlPlane)
	pool := f.Add("MachinePool", "spot", cluster, "clusterName: prod")
	deployment := f.Add("MachineDeployment", "workers", cluster, "clusterName: prod")
	set := f.Add("MachineSet", "workers-1", deployment, "clusterName: prod")
	worker, pet := f.Machine("worker", set), f.Machine("pet", cluster)
	stranger := f.Kube.Patch(t, f.Machine("stranger", nil), "{metadata: {labels: null}, spec: {clusterName: staging}}")

	task := f.delete(cluster)
	assert.Equal(t, resources(pool, deployment, pet, controlPlane, infrastructure), task.Plan())
	f.requireUntouched(pool, deployment, pet)

	f.requireDeletes(task, pool, deployment, pet)
	f.requireUntouched(set, worker)
	f.requireDeletes(f.delete(deployment), set)
	f.requireDeletes(f.delete(set), worker)
	f.Force(pool, pet)
	assert.Contains(t, task.Expect(workers.Pending).Message, "Machine "+f.Namespace+"/worker")
	f.requireUntouched(controlPlane)

	f.Force(worker)
	f.delete(set).Expect(workers.Cleaned)
	f.Force(set)
	f.delete(deployment).Expect(workers.Cleaned)
	f.Force(deployment)
	f.requireDeletes(task, controlPlane)
	f.requireUntouched(controller, infrastructure)

	f.Force(controller, controlPlane)
	f.requireDeletes(task, infrastructure)
	f.Force(infrastructure)
	assert.Empty(t, task.Expect(workers.Cleaned).Remaining)
	f.requireUntouched(stranger)
}

func TestAClusterLeavesAMachineThatWasOrphaned(t *testing.T) {
	f := newFleet(t)
	cluster := f.Cluster()
	orphan, infrastructure := f.Machine("kept", nil), f.OpenStackCluster(cluster, "")

	result := f.delete(cluster).ExpectFailure(workers.Refused, "kept has no owner reference")
	assert.Equal(t, resources(orphan, infrastructure), result.Remaining)
	f.requireUntouched(orphan, infrastructure)
}

func TestNothingIsDeletedWhileDependentsAreBeingOrphaned(t *testing.T) {
	f := newFleet(t)
	set := f.Add("MachineSet", "workers", nil, "clusterName: prod")
	machine := f.Machine("worker", set)
	// The garbage collector is too quick to race: keep the body from before it acts.
	set = f.Kube.Patch(t, set, "metadata: {finalizers: [%s, orphan]}", set.Finalizers[0])

	result, err := clusterapi.New().Clean(t.Context(), handlertest.Request(t, f.Kube, set, set.Finalizers[0], ""))
	require.NoError(t, err)
	assert.Equal(t, workers.Pending, result.Outcome)
	f.requireUntouched(machine)
}

func TestAControlPlaneWaitsForWorkersAndLiftsOnlyItsOwnHook(t *testing.T) {
	f := newFleet(t)
	cluster := f.Cluster()
	controlPlane := f.Add("KubeadmControlPlane", "prod", cluster, "")
	const backup = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/backup"
	controller := f.Kube.Patch(t, f.Machine("controller", controlPlane), `metadata: {annotations: {%s: "", %s: ""}}`, controlPlaneHook, backup)
	worker := f.Machine("worker", cluster)

	task := f.delete(controlPlane)
	task.Expect(workers.Pending)
	f.requireUntouched(controller, worker)

	f.Force(worker)
	f.requireDeletes(task, controller)
	assert.Equal(t, map[string]string{backup: ""}, f.Kube.Get(t, controller).Annotations)
	f.Force(controller)
	task.Expect(workers.Cleaned)
}

func TestAMachineWaitsOutHooksThenDeletesInfrastructureThenBootstrap(t *testing.T) {
	f := newFleet(t)
	machine := f.Machine("worker", nil)
	infrastructure, bootstrap := f.OpenStackMachine("worker", machine, ""), f.Add("KubeadmConfig", "worker", machine, "")
	task := f.delete(machine)

	for _, hook := range []string{"pre-drain.delete.hook.machine.cluster.x-k8s.io/migrate",
		"pre-terminate.delete.hook.machine.cluster.x-k8s.io/backup"} {
		f.Kube.Patch(t, machine, `metadata: {annotations: {%s: ""}}`, hook)
		assert.Contains(t, task.Expect(workers.Pending).Message, hook)
		f.requireUntouched(infrastructure)
		f.Kube.Patch(t, machine, `metadata: {annotations: {%s: null}}`, hook)
	}

	f.requireDeletes(task, infrastructure)
	f.requireUntouched(bootstrap)
	f.Force(infrastructure)
	assert.Equal(t, resources(bootstrap), task.Expect(workers.Pending).Deleted)
	assert.Contains(t, task.Expect(workers.Cleaned).Message, "does not drain")
}

func TestTheControlPlanesHookHoldsAMachineOnlyWhileTheControlPlaneExists(t *testing.T) {
	f := newFleet(t)
	controlPlane := f.Add("KubeadmControlPlane", "prod", nil, "")
	task := f.delete(f.Kube.Patch(t, f.Machine("controller", controlPlane), `metadata: {annotations: {%s: ""}}`, controlPlaneHook))

	assert.Contains(t, task.Expect(workers.Pending).Message, controlPlaneHook)
	f.Force(controlPlane)
	task.Expect(workers.Cleaned)
}

func TestAManagedClusterWaitsForItsBeforeDeleteHook(t *testing.T) {
	f := newFleet(t)
	cluster := f.Kube.Patch(t, f.Cluster(), "spec: {topology: {classRef: {name: standard}, version: v1.34.0}}")
	infrastructure := f.OpenStackCluster(cluster, "")
	f.Status(f.Add("ExtensionConfig", "backups", nil, ""), "handlers: [{requestHook: {hook: BeforeClusterDelete}}]")

	task := f.delete(cluster)
	assert.Contains(t, task.Expect(workers.Pending).Message, "ExtensionConfig backups")
	f.requireUntouched(infrastructure)
	f.Kube.Patch(t, cluster, `metadata: {annotations: {runtime.cluster.x-k8s.io/ok-to-delete: ""}}`)
	f.requireDeletes(task, infrastructure)
}

func TestATopologyFinalizerGoesOnlyWithItsCluster(t *testing.T) {
	f := newFleet(t)
	cluster := f.Cluster()
	set := f.Kube.Patch(t, f.Add("MachineSet", "workers", cluster, "clusterName: prod"),
		"metadata: {finalizers: [machineset.topology.cluster.x-k8s.io]}")

	task := f.delete(set)
	task.ExpectFailure(workers.Refused, "is not being deleted")
	f.Kube.Delete(t, cluster)
	task.Expect(workers.Cleaned)
}

func TestAMachinePoolDeletesWhatBacksIt(t *testing.T) {
	f := newFleet(t)
	pool := f.Add("MachinePool", "spot", nil, "template: {spec: {infrastructureRef: %s}}", capitest.Ref("OpenStackMachine", "spot"))
	infrastructure := f.OpenStackMachine("spot", pool, "")

	task := f.delete(pool)
	f.requireDeletes(task, infrastructure)
	f.Force(infrastructure)
	task.Expect(workers.Cleaned)
}

func TestAHeldChildIsNotDeleted(t *testing.T) {
	f := newFleet(t)
	machine := f.Machine("worker", nil)
	infrastructure := f.OpenStackMachine("worker", machine, "")
	task := f.delete(machine)

	for _, hold := range []string{"cluster.x-k8s.io/paused", "clusterctl.cluster.x-k8s.io/delete-for-move", "lastrites.dev/hold"} {
		f.Kube.Patch(t, infrastructure, `metadata: {annotations: {%s: ""}}`, hold)
		result := task.Expect(workers.Pending)
		assert.Contains(t, result.Message, hold)
		assert.Empty(t, result.Deleted)
		f.requireUntouched(infrastructure)
		f.Kube.Patch(t, infrastructure, `metadata: {annotations: {%s: null}}`, hold)
	}
}

// thinMachine is a request for a v1beta1 Machine that no schema has checked.
func (f fleet) thinMachine(spec string) workers.Request {
	machine := f.Machine(testenv.Unique("thin"), nil)
	request := f.delete(machine).Request()
	request.Body = fmt.Appendf(nil,
		`{"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Machine", "metadata": {"namespace": %q, "name": %q, "uid": %q}, "spec": %s}`,
		f.Namespace, machine.Name, machine.UID, spec)
	return request
}

func TestAMachineWithNothingBehindItIsReleased(t *testing.T) {
	f := newFleet(t)
	for spec, evidence := range map[string]string{
		`{"clusterName": "trial"}`: "names no infrastructure object",
		`{"providerID": "aws:///i-1", "bootstrap": {"configRef": {"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "None", "name": "a"}},
		  "infrastructureRef": {"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "OpenStackMachine", "name": "a"}}`: "i-1",
	} {
		result, err := clusterapi.New().Clean(t.Context(), f.thinMachine(spec))
		require.NoError(t, err)
		assert.Equal(t, workers.Cleaned, result.Outcome)
		assert.Contains(t, result.Message, evidence)
	}
}

func TestAMachineWhoseProviderIsNotInstalledIsUnknown(t *testing.T) {
	f := newFleet(t)
	result, err := clusterapi.New().Clean(t.Context(), f.thinMachine(`{"providerID": "aws:///i-1",
		"infrastructureRef": {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "NotInstalledMachine", "name": "a"}}`))
	capitest.RequireFailure(t, err, workers.Refused, "does not define")
	assert.Equal(t, []workers.Resource{{Type: "kubernetes/NotInstalledMachine", ID: f.Namespace + "/a", Name: "aws:///i-1"}}, result.Remaining)
}

func TestAHostileReferenceDeletesNothing(t *testing.T) {
	f := newFleet(t)
	neighbours := capitest.NewFleet(t, f.Kube)
	victims := []*kube.Object{
		f.Credentials("clouds: {}"),
		f.OpenStackMachine("owned", f.Machine("owned", nil), ""),
		f.OpenStackMachine("unowned", nil, ""),
		neighbours.OpenStackMachine("far", nil, ""),
	}
	const provider = `"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "OpenStackMachine"`

	for ref, refusal := range map[string]string{
		`"apiVersion": "v1", "kind": "Secret", "name": "cloud-login"`:             "providerGroups",
		`"apiGroup": "evilcluster.x-k8s.io", "kind": "Thing", "name": "a"`:        "providerGroups",
		`"apiGroup": "cluster.x-k8s.io", "kind": "Machine", "name": "owned"`:      "providerGroups",
		provider + `, "name": "owned"`:                                            "no owner reference",
		provider + `, "name": "unowned"`:                                          "no owner reference",
		provider + `, "name": "../../` + neighbours.Namespace + `/far"`:           "does not name an object",
		provider + `, "name": "far", "namespace": "` + neighbours.Namespace + `"`: "stays in the object's own",
		provider + `, "name": 7`:                                                  "unexpected type",
	} {
		_, err := clusterapi.New().Clean(t.Context(), f.thinMachine(`{"infrastructureRef": {`+ref+`}}`))
		capitest.RequireFailure(t, err, workers.Refused, refusal)
	}
	f.requireUntouched(victims...)
}

func TestARuleCanAdmitAProviderInAnotherGroup(t *testing.T) {
	f := newFleet(t)
	f.Kube.CRD(t, "rke.example.com", "v1", "CustomMachine", "custommachines")
	machine := f.Add("Machine", "worker", nil,
		"clusterName: prod, bootstrap: {dataSecretName: data}, infrastructureRef: {apiGroup: rke.example.com, kind: CustomMachine, name: worker}")
	custom := f.Kube.Create(t, `
apiVersion: rke.example.com/v1
kind: CustomMachine
metadata:
  {namespace: %s, name: worker, finalizers: [rke.example.com/cleanup],
    ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, name: worker, uid: %s}]}
spec: {bootstrap: a field of the provider's own}`, f.Namespace, machine.UID)

	f.delete(machine).ExpectFailure(workers.Refused, "providerGroups")
	f.requireDeletes(f.Delete(machine, clusterapi.New(), "providerGroups: [rke.example.com]"), custom)
}

func TestItVouchesOnlyForItsOwnFinalizersOnTheirOwnKinds(t *testing.T) {
	f := newFleet(t)
	for name, finalizer := range map[string]string{"a": "example.com/backup", "b": "cluster.cluster.x-k8s.io"} {
		machine := f.Kube.Patch(t, f.Machine(name, nil), "metadata: {finalizers: [%s]}", finalizer)
		f.delete(machine).ExpectFailure(workers.Refused, "does not know what "+finalizer+" guards")
	}
}

func TestAKindThatCannotBeListedIsNotTakenForEmpty(t *testing.T) {
	f := newFleet(t)
	set := f.Add("MachineSet", "workers", nil, "clusterName: prod")
	f.Kube.Delete(t, set)
	request := f.delete(set).Request()
	user := testenv.Unique("nobody")
	f.Kube.Create(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: kube-system, name: %[1]s},
		rules: [{apiGroups: [""], resources: [namespaces], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: kube-system, name: %[1]s},
  roleRef: {kind: Role, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, user)
	limited := f.Kube.As(t, user)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, err := limited.Client.ClusterID(t.Context())
		assert.NoError(ct, err)
	})
	request.Kubernetes = handlertest.Request(t, limited, set, request.Finalizer, "").Kubernetes

	_, err := clusterapi.New().Clean(t.Context(), request)
	require.ErrorContains(t, err, "forbidden")
}

func TestCheckConfigNamesTheFieldAtFault(t *testing.T) {
	checker := clusterapi.New().(capability.ConfigChecker)
	require.NoError(t, checker.CheckConfig(nil))
	require.ErrorContains(t, checker.CheckConfig([]byte(`{"drain": true}`)), "drain")
	require.ErrorContains(t, checker.CheckConfig([]byte(`{"providerGroups": ["apps"]}`)), "providerGroups[0]")
}
