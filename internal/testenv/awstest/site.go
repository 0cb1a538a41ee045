package awstest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
)

// upstream has the controllers' kinds, each with the file of its CRD if there is one. Every
// site awaits them all: the handler fails on a CRD that another test has only just created.
var upstream = map[kube.Kind]string{
	{Group: "elbv2.k8s.aws", Version: "v1beta1", Kind: "TargetGroupBinding", Resource: "targetgroupbindings", Namespaced: true}: "" +
		"aws-load-balancer-controller/elbv2.k8s.aws_targetgroupbindings.yaml",
	{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta2", Kind: "AWSMachine", Resource: "awsmachines", Namespaced: true}: "" +
		"cluster-api-provider-aws/infrastructure.cluster.x-k8s.io_awsmachines.yaml",
	{Group: "karpenter.sh", Version: "v1", Kind: "NodeClaim", Resource: "nodeclaims"}: "karpenter/karpenter.sh_nodeclaims.yaml",

	{Group: "elbv2.k8s.aws", Version: "v1beta1", Kind: "IngressClassParams", Resource: "ingressclassparams"}:     "",
	{Group: "gateway.networking.k8s.io", Version: "v1", Kind: "Gateway", Resource: "gateways", Namespaced: true}: "",
	{
		Group: "gateway.k8s.aws", Version: "v1beta1", Kind: "LoadBalancerConfiguration", Resource: "loadbalancerconfigurations", Namespaced: true,
	}: "",
}

// Site is a VPC and a namespace.
type Site struct {
	*Cloud
	Kube      *testenv.Cluster
	Namespace string
}

// NewSite installs the CRDs if need be.
func NewSite(t testing.TB, cluster *testenv.Cluster) *Site {
	t.Helper()
	for kind, file := range upstream {
		backendtest.Install(t, cluster, file, kind)
	}
	s := &Site{Cloud: NewCloud(t), Kube: cluster, Namespace: cluster.Namespace(t)}
	for kind := range upstream {
		backendtest.AwaitServed(t, cluster, kind)
	}
	return s
}

// Neighbour is another tenant's namespace, with the same VPC.
func (s *Site) Neighbour() *Site {
	s.t.Helper()
	return &Site{Cloud: s.Cloud, Kube: s.Kube, Namespace: s.Kube.Namespace(s.t)}
}

// Add creates an object in the namespace. metadata and rest are further YAML fields.
func (s *Site) Add(apiVersion, kind, name, metadata, rest string) *kube.Object {
	s.t.Helper()
	return s.Kube.Create(s.t, "{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s, %s}, %s}",
		apiVersion, kind, s.Namespace, name, metadata, rest)
}

// Ingress takes further fields of its metadata.
func (s *Site) Ingress(name, metadata string) *kube.Object {
	s.t.Helper()
	return s.Add("networking.k8s.io/v1", "Ingress", name, metadata, "spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}")
}

// Service is of the type LoadBalancer.
func (s *Site) Service(name, metadata string) *kube.Object {
	s.t.Helper()
	return s.Add("v1", "Service", name, metadata, "spec: {type: LoadBalancer, ports: [{port: 80}]}")
}

// Publish puts a load balancer's address in the status of an Ingress or a Service.
func (s *Site) Publish(object *kube.Object, hostname string) *kube.Object {
	s.t.Helper()
	return s.Kube.PatchStatus(s.t, object, "status: {loadBalancer: {ingress: [{hostname: %s}]}}", hostname)
}

// Binding takes the YAML fields of its labels and further ones of its spec.
func (s *Site) Binding(name, arn, labels, spec string) *kube.Object {
	s.t.Helper()
	return s.Add("elbv2.k8s.aws/v1beta1", "TargetGroupBinding", name, "finalizers: [elbv2.k8s.aws/resources], labels: {"+labels+"}",
		fmt.Sprintf("spec: {targetGroupARN: %q, serviceRef: {name: web, port: 80}, %s}", arn, spec))
}

// Stack is what the AWS Load Balancer Controller makes for one object.
type Stack struct{ LoadBalancer, Hostname, TargetGroup, SecurityGroup string }

// All is in the order of deletion.
func (s Stack) All() []string { return []string{s.LoadBalancer, s.TargetGroup, s.SecurityGroup} }

// Stack gives each resource the same tags.
func (c *Cloud) Stack(tags ...string) (s Stack) {
	c.t.Helper()
	s.SecurityGroup = c.SecurityGroup(testenv.Unique("k8s"), tags...)
	s.LoadBalancer, s.Hostname = c.LoadBalancer(testenv.Unique("k8s"), "application", s.SecurityGroup, tags...)
	s.TargetGroup = c.TargetGroup("ip", tags...)
	c.Forward(s.LoadBalancer, "HTTP", s.TargetGroup)
	return s
}

// BalancedIngress is an Ingress with its stack.
func (s *Site) BalancedIngress(name string) (*kube.Object, Stack) {
	s.t.Helper()
	stack := s.Stack(Balanced, "ingress.k8s.aws/stack="+s.Namespace+"/"+name)
	return s.Publish(s.Ingress(name, "finalizers: [ingress.k8s.aws/resources]"), stack.Hostname), stack
}

// NodeClaim names an instance.
func (s *Site) NodeClaim(name, providerID string) *kube.Object {
	s.t.Helper()
	claim := s.Kube.Create(s.t, `{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: %s, finalizers: [karpenter.sh/termination]},
		spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: []}}`, name)
	return s.Kube.PatchStatus(s.t, claim, "status: {providerID: %q}", providerID)
}

// Node has Karpenter's finalizer. Its owner may be nil.
func (s *Site) Node(providerID string, owner *kube.Object) *kube.Object {
	s.t.Helper()
	return s.Kube.Create(s.t, `{apiVersion: v1, kind: Node, metadata: {name: %s, finalizers: [karpenter.sh/termination], %s},
		spec: {providerID: %q}}`, testenv.Unique("node"), OwnedBy(owner), providerID)
}

// OwnedBy is a field of metadata, or empty for no owner.
func OwnedBy(owner *kube.Object) string {
	if owner == nil {
		return ""
	}
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, blockOwnerDeletion: true}]",
		owner.Kind.APIVersion(), owner.Kind.Kind, owner.Name, owner.UID)
}

// Launched is an instance of Karpenter's, with its NodeClaim and its Node.
func (s *Site) Launched() (instance string, claim, node *kube.Object) {
	s.t.Helper()
	name := testenv.Unique("default")
	instance = s.Instance(Owned, "karpenter.sh/nodepool=default", "karpenter.sh/nodeclaim="+name)
	claim = s.NodeClaim(name, ProviderID(instance))
	return instance, claim, s.Node(ProviderID(instance), claim)
}

// Pod runs on a Node, has the label app=NAME, and goes as soon as it is evicted. It takes further fields of its metadata and spec.
func (s *Site) Pod(name string, node *kube.Object, metadata, spec string) *kube.Object {
	s.t.Helper()
	if !strings.Contains(spec, "terminationGracePeriodSeconds") {
		spec = "terminationGracePeriodSeconds: 0, " + spec
	}
	s.Add("v1", "ServiceAccount", name, "", "")
	pod := s.Add("v1", "Pod", name, "labels: {app: "+name+"}, "+metadata,
		"spec: {nodeName: "+node.Name+", serviceAccountName: "+name+", containers: [{name: main, image: none}], "+spec+"}")
	return s.Kube.PatchStatus(s.t, pod, `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`)
}

// Budget keeps the Pod of a name from being evicted, until it is deleted.
func (s *Site) Budget(pod string) *kube.Object {
	s.t.Helper()
	budget := s.Add("policy/v1", "PodDisruptionBudget", pod, "", "spec: {minAvailable: 1, selector: {matchLabels: {app: "+pod+"}}}")
	testenv.Eventually(s.t, func(ct *assert.CollectT) {
		assert.Contains(ct, string(s.Kube.Get(s.t, budget).Body), `"currentHealthy":1`)
	})
	return budget
}

// AWSMachine takes further fields of its spec. Its Machine may be nil.
func (s *Site) AWSMachine(name string, machine *kube.Object, spec string) *kube.Object {
	s.t.Helper()
	metadata := "finalizers: [awsmachine.infrastructure.cluster.x-k8s.io], labels: {cluster.x-k8s.io/cluster-name: " + ClusterName + "}, "
	return s.Add("infrastructure.cluster.x-k8s.io/v1beta2", "AWSMachine", name, metadata+OwnedBy(machine),
		"spec: {instanceType: m5.large, "+spec+"}")
}
