package chart_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/awstest"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
)

func TestTheValueForAWSIsAllThatItsHandlerNeeds(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	site := awstest.NewSite(t, cluster)
	site.SecurityGroup("nodes", awstest.Owned)
	ingress, stack := site.BalancedIngress("web")
	binding := site.Binding("k8s-web", stack.TargetGroup,
		"ingress.k8s.aws/stack-namespace: "+site.Namespace+", ingress.k8s.aws/stack-name: web", "")
	member := site.Ingress("member", "finalizers: [group.ingress.k8s.aws/shop]")
	instance, claim, node := site.Launched()
	pod := site.Pod("web", node, "", "")
	budget := site.Budget("web")
	fleet := capitest.NewFleet(t, cluster)
	workload := &awstest.Site{Cloud: site.Cloud, Kube: cluster, Namespace: fleet.Namespace}
	machine := fleet.Add("Machine", "worker", nil, "clusterName: prod, bootstrap: {dataSecretName: boot}, infrastructureRef: %s",
		"{apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachine, name: worker}")
	worker := site.Instance(awstest.Owned, "MachineName="+fleet.Namespace+"/worker")
	awsMachine := workload.AWSMachine("worker", machine, "")
	provided := site.Service("provided", "finalizers: [service.kubernetes.io/load-balancer-cleanup]")
	cluster.Delete(t, ingress, member, claim, awsMachine, provided)

	// Nodes are outside every namespace, so the service has to watch the whole cluster.
	const groups = "core,networking.k8s.io,elbv2.k8s.aws,karpenter.sh,infrastructure.cluster.x-k8s.io"
	release := newRelease(t)
	release.Apply(t, "{watch: {groups: [%s]}, rbac: {readSecrets: false, backends: {aws: {enabled: true}}}}", groups)
	release.AwaitRight(t, site.Namespace, "patch", "ingresses")
	release.AwaitRight(t, site.Namespace, "delete", "nodes")
	for _, right := range [][2]string{{"delete", "pods"}, {"get", "secrets"}, {"delete", "configmaps"}, {"get", "nodes/proxy"}} {
		assert.False(t, may(t, cluster, release.Account(), site.Namespace, right[0], "", right[1]), right)
	}

	policy := shipped(t, "aws", "000000000000", awstest.Account, "vpc-00000000", site.VPC, "my-cluster", awstest.ClusterName)
	service := site.Reaching(cluster.As(t, release.Account())).Serve(t, policy, "--include-groups", groups)
	cluster.AwaitGone(t, ingress, member, binding, awsMachine, provided)
	assert.Empty(t, site.Existing(append(stack.All(), worker)...))
	draining := service.AwaitTask(t, claim, "Pending", "")
	testenv.Until(t, func(ct *assert.CollectT) {
		assert.Contains(ct, service.Must(t, "tasks", "show", draining.ID), "disruption budget")
	})
	assert.True(t, backendtest.Exists(t, cluster, pod))
	assert.NotContains(t, service.Must(t, "ledger", "list", "-o", "json"), string(ledger.Evict), "a refused eviction is no act")

	cluster.Delete(t, budget)
	cluster.AwaitGone(t, pod, node, claim)
	assert.Empty(t, site.Existing(instance))
}
