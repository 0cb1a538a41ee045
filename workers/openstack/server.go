package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/lastrites/lastrites/workers/internal/backend"
)

// maxDevices bounds the requests that one object can cause. Nova attaches far fewer.
const maxDevices = 256

// instance is what an object says of a server and its devices.
type instance struct {
	name     string
	serverID string
	portIDs  []byID
	// plannedPorts are in order of creation, so the first are those of portIDs.
	plannedPorts []plannedPort
	volumes      []plannedVolume
}

type plannedVolume struct{ name, description string }

func (c *cleanup) prepareServer(context.Context) error {
	f, name := &c.object.Fields, c.object.Name
	c.identity = f.Spec.IdentityRef
	in := instance{
		name:         name,
		serverID:     cmp.Or(f.Status.InstanceID, f.providerID()),
		portIDs:      f.Status.Resources.Ports,
		plannedPorts: f.Status.Resolved.Ports,
	}
	if len(in.plannedPorts) == 0 {
		in.plannedPorts = portsFromSpec(c.object)
	}
	if f.Spec.RootVolume != nil {
		in.volumes = append(in.volumes, plannedVolume{name + "-root", "Root volume for " + name})
	}
	for _, device := range f.Spec.AdditionalBlockDevices {
		if device.Storage.Type != "Local" {
			in.volumes = append(in.volumes, plannedVolume{name + "-" + device.Name, "Additional block device for " + name})
		}
	}
	if err := c.recordInstance(in); err != nil {
		return err
	}
	if id := f.providerID(); id != "" && !strings.EqualFold(id, in.serverID) {
		c.record(servers, id, name)
		return backend.Refuse("status.instanceID and spec.providerID of %s name different servers; correct one and replay", c.object)
	}
	return nil
}

// portsFromSpec works out the ports of an object whose status is lost, as it
// is after a move or a restore.
func portsFromSpec(o *object) []plannedPort {
	var planned []plannedPort
	for i, port := range o.Fields.Spec.Ports {
		planned = append(planned, plannedPort{
			Name: o.Name + "-" + cmp.Or(port.NameSuffix, strconv.Itoa(i)), Description: port.Description, NetworkID: port.Network.ID,
		})
	}
	if len(planned) == 0 {
		return []plannedPort{{Name: o.Name + "-0"}}
	}
	return planned
}

func (c *cleanup) prepareLegacyMachine(context.Context) error {
	spec := c.object.Fields.Spec.ProviderSpec.Value
	if spec.Kind != "OpenstackProviderSpec" {
		return backend.Refuse("%s is not an OpenStack machine: its providerSpec is of kind %q", c.object, spec.Kind)
	}
	c.identity = identity{Name: spec.CloudsSecret.Name, CloudName: spec.CloudName, namespace: spec.CloudsSecret.Namespace}
	return c.recordInstance(instance{name: c.object.Name, serverID: c.object.Annotations[legacyIDAnnotation]})
}

func (c *cleanup) recordInstance(in instance) error {
	c.instance = in
	c.record(servers, in.serverID, in.name)
	if max(len(in.portIDs), len(in.plannedPorts), len(in.volumes)) > maxDevices {
		return backend.Refuse("%s lists over %d ports or volumes", c.object, maxDevices)
	}
	for _, port := range in.portIDs {
		c.record(ports, port.ID, "")
	}
	return nil
}

// surveyServer orders the server, its volumes, its trunks and its ports.
func (c *cleanup) surveyServer(ctx context.Context) error {
	in := c.instance
	server, err := c.identify(ctx, servers, in.serverID, in.name, c.hasOurPort)
	if err != nil {
		return err
	}
	c.doom(server)

	serverID := strings.ToLower(in.serverID)
	switch {
	case server != nil:
		serverID = server.ref()
	case serverID == "":
		c.note("no server was recorded, and none of its own is named %q", in.name)
	}
	c.knownServer = cmp.Or(serverID, c.knownServer, c.object.Annotations[serverAnnotation])

	if server != nil && server.Status == "SOFT_DELETED" {
		c.note("Nova keeps %s and its volumes soft-deleted until it reclaims them", server)
	} else if err := c.surveyVolumes(ctx); err != nil {
		return err
	}
	return c.surveyPorts(ctx, serverID)
}

// hasOurPort proves a server that the provider created and failed to record.
func (c *cleanup) hasOurPort(ctx context.Context, server *item) (bool, error) {
	attached, err := c.cloud.list(ctx, ports, url.Values{"device_id": {server.ID}}, func(port *item) bool {
		recorded := slices.ContainsFunc(c.instance.portIDs, func(p byID) bool { return strings.EqualFold(p.ID, port.ID) })
		planned := slices.ContainsFunc(c.instance.plannedPorts, func(p plannedPort) bool { return c.asPlanned(port, p) })
		return port.DeviceID == server.ID && (recorded || planned)
	})
	return len(attached) > 0, err
}

// surveyVolumes finds the volumes that the provider made. Those of a server
// that was never created are ours to delete. Otherwise Nova deletes the
// attached ones, and one that was detached holds someone's data.
func (c *cleanup) surveyVolumes(ctx context.Context) error {
	for _, planned := range c.instance.volumes {
		volume, err := c.search(ctx, volumes, planned.name, func(v *item) bool {
			elsewhere := slices.ContainsFunc(v.Attachments, func(a attachment) bool { return a.ServerID != c.knownServer })
			return v.Description == planned.description && !elsewhere
		})
		switch {
		case err != nil:
			return err
		case volume == nil:
		case len(volume.Attachments) > 0 || volume.Status == "deleting":
			c.doom(volume)
		case c.knownServer != "" && volume.Status != "error_deleting":
			c.kept = append(c.kept, volume)
			c.note("left %s, which was detached from the server", volume)
		case c.claims.namesake != nil:
			// No object records a volume, and its name has no namespace in it.
			return fmt.Errorf("%s could belong to %s or to %s; delete it yourself if it is the former's", volume, c.object, c.claims.namesake)
		default:
			c.doom(volume)
		}
	}
	return nil
}
