package openstack

import (
	"context"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

const (
	managedByAnnotation      = capi.Group + "/managed-by"
	securityGroupDescription = "Cluster API managed group"
)

// networkName is also the name of the subnet and of the router.
func networkName(cluster *object) string { return "k8s-clusterapi-cluster-" + resourceName(cluster) }

func loadBalancerName(cluster *object) string { return networkName(cluster) + "-kubeapi" }

func bastionName(cluster *object) string { return clusterName(cluster) + "-bastion" }

// securityGroupsOf gives each group's name, and its ID if that is recorded.
func securityGroupsOf(cluster *object) []item {
	prefix, status := "k8s-cluster-"+resourceName(cluster)+"-secgroup-", cluster.Fields.Status
	return []item{
		{Name: prefix + "controlplane", ID: status.ControlPlaneSecurityGroup.ID},
		{Name: prefix + "worker", ID: status.WorkerSecurityGroup.ID},
		{Name: prefix + "bastion", ID: status.BastionSecurityGroup.ID},
	}
}

// addresses lists the floating IPs that the provider recorded as its own.
func (f *fields) addresses() []string {
	api := f.Spec.ControlPlaneEndpoint.Host
	if f.hasLoadBalancer() {
		api = f.loadBalancer().IP
	}
	return slices.DeleteFunc([]string{f.Status.Bastion.FloatingIP, api}, func(address string) bool {
		_, err := netip.ParseAddr(address)
		return err != nil || f.broughtAddress(address) || address == f.loadBalancer().InternalIP
	})
}

func (f *fields) managesNetwork() bool { return len(f.Spec.ManagedSubnets) > 0 }

func (f *fields) managesRouter() bool { return f.managesNetwork() && f.Spec.Router == nil }

func (c *cleanup) prepareCluster(context.Context) error {
	cluster, f := c.object, &c.object.Fields
	if _, external := cluster.Annotations[managedByAnnotation]; external {
		return backend.Refuse("%s has the annotation %s, so its infrastructure is not the provider's to delete", cluster, managedByAnnotation)
	}
	c.cluster, c.identity = cluster, f.Spec.IdentityRef

	// Before v0.11 the bastion had no object, and for a while another name.
	recorded := f.Status.Bastion
	bastion := instance{name: bastionName(cluster), serverID: recorded.ID, portIDs: recorded.Resources.Ports}
	if recorded.Name == resourceName(cluster)+"-bastion" {
		bastion.name = recorded.Name
	}
	err := c.recordInstance(bastion)

	for _, address := range f.addresses() {
		c.record(floatingIPs, address, "")
	}
	c.record(loadBalancers, f.loadBalancer().ID, loadBalancerName(cluster))
	if f.managesRouter() {
		c.record(routers, f.Status.Router.ID, networkName(cluster))
	}
	if f.managesNetwork() {
		c.record(networks, f.Status.Network.ID, networkName(cluster))
	}
	for _, group := range securityGroupsOf(cluster) {
		c.record(securityGroups, group.ID, group.Name)
	}
	return err
}

type clusterMember struct {
	Spec struct {
		ClusterName string `json:"clusterName"`
	} `json:"spec"`
}

// clusterDependents waits for every machine, since they run on the cluster's
// network and may need its credentials, and then deletes the bastion.
func (c *cleanup) clusterDependents(ctx context.Context) error {
	name := clusterName(c.object)
	namespace := c.object.Namespace
	for _, key := range []related.Key{
		capi.Key("Machine", namespace, ""), providerKey(machineKind, namespace, ""), providerKey(serverKind, namespace, ""),
	} {
		listed, err := backend.List[clusterMember](ctx, c.kubernetes, key, "")
		if err != nil {
			return err
		}
		for _, member := range listed {
			isBastion := member.Kind == serverKind && member.Name == bastionName(c.object)
			if !isBastion && (capi.ClusterName(member) == name || member.Fields.Spec.ClusterName == name) {
				c.awaited = append(c.awaited, &object{TypeMeta: member.TypeMeta, ObjectMeta: member.ObjectMeta})
			}
		}
	}
	return c.findChild(ctx, bastionName(c.object))
}

// surveyCluster orders the floating IPs, the bastion, the load balancer, the
// router and network, and the security groups.
func (c *cleanup) surveyCluster(ctx context.Context) error {
	balancer, err := c.identifyLoadBalancer(ctx)
	if err != nil {
		return err
	}
	if err := c.surveyFloatingIPs(ctx, balancer); err != nil {
		return err
	}
	if c.object.Fields.hasBastion() {
		if err := c.surveyServer(ctx); err != nil {
			return err
		}
	}
	c.doom(balancer)
	if err := c.surveyNetwork(ctx); err != nil {
		return err
	}
	for _, planned := range securityGroupsOf(c.object) {
		group, err := c.identify(ctx, securityGroups, planned.ID, planned.Name, described(securityGroupDescription))
		if err != nil {
			return err
		}
		c.doom(group)
	}
	return nil
}

func (c *cleanup) identifyLoadBalancer(ctx context.Context) (*item, error) {
	if !c.cluster.Fields.hasLoadBalancer() {
		return nil, nil
	}
	proof := described(createdBy(resourceName(c.cluster)))
	return c.identify(ctx, loadBalancers, c.cluster.Fields.loadBalancer().ID, loadBalancerName(c.cluster), proof)
}

// surveyNetwork orders the router's interfaces, the router, stray ports and
// the network, whose subnets go with it.
func (c *cleanup) surveyNetwork(ctx context.Context) error {
	f := &c.object.Fields
	if !f.managesNetwork() {
		return nil
	}
	network, err := c.identify(ctx, networks, f.Status.Network.ID, networkName(c.object), c.hasOurSubnet)
	if err != nil {
		return err
	}
	router, routerIDs, err := c.identifyRouter(ctx)
	if err != nil {
		return err
	}

	var strays []*item
	if network != nil {
		plugged, err := c.cloud.list(ctx, ports, url.Values{"network_id": {network.ID}}, func(port *item) bool {
			return port.NetworkID == network.ID
		})
		if err != nil {
			return err
		}
		for _, port := range plugged {
			if isRouterInterface(port) && slices.Contains(routerIDs, port.DeviceID) {
				port.kind, port.attachedTo = routerInterfaces, network.ID
				c.doom(port)
			} else if c.isStray(port) {
				strays = append(strays, port)
			}
		}
	}
	c.doom(router)
	if err := c.doomPorts(ctx, strays); err != nil {
		return err
	}
	c.doom(network)
	return nil
}

// identifyRouter returns the provider's router or nil, and the IDs of those that the network may be plugged into.
func (c *cleanup) identifyRouter(ctx context.Context) (*item, []string, error) {
	f := &c.object.Fields
	if !f.managesRouter() {
		return nil, []string{f.Status.Router.ID, f.Spec.Router.ID}, nil
	}
	router, err := c.identify(ctx, routers, f.Status.Router.ID, networkName(c.object), described(createdBy(resourceName(c.object))))
	if router == nil {
		return nil, []string{f.Status.Router.ID}, err
	}
	return router, []string{f.Status.Router.ID, router.ID}, nil
}

func (c *cleanup) hasOurSubnet(ctx context.Context, network *item) (bool, error) {
	found, err := c.cloud.list(ctx, subnets, url.Values{"network_id": {network.ID}}, func(subnet *item) bool {
		return subnet.NetworkID == network.ID && subnet.Description == createdBy(resourceName(c.object))
	})
	return len(found) > 0, err
}

// isStray recognises a port that the provider made and no machine has left.
// Any other port is the user's, and Neutron will refuse to delete its network.
func (c *cleanup) isStray(port *item) bool {
	return c.inProject(port) && port.DeviceID == "" &&
		(port.Description == createdBy(clusterName(c.object)) || port.Description == createdBy(resourceName(c.object)) || c.tagged(port))
}

func isRouterInterface(port *item) bool {
	return strings.HasPrefix(port.DeviceOwner, "network:router_interface") || port.DeviceOwner == "network:ha_router_replicated_interface"
}

// surveyFloatingIPs takes those with the provider's description that are also
// recorded, or on the bastion or the load balancer.
func (c *cleanup) surveyFloatingIPs(ctx context.Context, balancer *item) error {
	unproven, err := c.doomAddresses(ctx, func(ip *item) bool {
		onBalancer := !balancer.gone() && ip.PortID != "" && ip.PortID == balancer.VIPPortID
		return onBalancer || slices.Contains(c.object.Fields.addresses(), ip.Address)
	})
	if err != nil {
		return err
	}
	unproven, err = c.withoutOthers(ctx, unproven)
	for _, ip := range unproven {
		c.strand(ip, "only its description ties it to the cluster; delete it, or change that description to keep it, then replay")
	}
	return err
}

// surveyBastionAddresses finds the bastion's while they are still on it, which
// is all that shows whose an unrecorded one is.
func (c *cleanup) surveyBastionAddresses(ctx context.Context) error {
	if err := c.connect(ctx); err != nil {
		return err
	}
	_, err := c.doomAddresses(ctx, func(*item) bool { return false })
	return err
}

// doomAddresses goes through those that the provider allocated for the cluster, less any
// that the spec asks for. It returns those that are neither on the bastion nor proven.
func (c *cleanup) doomAddresses(ctx context.Context, proven func(*item) bool) (unproven []*item, err error) {
	description := createdBy(resourceName(c.object))
	described, err := c.cloud.list(ctx, floatingIPs, url.Values{"description": {description}}, func(ip *item) bool {
		return ip.Description == description && c.inProject(ip) && !c.object.Fields.broughtAddress(ip.Address)
	})
	for _, ip := range described {
		onBastion, err := c.onBastion(ctx, ip)
		if err != nil {
			return nil, err
		}
		if onBastion || proven(ip) {
			c.doom(ip)
		} else {
			unproven = append(unproven, ip)
		}
	}
	return unproven, err
}

func (c *cleanup) onBastion(ctx context.Context, ip *item) (bool, error) {
	bastions := asRefs(c.instance.serverID)
	if c.child != nil {
		bastions = append(bastions, asRefs(c.child.Fields.Status.InstanceID)...)
	}
	if ip.PortID == "" || len(bastions) == 0 {
		return false, nil
	}
	port, err := c.cloud.get(ctx, ports, ip.PortID)
	return port != nil && slices.Contains(bastions, port.DeviceID), err
}
