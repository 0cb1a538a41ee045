package aws_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/awstest"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/workers/workertest"
)

// daemonSet owns Pods, and has no Node to make any on.
func (s *site) daemonSet() *kube.Object {
	return s.Add("apps/v1", "DaemonSet", "agent", "", `spec: {selector: {matchLabels: {none: x}}, template: {metadata: {labels: {none: x}},
		spec: {nodeSelector: {none: x}, containers: [{name: main, image: none}]}}}`)
}

func TestANodeIsDrainedInOrderBeforeItsInstanceEnds(t *testing.T) {
	s := newSite(t)
	instance, claim, node := s.Launched()
	critical := s.Pod("critical", node, "", "priorityClassName: system-node-critical")
	agent := s.Pod("agent", node, awstest.OwnedBy(s.daemonSet()), "")
	budgeted := s.Pod("budgeted", node, "", "")
	pinned := s.Pod("pinned", node, `annotations: {karpenter.sh/do-not-disrupt: "true"}`, "")
	web := s.Pod("web", node, "", "")
	tolerant := s.Pod("tolerant", node, "", "tolerations: [{operator: Exists}]")
	budget := s.Budget("budgeted")
	otherInstance, _, otherNode := s.Launched()
	elsewhere := s.Pod("elsewhere", otherNode, "", "")
	request := s.delete(claim)

	assert.Equal(t, []string{idOf(budgeted), idOf(pinned), idOf(web), idOf(agent), idOf(critical), instance, node.Name}, s.plan(request))
	assert.Equal(t, []string{idOf(web)}, ids(s.pending(request, "do-not-disrupt").Deleted))
	closed := s.Kube.Get(t, node)
	assert.Contains(t, string(closed.Body), `"key":"karpenter.sh/disrupted"`)
	assert.Contains(t, closed.Labels, "node.kubernetes.io/exclude-from-external-load-balancers")

	s.Kube.Patch(t, pinned, "metadata: {annotations: null}")
	assert.Equal(t, []string{idOf(pinned)}, ids(s.pending(request, "disruption budget").Deleted))
	s.live(budgeted, agent, critical)
	s.Kube.Delete(t, budget)
	for _, next := range []*kube.Object{budgeted, agent, critical} {
		assert.Equal(t, []string{idOf(next)}, ids(s.pending(request, idOf(next)).Deleted))
	}
	assert.Empty(t, s.Changes())
	s.live(tolerant)

	assert.Equal(t, []string{instance, node.Name}, ids(s.cleaned(request).Deleted))
	s.gone(instance)
	s.Kube.AwaitGone(t, node)
	s.kept(otherInstance)
	s.live(otherNode, elsewhere)
}

func TestADrainWaitsForPodsToStopAndVolumesToDetach(t *testing.T) {
	s := newSite(t)
	instance, claim, node := s.Launched()
	slow := s.Pod("slow", node, "", "terminationGracePeriodSeconds: 600")
	s.Add("v1", "PersistentVolumeClaim", "logs", "",
		"spec: {volumeName: logs, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	s.Pod("tolerant", node, "", "tolerations: [{operator: Exists}], volumes: [{name: logs, persistentVolumeClaim: {claimName: logs}}]")
	attach := func(volume string) *kube.Object {
		return s.Kube.Create(t, `{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: %s},
			spec: {attacher: ebs.csi.aws.com, nodeName: %s, source: {persistentVolumeName: %s}}}`, testenv.Unique(volume), node.Name, volume)
	}
	attach("logs")
	data := attach("data")
	s.Kube.Delete(t, claim)
	request := s.delete(node)

	s.pending(request, idOf(slow))
	assert.Empty(t, s.pending(request, idOf(slow)).Deleted)
	s.Kube.DeleteWith(t, slow, metav1.DeleteOptions{GracePeriodSeconds: new(int64)})
	s.pending(request, "volume data to be detached")
	s.kept(instance)

	s.Kube.Delete(t, data)
	s.cleaned(request)
	s.gone(instance)
}

func TestAHoldStopsADrain(t *testing.T) {
	s := newSite(t)
	_, claim, node := s.Launched()
	web := s.Pod("web", node, "", "")
	tolerant := s.Pod("tolerant", node, "", "tolerations: [{operator: Exists}]")
	critical := s.Pod("critical", node, "", "priorityClassName: system-node-critical")
	failed := s.Kube.PatchStatus(t, s.Pod("failed", node, "", ""), "status: {phase: Failed}")
	s.Kube.Delete(t, claim)
	request := s.delete(node)
	for _, held := range []*kube.Object{claim, failed, critical, tolerant, web} {
		s.Kube.Patch(t, held, hold)
		_, err := backendtest.Finish(t, s.handler, request)
		require.ErrorIs(t, err, related.ErrHeld)
		s.live(web)
		s.Kube.Patch(t, held, "metadata: {annotations: null}")
	}
	assert.NotContains(t, string(s.Kube.Get(t, node).Body), "karpenter.sh/disrupted")
	assert.Empty(t, s.Changes())
}

func TestAForgedNodeOrClaimEndsNoInstance(t *testing.T) {
	s := newSite(t)
	instance, claim, node := s.Launched()
	pod := s.Pod("web", node, "", "")
	providerID := awstest.ProviderID(instance)
	double := s.delete(s.Node(providerID, claim))
	s.refused(double, "is not being deleted")
	forged := s.delete(s.NodeClaim(testenv.Unique("forged"), providerID))
	s.refused(forged, "is not being deleted")
	s.live(claim, node, pod)

	s.Kube.Delete(t, claim)
	s.refused(forged, "lacks the tag karpenter.sh/nodeclaim")
	s.Budget("web")
	s.pending(double, idOf(pod))

	const pool = "karpenter.sh/nodepool=default"
	for lack, other := range map[string]string{
		"the tag karpenter.sh/nodepool":       s.Instance(awstest.Owned),
		"the tag kubernetes.io/cluster/prod=": s.Instance("kubernetes.io/cluster/staging=owned", pool),
		"a place in":                          awstest.NewCloud(t).Instance(awstest.Owned, pool),
	} {
		s.refused(s.delete(s.NodeClaim(testenv.Unique("forged"), awstest.ProviderID(other))), "lacks "+lack)
	}
	s.refused(s.delete(s.Node(awstest.ProviderID(s.Instance(awstest.Owned, pool)), nil)), "lacks a NodeClaim")
	for id, refusal := range map[string]string{
		"aws:///us-east-1a/": "not that of an EC2", "aws:///us-east-1a/i-*": "not that of an EC2", "azure:///vm/i-01": "not that of an EC2",
		"aws:///eu-west-1a/i-01": "the config's region", "aws:///us-east-11a/i-01": "the config's region",
	} {
		s.refused(s.delete(s.NodeClaim(testenv.Unique("odd"), id)), refusal)
	}
	assert.Empty(t, s.Changes())
}

func TestAForgedClaimTakesNoNodeOfAnUnknownInstance(t *testing.T) {
	s := newSite(t)
	const instance = "i-0fedcba9876543210"
	inOtherAccount := s.Node(awstest.ProviderID(instance), s.NodeClaim(testenv.Unique("live"), awstest.ProviderID(instance)))
	inOtherRegion := s.Node("aws:///eu-west-1a/"+instance, nil)
	assert.Empty(t, s.cleaned(aged(s.delete(s.NodeClaim(testenv.Unique("forged"), awstest.ProviderID(instance))))).Deleted)
	s.live(inOtherAccount, inOtherRegion)
}

func TestAnInstanceIsGoneOnlyOnEvidence(t *testing.T) {
	s := newSite(t)
	unknown := awstest.ProviderID("i-0123456789abcdef0")
	request := s.delete(s.NodeClaim(testenv.Unique("new"), unknown))
	s.pending(request, "slow to show")
	ready := s.Kube.PatchStatus(t, s.Node(unknown, nil), `status: {conditions: [{type: Ready, status: "True"}]}`)
	s.pending(aged(request), "to stop being ready")
	s.Kube.PatchStatus(t, ready, `status: {conditions: [{type: Ready, status: Unknown}]}`)
	assert.Contains(t, s.cleaned(aged(request)).Message, "has no instance")
	s.Kube.AwaitGone(t, ready)

	unregistered := s.Instance(awstest.Owned, "karpenter.sh/nodepool=default")
	request = s.delete(s.NodeClaim(testenv.Unique("unregistered"), awstest.ProviderID(unregistered)))
	s.Rewrite(">terminated<", ">shutting-down<")
	s.pending(request, "to go")
	assert.Equal(t, []string{unregistered}, ids(s.pending(request, "to shut down").Remaining))
	s.Mend()
	assert.Contains(t, s.cleaned(request).Message, "is terminated")
	assert.Equal(t, []string{"TerminateInstances"}, s.Changes())

	protected := s.Instance(awstest.Owned, "karpenter.sh/nodepool=default")
	s.ProtectInstance(protected)
	_, err := s.handler.Clean(t.Context(), s.delete(s.NodeClaim(testenv.Unique("protected"), awstest.ProviderID(protected))))
	requireRefusal(t, err, "OperationNotPermitted")
}

func TestARetryDrainsToo(t *testing.T) {
	s := newSite(t)
	instance, claim, node := s.Launched()
	pod := s.Pod("web", node, "", "")
	request := s.delete(claim)
	s.Fail(awstest.Fault{Code: "AuthFailure"})
	failed, err := s.handler.Clean(t.Context(), request)
	require.Error(t, err)
	s.Mend()
	backendtest.Strip(t, s.Kube, claim)

	successor := s.NodeClaim(claim.Name, awstest.ProviderID(instance))
	_, err = s.retry(request, failed.Remaining)
	requireRefusal(t, err, "is not being deleted")
	s.Kube.Delete(t, successor)

	_, err = s.retry(request, failed.Remaining)
	require.NoError(t, err)
	s.Kube.AwaitGone(t, pod)
	s.gone(instance)
}

func TestANodeClaimKeepsTheContract(t *testing.T) {
	t.Parallel()
	workertest.Run(t, func(t *testing.T) workertest.Fixture {
		s := newSite(t)
		instance, claim, node := s.Launched()
		s.Pod("web", node, "", "")
		neighbour := s.Instance(awstest.Owned, "karpenter.sh/nodepool=default")
		return workertest.Fixture{
			Handler: s.handler, Request: s.delete(claim),
			Exists: func() bool { return len(s.Existing(instance)) > 0 },
			Remove: func() { s.Remove(instance) },
			Verify: func() error {
				if len(s.Existing(neighbour)) == 0 {
					return fmt.Errorf("%s was terminated too", neighbour)
				}
				return nil
			},
		}
	})
}
