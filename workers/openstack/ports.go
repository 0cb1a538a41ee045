package openstack

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

// surveyPorts is needed because the provider creates ports itself, so Nova leaves them behind.
func (c *cleanup) surveyPorts(ctx context.Context, serverID string) error {
	var ours []*item
	for _, find := range []func(context.Context, string) ([]*item, error){c.recordedPorts, c.unrecordedPorts, c.attachedPorts, c.taggedPorts} {
		found, err := find(ctx, serverID)
		if err != nil {
			return err
		}
		ours = append(ours, slices.DeleteFunc(found, func(port *item) bool { return containsRef(ours, port.ID) })...)
	}
	return c.doomPorts(ctx, ours)
}

func (c *cleanup) recordedPorts(ctx context.Context, serverID string) ([]*item, error) {
	var found []*item
	for _, recorded := range c.instance.portIDs {
		port, err := c.fetch(ctx, ports, recorded.ID)
		switch {
		case err != nil:
			return nil, err
		case port == nil:
			continue
		case usedElsewhere(port, serverID):
			return nil, backend.Refuse("%s records %s, which now serves another device; detach it, or take it out of the status, then replay",
				c.object, port)
		case port.DeviceID == "" && !c.namedAfterServer(port) && !c.tagged(port):
			return nil, backend.Refuse("%s records %s, which is not named after it and so may be someone else's; delete it, "+
				"or take it out of the status, then replay",
				c.object, port)
		}
		port.needsTag = !c.namedAfterServer(port)
		found = append(found, port)
	}
	return found, nil
}

// unrecordedPorts finds those that the provider created and failed to record.
func (c *cleanup) unrecordedPorts(ctx context.Context, serverID string) ([]*item, error) {
	var found []*item
	in := c.instance
	for _, planned := range in.plannedPorts[min(len(in.portIDs), len(in.plannedPorts)):] {
		port, err := c.search(ctx, ports, planned.Name, func(port *item) bool {
			return c.asPlanned(port, planned) && !usedElsewhere(port, serverID)
		})
		if err != nil {
			return nil, err
		}
		if port != nil {
			found = append(found, port)
		}
	}
	return found, nil
}

// attachedPorts is how the ports of an object that records none are known. One
// with a name of its own is the user's, and stays.
func (c *cleanup) attachedPorts(ctx context.Context, serverID string) ([]*item, error) {
	if serverID == "" || len(c.instance.portIDs) > 0 {
		return nil, nil
	}
	found, err := c.cloud.list(ctx, ports, url.Values{"device_id": {serverID}}, func(port *item) bool {
		return port.DeviceID == serverID && c.inProject(port) && c.namedAfterServer(port)
	})
	for _, port := range found {
		port.needsTag = true
	}
	return found, err
}

// taggedPorts finds those that an earlier attempt cut loose.
func (c *cleanup) taggedPorts(ctx context.Context, serverID string) ([]*item, error) {
	return c.cloud.list(ctx, ports, url.Values{"tags": {c.tag()}}, func(port *item) bool {
		return c.tagged(port) && c.inProject(port) && (!usedElsewhere(port, serverID) || port.DeviceOwner == "trunk:subport")
	})
}

// doomPorts orders the ports after their trunks and subports.
func (c *cleanup) doomPorts(ctx context.Context, parents []*item) error {
	for _, port := range parents {
		if err := c.surveyTrunks(ctx, port); err != nil {
			return err
		}
	}
	c.doom(parents...)
	return nil
}

func (c *cleanup) surveyTrunks(ctx context.Context, parent *item) error {
	found, err := c.cloud.list(ctx, trunks, url.Values{"port_id": {parent.ID}}, func(trunk *item) bool {
		return trunk.PortID == parent.ID && c.inProject(trunk)
	})
	for _, trunk := range found {
		trunk.attachedTo = parent.ID
		c.doom(trunk)
		for _, sub := range trunk.SubPorts {
			subport, err := c.cloud.get(ctx, ports, sub.PortID)
			if err != nil {
				return err
			}
			if subport != nil && c.inProject(subport) {
				subport.needsTag = true
				c.doom(subport)
			}
		}
	}
	return err
}

// tagPorts marks the ports that are known only through the server or a trunk.
// Neutron cuts that link when either goes, and the attempt may end right then.
func (c *cleanup) tagPorts(ctx context.Context) error {
	for _, port := range c.doomed {
		if port.needsTag && !c.tagged(port) {
			if err := c.cloud.tagPort(ctx, port, c.tag()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *cleanup) tag() string { return "lastrites-" + string(c.object.UID) }

func (c *cleanup) tagged(port *item) bool { return slices.Contains(port.Tags, c.tag()) }

// namedAfterServer also allows for 2019, when ports had the server's very name.
func (c *cleanup) namedAfterServer(port *item) bool {
	return port.Name == c.instance.name || strings.HasPrefix(port.Name, c.instance.name+"-")
}

// asPlanned allows for the provider's default description, which has no namespace in it.
func (c *cleanup) asPlanned(port *item, planned plannedPort) bool {
	return port.Name == planned.Name && c.namedAfterServer(port) &&
		port.Description == cmp.Or(planned.Description, createdBy(capi.ClusterName(c.object))) &&
		(planned.NetworkID == "" || port.NetworkID == planned.NetworkID)
}

func usedElsewhere(port *item, serverID string) bool {
	return port.DeviceID != "" && port.DeviceID != serverID
}
