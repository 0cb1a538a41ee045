package openstack

import (
	"context"
	"net/url"
	"slices"
)

// surveyFloatingIPs takes those with the provider's description that are also
// recorded, or on the bastion or the load balancer.
func (c *cleanup) surveyFloatingIPs(ctx context.Context, balancer *item) error {
	described, err := c.describedAddresses(ctx)
	if err != nil {
		return err
	}
	var unproven []*item
	for _, ip := range described {
		onBastion, err := c.onBastion(ctx, ip)
		if err != nil {
			return err
		}
		onBalancer := !balancer.gone() && ip.PortID != "" && ip.PortID == balancer.VIPPortID
		if onBastion || onBalancer || slices.Contains(c.object.Fields.addresses(), ip.Address) {
			c.doom(ip)
		} else {
			unproven = append(unproven, ip)
		}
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
	described, err := c.describedAddresses(ctx)
	if err != nil {
		return err
	}
	for _, ip := range described {
		onBastion, err := c.onBastion(ctx, ip)
		if err != nil {
			return err
		}
		if onBastion {
			c.doom(ip)
		}
	}
	return nil
}

// describedAddresses lists those that the provider allocated for the cluster,
// less any that the spec asks for.
func (c *cleanup) describedAddresses(ctx context.Context) ([]*item, error) {
	description := createdBy(resourceName(c.object))
	return c.cloud.list(ctx, floatingIPs, url.Values{"description": {description}}, func(ip *item) bool {
		return ip.Description == description && c.inProject(ip) && !c.object.Fields.broughtAddress(ip.Address)
	})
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
