package aws_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/testenv/awstest"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
)

type fleet struct {
	*site
	*capitest.Fleet
}

func newFleet(t *testing.T) fleet {
	s := newSite(t)
	f := capitest.NewFleet(t, s.Kube)
	s.Namespace = f.Namespace
	return fleet{s, f}
}

// machine returns a Machine, whose AWSMachine has the same name, and its instance.
func (f fleet) machine(name string) (machine *kube.Object, instance string) {
	machine = f.Add("Machine", name, nil, "clusterName: %s, bootstrap: {dataSecretName: boot}, infrastructureRef: %s",
		capitest.ClusterName, "{apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachine, name: "+name+"}")
	return machine, f.Instance("sigs.k8s.io/cluster-api-provider-aws/cluster/"+awstest.ClusterName+"=owned", "MachineName="+idOf(machine))
}

func naming(instance string) string { return "providerID: '" + awstest.ProviderID(instance) + "'" }

func TestAnAWSMachineTakesItsInstanceAndNamesTheRest(t *testing.T) {
	f := newFleet(t)
	machine, instance := f.machine("worker")
	const neverJoined = ", cloudInit: {secretPrefix: aws.cluster.x-k8s.io/7, secretCount: 1}"
	request := f.delete(f.AWSMachine("worker", machine, naming(instance)+neverJoined))
	assert.Equal(t, []string{instance}, f.plan(request))
	result := f.cleaned(request)
	f.gone(instance)
	assert.Equal(t, []string{"aws.cluster.x-k8s.io/7"}, ids(result.Remaining))

	_, err := f.retry(request, append(result.Deleted, result.Remaining...))
	requireRefusal(t, err, "does not delete aws/bootstrap-secret")
}

func TestAnAWSMachineWithNoIDFindsAStoppedInstance(t *testing.T) {
	f := newFleet(t)
	machine, instance := f.machine("worker")
	f.Stop(instance)
	_, similar := f.machine("worker-2")
	ofOtherCluster := f.Instance("kubernetes.io/cluster/staging=owned", "MachineName="+idOf(machine))
	request := f.delete(f.AWSMachine("worker", machine, ""))

	f.refused(with(aged(request), "cluster", `"another"`), "lacks the tag sigs.k8s.io/cluster-api-provider-aws/cluster/another=")
	unlabelled := f.site.Kube.Patch(t, f.AWSMachine("unlabelled", nil, naming("i-0123456789abcdef1")), "metadata: {labels: null}")
	f.refused(aged(f.delete(unlabelled)), "proves nothing")
	f.cleaned(request)
	f.gone(instance)
	f.kept(similar, ofOtherCluster)
}

func TestAnAWSMachineWhoseMachineIsGoneShowsNoDrain(t *testing.T) {
	f := newFleet(t)
	ownerless := func(name string) (*kube.Object, string) {
		machine, instance := f.machine(name)
		object := f.AWSMachine(name, machine, naming(instance))
		f.site.Kube.Delete(t, f.site.Kube.Patch(t, machine, "metadata: {finalizers: null}"))
		f.site.Kube.AwaitGone(t, machine)
		return object, instance
	}
	ofNoCluster, first := ownerless("first")
	f.cleaned(f.delete(ofNoCluster))

	cluster := f.Add("Cluster", capitest.ClusterName, nil, "paused: false")
	waived, second := ownerless("second")
	f.refused(f.delete(waived), "nothing shows that its Node was drained")
	f.cleaned(f.delete(f.site.Kube.Patch(t, waived, "metadata: {annotations: {machine.cluster.x-k8s.io/exclude-node-draining: ''}}")))

	stripped, third := ownerless("third")
	request := f.delete(stripped)
	orphans := f.refused(request, "is gone").Remaining
	_, err := f.retry(request, orphans)
	require.ErrorContains(t, err, "nothing shows that its Node was drained; drain it, terminate the instance yourself")
	f.kept(third)

	f.site.Kube.Delete(t, cluster)
	_, err = f.retry(request, orphans)
	require.NoError(t, err)
	f.gone(first, second, third)
}

func TestAForgedAWSMachineEndsNoInstance(t *testing.T) {
	f := newFleet(t)
	machine, instance := f.machine("worker")
	genuine := f.AWSMachine("worker", machine, naming(instance))

	tenant := f.Neighbour()
	namesake := tenant.Add("cluster.x-k8s.io/v1beta2", "Machine", "worker", "", "spec: {clusterName: prod, bootstrap: {}, "+
		"infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachine, name: worker}}")
	f.refused(f.delete(tenant.AWSMachine("worker", namesake, naming(instance))), "lacks the tag MachineName="+idOf(namesake))
	f.refused(f.delete(f.AWSMachine("ownerless", nil, naming(instance))), "lacks the tag MachineName")

	rival := f.delete(f.AWSMachine("rival", machine, ""))
	f.refused(rival, idOf(genuine)+" claims it too")
	f.site.Kube.Delete(t, genuine)
	f.refused(rival, "its AWSMachine is worker")
}

func TestAnAWSMachineWaitsForItsNodesDrain(t *testing.T) {
	f := newFleet(t)
	f.Add("Cluster", capitest.ClusterName, nil, "paused: false")
	machine, instance := f.machine("remote")
	f.Status(machine, "phase: Running, nodeRef: {name: far-away}")
	request := f.delete(f.AWSMachine("remote", machine, naming(instance)))
	f.refused(request, `Node "far-away" has not been drained`)
	f.Node(awstest.ProviderID(instance), nil)
	f.refused(request, `Node "far-away" has not been drained`)
	f.Status(machine, "deletion: {waitForNodeVolumeDetachStartTime: '2026-01-01T00:00:00Z'}")
	f.cleaned(request)
	f.gone(instance)

	machine, instance = f.machine("local")
	node := f.Node(awstest.ProviderID(instance), nil)
	web, agent := f.Pod("web", node, "", ""), f.Pod("agent", node, awstest.OwnedBy(f.daemonSet()), "")
	f.Status(machine, "phase: Running, nodeRef: {name: "+node.Name+"}")
	job := f.site.Kube.Patch(t, f.Pod("job", node, "", ""), "metadata: {labels: {cluster.x-k8s.io/drain: wait-completed}}")
	budget := f.Budget("web")
	request = f.delete(f.AWSMachine("local", machine, naming(instance)))
	f.pending(request, "disruption budget")
	assert.Contains(t, string(f.site.Kube.Get(t, node).Body), `"unschedulable":true`)
	f.kept(instance)
	f.site.Kube.Delete(t, budget)
	f.pending(request, "wait-completed")
	f.live(job)
	f.site.Kube.PatchStatus(t, job, "status: {phase: Succeeded}")
	f.cleaned(request)
	f.gone(instance)
	require.False(t, backendtest.Exists(t, f.site.Kube, web))
	f.live(agent)
}

func TestAWaivedDrainStillHonoursAPodsHold(t *testing.T) {
	f := newFleet(t)
	machine, instance := f.machine("worker")
	f.site.Kube.Patch(t, machine, "metadata: {annotations: {machine.cluster.x-k8s.io/exclude-node-draining: ''}}")
	web := f.site.Kube.Patch(t, f.Pod("web", f.Node(awstest.ProviderID(instance), nil), "", ""), hold)
	request := f.delete(f.AWSMachine("worker", machine, naming(instance)))
	_, err := f.handler.Clean(t.Context(), request)
	require.ErrorIs(t, err, related.ErrHeld)
	f.kept(instance)

	f.site.Kube.Patch(t, web, "metadata: {annotations: null}")
	assert.Equal(t, []string{instance}, ids(f.cleaned(request).Deleted))
}
