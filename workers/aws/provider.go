package aws

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/workers/aws/internal/cloud"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// What the cloud provider writes on its resources, and on the nodes' rules for a network load balancer.
const (
	serviceNameTag = "kubernetes.io/service-name"
	clientRule     = "kubernetes.io/rule/nlb/client="
	healthRule     = "kubernetes.io/rule/nlb/health="
	mtuRule        = "kubernetes.io/rule/nlb/mtu"
)

// surveyProviderService finds each resource by itself, so that an interrupted cleanup leaks none. It asks for both
// types of load balancer, since the annotation that chose one can be edited.
func (a *attempt) surveyProviderService(ctx context.Context) error {
	service, err := backend.Decode[frontFields](a.request.Body)
	if err != nil {
		return err
	}
	addresses := addressesOf(service)
	// Every cloud uses this finalizer.
	if len(addresses) > 0 && !slices.ContainsFunc(addresses, onAWS) {
		return backend.Refuse("the address of %s is not one of AWS's; narrow the rule's match", service)
	}
	a.suspectTagged(serviceNameTag, service.Namespace+"/"+service.Name, addresses...)
	all, err := a.inventoryFor(ctx, service)
	if err != nil {
		return err
	}
	name := providerName(service)
	own := &balancing{}
	own.balancers, err = a.providerBalancers(ctx, service, all)
	if err != nil {
		return err
	}
	own.targetGroups = a.providerTargetGroups(service, own.othersIn(all), all)
	own.securityGroups = a.providerSecurityGroups(service, all)
	if err := a.requireKnownCluster(own, all); err != nil {
		return err
	}
	// Until it has a listener, a new Service's target group cannot be told from this one's.
	if slices.ContainsFunc(own.targetGroups, func(group *cloud.TargetGroup) bool { return len(group.LoadBalancers) == 0 }) {
		if err := a.refuseSuccessor(ctx, service); err != nil {
			return err
		}
	}

	a.note("%s has no load balancer %s, and nothing that was made for it", a.config.VPC, name)
	a.doomBalancing(own, all, nil, func(group *cloud.SecurityGroup) cloud.Rules {
		if !a.config.usedByCluster(group.Tags) || own.hasSecurityGroup(group.ID) {
			return nil
		}
		return obsoleteNodeRules(group.Rules, name, own)
	})
	if err := refuseShared(own, all); err != nil {
		return err
	}
	return a.refuseProtected(ctx, own.balancers, service)
}

// providerName is that of a Service's load balancer. Nobody chooses a UID, so it cannot be another's.
func providerName(service *front) string {
	return fmt.Sprintf("a%.31s", strings.ReplaceAll(string(service.UID), "-", ""))
}

func (a *attempt) madeByProvider(service *front, tags cloud.Tags) bool {
	return tags[serviceNameTag] == service.Namespace+"/"+service.Name && a.config.ownedByCluster(tags) && len(stacksOf(tags)) == 0
}

func (a *attempt) providerBalancers(ctx context.Context, service *front, all *cloud.Inventory) ([]*cloud.LoadBalancer, error) {
	name := providerName(service)
	balancers := where(all.LoadBalancers, func(balancer *cloud.LoadBalancer) bool { return balancer.Name == name })
	classic, err := a.cloud.ClassicLoadBalancer(ctx, name)
	if err != nil {
		return nil, err
	}
	if classic != nil {
		balancers = append(balancers, classic)
	}
	for _, balancer := range balancers {
		if balancer.VPC != a.config.VPC || !a.madeByProvider(service, balancer.Tags) {
			return nil, a.refuseElsewhere(service, balancer)
		}
	}
	return balancers, nil
}

// providerTargetGroups spares those on another load balancer, which are another Service's of the same name.
func (a *attempt) providerTargetGroups(service *front, others []*cloud.LoadBalancer, all *cloud.Inventory) []*cloud.TargetGroup {
	return where(all.TargetGroups, func(group *cloud.TargetGroup) bool {
		uses := func(other *cloud.LoadBalancer) bool { return slices.Contains(group.LoadBalancers, other.ARN) }
		return a.madeByProvider(service, group.Tags) && !slices.ContainsFunc(others, uses)
	})
}

// providerSecurityGroups goes by the names that follow from the UID, since these groups have only the cluster's tag.
func (a *attempt) providerSecurityGroups(service *front, all *cloud.Inventory) []*cloud.SecurityGroup {
	// The name of a network load balancer's group takes in the controller's --cluster-name, which is seldom set.
	names := []string{"k8s-elb-" + providerName(service), nlbGroupName(service, a.config.Cluster), nlbGroupName(service, "kubernetes")}
	var spared []string
	for _, annotation := range []string{"security-groups", "extra-security-groups"} {
		listed := service.Annotations["service.beta.kubernetes.io/aws-load-balancer-"+annotation]
		spared = append(spared, strings.Fields(strings.ReplaceAll(listed, ",", " "))...)
	}
	return where(all.SecurityGroups, func(group *cloud.SecurityGroup) bool {
		return slices.Contains(names, group.Name) && a.config.ownedByCluster(group.Tags) && !slices.Contains(spared, group.ID)
	})
}

func nlbGroupName(service *front, cluster string) string {
	digest := sha256.Sum256([]byte(cluster + service.Name + service.Namespace + string(service.UID)))
	plain := strings.NewReplacer("-", "").Replace
	return fmt.Sprintf("k8s-%.8s-%.8s-%x", plain(service.Namespace), plain(service.Name), digest[:5])
}

// obsoleteNodeRules are those of one group that serve only the named load balancer.
func obsoleteNodeRules(rules cloud.Rules, name string, own *balancing) cloud.Rules {
	described := func(rule cloud.Rule) bool {
		return rule.Description == clientRule+name || rule.Description == healthRule+name
	}
	othersClient := func(rule cloud.Rule) bool { return strings.HasPrefix(rule.Description, clientRule) && !described(rule) }
	last := slices.ContainsFunc(rules, described) && !slices.ContainsFunc(rules, othersClient)
	return where(rules, func(rule cloud.Rule) bool {
		return described(rule) || own.hasSecurityGroup(rule.Group) || last && rule.Description == mtuRule
	})
}
