package aws

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/aws/internal/cloud"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// front is a Service, an Ingress or a Gateway: what a load balancer is made for.
type front = backend.Object[frontFields]

type frontFields struct {
	Spec struct {
		IngressClassName string `json:"ingressClassName"`
		GatewayClassName string `json:"gatewayClassName"`
		Infrastructure   struct {
			ParametersRef reference `json:"parametersRef"`
		} `json:"infrastructure"`
	} `json:"spec"`
	Status struct {
		LoadBalancer struct {
			Ingress []struct {
				Hostname string `json:"hostname"`
				IP       string `json:"ip"`
			} `json:"ingress"`
		} `json:"loadBalancer"`
		Addresses []struct {
			Value string `json:"value"`
		} `json:"addresses"`
	} `json:"status"`
}

type reference struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func addressesOf(object *front) (addresses []string) {
	for _, address := range object.Fields.Status.LoadBalancer.Ingress {
		addresses = append(addresses, cmp.Or(address.Hostname, address.IP))
	}
	for _, address := range object.Fields.Status.Addresses {
		addresses = append(addresses, address.Value)
	}
	return addresses
}

// suspectTagged notes that whatever has a tag may remain.
func (a *attempt) suspectTagged(key, value string, addresses ...string) {
	a.suspected = []workers.Resource{a.resource(taggedType, key+"="+value, strings.Join(addresses, " "))}
}

var balancerHostname = regexp.MustCompile(`\.(` + regionPattern + `)\.elb\.|\.elb\.(` + regionPattern + `)\.`)

// regionOf is empty unless an address is a load balancer's. The domain after the region differs by partition.
func regionOf(address string) string {
	found := balancerHostname.FindStringSubmatch(address)
	if found == nil {
		return ""
	}
	return cmp.Or(found[1], found[2])
}

// partitionDomains end the hostnames of AWS's partitions.
var partitionDomains = []string{
	".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu", ".c2s.ic.gov", ".sc2s.sgov.gov", ".cloud.adc-e.uk", ".csp.hci.ic.gov",
}

// onAWS goes by the domain too, since another cloud can have the same names for a region and for the service.
func onAWS(address string) bool {
	under := func(domain string) bool { return strings.HasSuffix(address, domain) }
	return regionOf(address) != "" && slices.ContainsFunc(partitionDomains, under)
}

// inventoryFor refuses an object whose address shows that the config looks in the wrong place.
func (a *attempt) inventoryFor(ctx context.Context, object *front) (*cloud.Inventory, error) {
	addresses := addressesOf(object)
	for _, address := range addresses {
		if region := regionOf(address); region != "" && region != a.config.Region {
			return nil, backend.Refuse("the address of %s is in %s, and the config's region is %s", object, region, a.config.Region)
		}
	}
	all, err := a.inventory(ctx)
	if err != nil {
		return nil, err
	}
	for _, balancer := range all.LoadBalancers {
		named := slices.ContainsFunc(addresses, func(address string) bool { return strings.EqualFold(address, balancer.Hostname) })
		if named && !a.config.balancedForCluster(balancer.Tags) && !a.config.ownedByCluster(balancer.Tags) {
			return nil, a.refuseElsewhere(object, balancer)
		}
	}
	return all, nil
}

func (a *attempt) refuseElsewhere(object *front, balancer *cloud.LoadBalancer) error {
	return backend.Refuse("load balancer %s, in %s, is not tagged for %s of cluster %s in %s; check the config's cluster and vpc",
		balancer.Name, balancer.VPC, object, a.config.Cluster, a.config.VPC)
}

// requireKnownCluster keeps a wrong cluster or vpc from passing for a finished cleanup.
func (a *attempt) requireKnownCluster(own *balancing, all *cloud.Inventory) error {
	known := func(tags cloud.Tags) bool { return a.config.balancedForCluster(tags) || a.config.usedByCluster(tags) }
	if !own.empty() || len(a.deleted) > 0 || slices.ContainsFunc(all.Tags(), known) {
		return nil
	}
	return backend.Refuse("no load balancer, target group or security group in %s is tagged for cluster %s, so finding nothing of %s "+
		"proves nothing; check the config's cluster and vpc, and strip the finalizer if they are right",
		a.config.VPC, a.config.Cluster, a.request.Object)
}

// balancing is the resources that are proved to be one object's.
type balancing struct {
	balancers      []*cloud.LoadBalancer
	targetGroups   []*cloud.TargetGroup
	securityGroups []*cloud.SecurityGroup
}

func (b *balancing) empty() bool {
	return len(b.balancers)+len(b.targetGroups)+len(b.securityGroups) == 0
}

func (b *balancing) hasSecurityGroup(id string) bool {
	return slices.ContainsFunc(b.securityGroups, func(group *cloud.SecurityGroup) bool { return group.ID == id })
}

// othersIn lists the load balancers that stay.
func (b *balancing) othersIn(all *cloud.Inventory) []*cloud.LoadBalancer {
	return where(all.LoadBalancers, func(balancer *cloud.LoadBalancer) bool { return !slices.Contains(b.balancers, balancer) })
}

// where leaves the list as it is, which an inventory's must be.
func where[T any](list []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(element T) bool { return !wanted(element) })
}

// doomBalancing adds the steps in the controllers' order. obsolete picks the rules of another group that go too.
func (a *attempt) doomBalancing(
	own *balancing, all *cloud.Inventory, bindings []*binding, obsolete func(*cloud.SecurityGroup) cloud.Rules,
) {
	// An application load balancer cannot go while it is the target of a network one.
	application := func(balancer *cloud.LoadBalancer) bool { return balancer.Type == "application" }
	leadsToBalancer := func(group *cloud.TargetGroup) bool { return group.TargetType == "alb" }
	a.doomBalancers(slices.DeleteFunc(slices.Clone(own.balancers), application))
	a.doomTargetGroups(where(own.targetGroups, leadsToBalancer))
	a.doomBalancers(where(own.balancers, application))

	for _, bound := range bindings {
		a.doomBinding(bound)
	}
	a.doomTargetGroups(slices.DeleteFunc(slices.Clone(own.targetGroups), leadsToBalancer))
	for _, group := range all.SecurityGroups {
		if rules := obsolete(group); len(rules) > 0 {
			a.doom(a.resource(rulesType, group.ID, group.Name), func(ctx context.Context) error { return a.cloud.Revoke(ctx, group.ID, rules) })
		}
	}
	for _, group := range own.securityGroups {
		a.doom(a.resource(securityGroupType, group.ID, group.Name), func(ctx context.Context) error {
			return a.cloud.DeleteSecurityGroup(ctx, group.ID)
		})
	}
}

func (a *attempt) doomBalancers(balancers []*cloud.LoadBalancer) {
	for _, balancer := range balancers {
		a.doom(a.resource(loadBalancerType, cmp.Or(balancer.ARN, balancer.Name), balancer.Hostname), func(ctx context.Context) error {
			return a.cloud.DeleteLoadBalancer(ctx, balancer)
		})
	}
}

func (a *attempt) doomTargetGroups(groups []*cloud.TargetGroup) {
	for _, group := range groups {
		a.doom(a.resource(targetGroupType, group.ARN, ""), func(ctx context.Context) error { return a.cloud.DeleteTargetGroup(ctx, group.ARN) })
	}
}

// refuseShared keeps a cleanup from starting that would cut off another load balancer.
func refuseShared(own *balancing, all *cloud.Inventory) error {
	const remedy = "so nothing was deleted; take it off that one, and replay"
	for _, other := range own.othersIn(all) {
		for _, group := range own.targetGroups {
			if slices.Contains(group.LoadBalancers, other.ARN) {
				return backend.Refuse("load balancer %s uses target group %s too, %s", other.Name, group.Name, remedy)
			}
		}
		if i := slices.IndexFunc(other.SecurityGroups, own.hasSecurityGroup); i >= 0 {
			return backend.Refuse("load balancer %s uses security group %s too, %s", other.Name, other.SecurityGroups[i], remedy)
		}
	}
	return nil
}
