package openstack

import (
	"context"
	"net/url"
	"slices"
)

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
