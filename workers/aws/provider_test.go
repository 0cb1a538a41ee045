package aws_test

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv/awstest"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
)

// providerService returns a Service, the name of its load balancer, and the tag that names it.
func (s *site) providerService(name string) (service *kube.Object, balancer, tag string) {
	service = s.Service(name, "finalizers: [service.kubernetes.io/load-balancer-cleanup]")
	return service, ("a" + strings.ReplaceAll(string(service.UID), "-", ""))[:32], "kubernetes.io/service-name=" + idOf(service)
}

func TestAServiceTakesItsClassicLoadBalancer(t *testing.T) {
	s := newSite(t)
	service, name, tag := s.providerService("web")
	group := s.SecurityGroup("k8s-elb-"+name, awstest.Owned)
	s.ClassicLoadBalancer(name, group, awstest.Owned, tag)
	nodes := s.SecurityGroup("nodes", "kubernetes.io/cluster/"+awstest.ClusterName+"=shared")
	another := s.SecurityGroup("k8s-elb-another", awstest.Owned)
	s.Allow(nodes, 30080, group, "")
	s.Allow(nodes, 30443, another, "")
	request := s.delete(service)

	s.Fail(awstest.Fault{Action: "DescribeLoadBalancers", Code: "DependencyThrottle", Times: 1})
	s.refused(with(request, "cluster", `"staging"`), "check the config's cluster")
	assert.Equal(t, []string{name, nodes, group}, ids(s.cleaned(request).Deleted))
	s.gone(name, group)
	s.kept(nodes, another)
	assert.Equal(t, []string{"30443"}, s.Ports(nodes))
}

func TestAServiceTakesItsNetworkLoadBalancer(t *testing.T) {
	s := newSite(t)
	service, name, tag := s.providerService("my-web-shop")
	digest := sha256.Sum256([]byte("kubernetes" + service.Name + service.Namespace + string(service.UID)))
	groupName := "k8s-" + strings.ReplaceAll(s.Namespace, "-", "")[:8] + "-mywebsho-" + hex.EncodeToString(digest[:])[:10]
	group := s.SecurityGroup(groupName, awstest.Owned)
	balancer, _ := s.LoadBalancer(name, "network", group, awstest.Owned, tag)
	targets := s.TargetGroup("ip", awstest.Owned, tag)
	s.Forward(balancer, "TCP", targets)

	ofPredecessor := s.Stack(awstest.Owned, tag)
	busy, idle := s.SecurityGroup("busy", awstest.Owned), s.SecurityGroup("idle", awstest.Owned)
	for _, nodes := range []string{busy, idle} {
		s.Allow(nodes, 1, "0.0.0.0/0", "kubernetes.io/rule/nlb/client="+name)
		s.Allow(nodes, 2, "10.0.0.0/24", "kubernetes.io/rule/nlb/health="+name)
		s.Allow(nodes, 3, "0.0.0.0/0", "kubernetes.io/rule/nlb/mtu")
	}
	s.Allow(busy, 4, "0.0.0.0/0", "kubernetes.io/rule/nlb/client=another")
	request := s.delete(service)

	// What an interrupted cleanup leaves must be found without the load balancer.
	s.Fail(awstest.Fault{Action: "DeleteTargetGroup", Code: "ResourceInUse", Times: 1})
	assert.Equal(t, []string{balancer}, ids(s.pending(request, "ResourceInUse").Deleted))
	s.cleaned(request)
	s.gone(balancer, targets, group)
	s.kept(ofPredecessor.All()...)
	assert.ElementsMatch(t, []string{"3", "4"}, s.Ports(busy))
	assert.Empty(t, s.Ports(idle))
}

func TestAServiceOfAnotherCloudIsNotCleaned(t *testing.T) {
	s := newSite(t)
	service, _, _ := s.providerService("web")
	s.refused(s.delete(s.Kube.PatchStatus(t, service, "status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}")), "not one of AWS's")
	assert.Empty(t, s.Calls())
}

func TestARetrySparesTheTargetGroupOfANewService(t *testing.T) {
	s := newSite(t)
	service, _, tag := s.providerService("web")
	request := s.delete(service)
	orphans := s.refused(request, "proves nothing").Remaining
	backendtest.Strip(t, s.Kube, service)

	s.providerService("web")
	unattached := s.TargetGroup("ip", awstest.Owned, tag)
	_, err := s.retry(request, orphans)
	requireRefusal(t, err, "a new Service")
	s.kept(unattached)
}
