package aws_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/awstest"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/workers/workertest"
)

const sharedRule = "elbv2.k8s.aws/targetGroupBinding=shared"

func (s *site) stackLabels(name string) string {
	return fmt.Sprintf("ingress.k8s.aws/stack-namespace: %s, ingress.k8s.aws/stack-name: %s", s.Namespace, name)
}

func TestAnIngressTakesItsStackAndNothingElse(t *testing.T) {
	s := newSite(t)
	ingress, stack := s.BalancedIngress("web")
	tag := "ingress.k8s.aws/stack=" + s.Namespace + "/web"
	front, _ := s.LoadBalancer(testenv.Unique("front"), "network", "", awstest.Balanced, tag)
	toBalancer := s.TargetGroup("alb", awstest.Balanced, tag)
	s.Forward(front, "TCP", toBalancer)
	binding := s.Binding("k8s-web", stack.TargetGroup, s.stackLabels("web"), "")

	_, sibling := s.BalancedIngress("web-2")
	otherCluster := s.Stack("elbv2.k8s.aws/cluster=staging", tag)
	otherVPC := awstest.NewCloud(t).Stack(awstest.Balanced, tag)
	backendGroup := s.SecurityGroup("backend", awstest.Balanced, "elbv2.k8s.aws/resource=backend-sg")
	nodes := s.SecurityGroup("nodes", awstest.Owned)
	s.Allow(nodes, 8080, stack.SecurityGroup, sharedRule)
	s.Allow(nodes, 9090, backendGroup, sharedRule)
	mislabelled := s.Neighbour().Binding("copy", sibling.TargetGroup, s.stackLabels("web"), "")

	request := s.delete(ingress)
	order := []string{front, toBalancer, stack.LoadBalancer, idOf(binding), stack.TargetGroup, nodes, stack.SecurityGroup}
	assert.Equal(t, order, s.plan(request))
	result := s.cleaned(request)
	assert.Equal(t, order, ids(result.Deleted))
	assert.Empty(t, result.Remaining)

	s.gone(append(stack.All(), front, toBalancer)...)
	s.Kube.AwaitGone(t, binding)
	s.kept(slices.Concat(sibling.All(), otherCluster.All(), otherVPC.All(), []string{backendGroup, nodes})...)
	assert.Equal(t, []string{"9090"}, s.Ports(nodes))
	s.live(mislabelled)
}

func TestEachKindHasItsOwnStack(t *testing.T) {
	s := newSite(t)
	name := s.Namespace + "/web"
	_, ofIngress := s.BalancedIngress("web")
	ofService := s.Stack("ingress.k8s.aws/cluster="+awstest.ClusterName, "service.k8s.aws/stack="+name)
	ofGateway := s.Stack(awstest.Balanced, "gateway.k8s.aws.nlb/stack="+name)

	s.refused(s.delete(s.Add("v1", "ConfigMap", "web", "finalizers: [ingress.k8s.aws/resources]", "")), "does not know")
	s.cleaned(s.delete(s.Service("web", "finalizers: [service.k8s.aws/resources]")))
	s.gone(ofService.All()...)

	configuration := s.Add("gateway.k8s.aws/v1beta1", "LoadBalancerConfiguration", "keep", "",
		`spec: {loadBalancerAttributes: [{key: deletion_protection.enabled, value: "true"}]}`)
	request := s.delete(s.Add("gateway.networking.k8s.io/v1", "Gateway", "web", "finalizers: [gateway.k8s.aws/nlb]",
		"spec: {gatewayClassName: nlb, infrastructure: {parametersRef: {kind: LoadBalancerConfiguration, name: keep}}}"))
	s.refused(request, "set in LoadBalancerConfiguration")
	s.Kube.Delete(t, configuration)
	s.cleaned(request)
	s.gone(ofGateway.All()...)
	s.kept(ofIngress.All()...)
}

func TestAForgedIngressDeletesNothing(t *testing.T) {
	s := newSite(t)
	_, stack := s.BalancedIngress("web")
	tenant := s.Neighbour()
	forged := tenant.Ingress("web", fmt.Sprintf(
		"finalizers: [ingress.k8s.aws/resources], annotations: {alb.ingress.kubernetes.io/security-groups: %s}", stack.SecurityGroup))
	s.cleaned(s.delete(tenant.Publish(forged, stack.Hostname)))
	assert.Empty(t, s.Changes())

	s.Tag(stack.LoadBalancer, "service.k8s.aws/stack="+tenant.Namespace+"/grab")
	s.refused(s.delete(tenant.Service("grab", "finalizers: [service.k8s.aws/resources]")), "two stacks")
}

func TestWhatStandsInTheWayIsFoundBeforeAnyChange(t *testing.T) {
	s := newSite(t)
	ingress, stack := s.BalancedIngress("web")
	binding := s.Binding("k8s-web", stack.TargetGroup, s.stackLabels("web"), "")
	request := s.delete(ingress)

	s.Protect(stack.LoadBalancer, true)
	assert.Subset(t, ids(s.refused(request, "deletion protection, set in AWS").Remaining), stack.All())
	s.Protect(stack.LoadBalancer, false)

	annotated := request
	annotated.Body = s.Kube.Patch(t, ingress, "metadata: {annotations: {alb.ingress.kubernetes.io/load-balancer-attributes: %q}}",
		"idle_timeout.timeout_seconds=60, deletion_protection.enabled=true").Body
	s.refused(annotated, "set in the annotation")

	user, _ := s.LoadBalancer(testenv.Unique("other"), "application", stack.SecurityGroup)
	s.refused(request, "uses security group")
	s.Forward(user, "HTTP", stack.TargetGroup)
	s.refused(request, "uses target group")
	s.Remove(user)

	s.Kube.Patch(t, binding, hold)
	_, err := s.handler.Clean(t.Context(), request)
	require.ErrorIs(t, err, related.ErrHeld)
	assert.Empty(t, s.Changes())
}

func TestAGroupGoesWithItsLastMember(t *testing.T) {
	s := newSite(t)
	s.SecurityGroup("nodes", awstest.Owned)
	group := testenv.Unique("shop")
	finalizer := "finalizers: [group.ingress.k8s.aws/" + group + "]"
	stack := s.Stack(awstest.Balanced, "ingress.k8s.aws/stack="+group)
	s.Tag(stack.TargetGroup, "ingress.k8s.aws/resource="+s.Namespace+"/web-web:80")
	member := s.Ingress("web", finalizer)
	tenant := s.Neighbour()
	forged := s.delete(tenant.Ingress("web", finalizer+", annotations: {alb.ingress.kubernetes.io/create-acm-cert: 'True'}"))

	assert.Empty(t, s.refused(forged, "still has Ingress "+idOf(member)).Remaining)
	request := s.delete(member)
	s.pending(forged, "Ingress "+idOf(member)+" to delete")
	s.refused(with(request, "ingressGroups", `{"`+group+`":["elsewhere"]}`), "nothing shows")

	annotated := tenant.Ingress("annotated", "annotations: {alb.ingress.kubernetes.io/group.name: "+group+"}")
	s.refused(request, idOf(annotated))
	s.Kube.Delete(t, annotated)

	s.Kube.Create(t, `{apiVersion: elbv2.k8s.aws/v1beta1, kind: IngressClassParams, metadata: {name: %[1]s}, spec: {group: {name: %[1]s}}}
---
{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: %[1]s},
  spec: {controller: ingress.k8s.aws/alb, parameters: {apiGroup: elbv2.k8s.aws, kind: IngressClassParams, name: %[1]s}}}`, group)
	byClass := s.Kube.Patch(t, tenant.Ingress("by-class", ""), "spec: {ingressClassName: %s}", group)
	s.refused(request, idOf(byClass))
	s.Kube.Delete(t, byClass)

	// The target group that proves the membership has to outlast the wait.
	s.Fail(awstest.Fault{Action: "DeleteSecurityGroup", Code: "DependencyViolation", Times: 1})
	s.pending(request, "DependencyViolation")
	assert.Equal(t, []string{"ingress.k8s.aws/stack=" + group}, ids(s.cleaned(request).Remaining), "another member's certificate")
	s.gone(stack.All()...)
	s.cleaned(forged)
}

func TestAGroupWithNoMemberLeftTakesTheConfigsWord(t *testing.T) {
	s := newSite(t)
	group := testenv.Unique("shop")
	stack := s.Stack(awstest.Balanced, "ingress.k8s.aws/stack="+group)
	s.Tag(stack.TargetGroup, "ingress.k8s.aws/resource="+s.Namespace+"-2/web-web:80")
	request := s.delete(s.Ingress("web", "finalizers: [group.ingress.k8s.aws/"+group+"]"))

	assert.Empty(t, s.refused(request, "under ingressGroups."+group).Remaining)
	s.cleaned(with(request, "ingressGroups", `{"`+group+`":["`+s.Namespace+`"]}`))
	s.gone(stack.All()...)
}

func TestACrashAtAnyChangeLeavesNoBinding(t *testing.T) {
	s := newSite(t)
	ingress, stack := s.BalancedIngress("web")
	binding := s.Binding("k8s-web", stack.TargetGroup, s.stackLabels("web"), "")
	assert.Equal(t, 2, backendtest.CleanWithCrashes(t, s.handler, s.delete(ingress)))
	s.gone(stack.All()...)
	s.Kube.AwaitGone(t, binding)
}

func TestAStackKeepsTheContract(t *testing.T) {
	t.Parallel()
	workertest.Run(t, func(t *testing.T) workertest.Fixture {
		s := newSite(t)
		ingress, stack := s.BalancedIngress("web")
		neighbour := s.TargetGroup("ip", awstest.Balanced, "ingress.k8s.aws/stack="+s.Namespace+"/other")
		return workertest.Fixture{
			Handler: s.handler, Request: s.delete(ingress),
			Exists: func() bool { return len(s.Existing(stack.All()...)) > 0 },
			Remove: func() { s.Remove(stack.All()...) },
			Verify: func() error {
				if len(s.Existing(neighbour)) == 0 {
					return errors.New("another stack's target group was deleted")
				}
				return nil
			},
		}
	})
}
