package openstack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// claims is what the other objects, in every namespace, say is theirs. Where
// tenants share a project, it is all that tells their resources apart.
type claims struct {
	byRef map[string][]*object
	// namesake is another machine or server with the object's name, or nil.
	namesake *object
	// relatives are the object's own machine, server or bastion, and its
	// successor of the same name.
	relatives []*object
}

func (c *cleanup) loadClaims(ctx context.Context) error {
	if c.claims != nil {
		return nil
	}
	found := &claims{byRef: map[string][]*object{}}
	for _, key := range []related.Key{
		providerKey(serverKind, "", ""), providerKey(machineKind, "", ""), providerKey(clusterKind, "", ""),
		{Group: legacyGroup, Kind: legacyKind},
	} {
		listed, err := backend.List[struct{}](ctx, c.kubernetes, key, "")
		if err != nil {
			return fmt.Errorf("check that no other object claims the resources of %s: %w", c.object, err)
		}
		for _, head := range listed {
			other := &object{TypeMeta: head.TypeMeta, ObjectMeta: head.ObjectMeta}
			// One tenant's malformed object must not stop everyone's cleanup.
			_ = kjson.UnmarshalCaseSensitivePreserveInts(head.Raw, &other.Fields)
			found.add(c.object, other)
		}
	}
	c.claims = found
	return nil
}

func (cl *claims) add(self, other *object) {
	if other.UID == self.UID {
		return
	}
	if areRelated(self, other) {
		cl.relatives = append(cl.relatives, other)
		return
	}
	if other.String() == self.String() {
		cl.relatives = append(cl.relatives, other)
	}
	if other.Name == self.Name && other.Kind != clusterKind {
		cl.namesake = other
	}
	for _, ref := range mentions(other) {
		cl.byRef[ref] = append(cl.byRef[ref], other)
	}
}

// areRelated reports whether two objects describe the same server by design: an
// OpenStackServer, and the machine or the cluster that it was made for.
func areRelated(a, b *object) bool {
	if b.Kind == serverKind {
		a, b = b, a
	}
	ofMachine := b.Kind == machineKind && a.Name == b.Name
	ofCluster := b.Kind == clusterKind && a.Name == bastionName(b) && backend.Owns(b, a)
	return a.Kind == serverKind && a.Namespace == b.Namespace && (ofMachine || ofCluster)
}

// mentions lists the IDs and addresses that an object owns or relies on.
func mentions(o *object) []string {
	f := &o.Fields
	return append(observed(o), asRefs(f.providerID(), o.Annotations[legacyIDAnnotation], f.Spec.ControlPlaneEndpoint.Host)...)
}

// observed lists those in its status, which the provider writes.
func observed(o *object) []string {
	f, status := &o.Fields, o.Fields.Status
	ids := []string{
		status.InstanceID, status.Network.ID, status.Router.ID, f.loadBalancer().ID, f.loadBalancer().IP,
		status.ControlPlaneSecurityGroup.ID, status.WorkerSecurityGroup.ID, status.BastionSecurityGroup.ID,
		status.Bastion.ID, status.Bastion.FloatingIP,
	}
	for _, port := range slices.Concat(status.Resources.Ports, status.Bastion.Resources.Ports) {
		ids = append(ids, port.ID)
	}
	return asRefs(ids...)
}

func asRefs(ids ...string) []string {
	var refs []string
	for _, id := range ids {
		if id != "" {
			refs = append(refs, strings.ToLower(id))
		}
	}
	return refs
}

// madeFor reports whether the provider made a resource for an object: it
// recorded it there, and named it after that object.
func madeFor(o *object, i *item) bool {
	if !slices.Contains(observed(o), i.ref()) {
		return false
	}
	switch {
	case i.kind == floatingIPs:
		return i.Description == createdBy(resourceName(o))
	case i.kind == servers && o.Kind != clusterKind:
		return i.Name == o.Name
	case o.Kind != clusterKind:
		return strings.HasPrefix(i.Name, o.Name+"-")
	}
	return strings.HasPrefix(i.Name, bastionName(o)) || strings.Contains(i.Name, resourceName(o))
}

// withoutOthers drops what the provider made for another object. Any other
// claim hides nothing: it is a rival one, for refuseClaimed to report.
func (c *cleanup) withoutOthers(ctx context.Context, items []*item) ([]*item, error) {
	if len(items) == 0 {
		return nil, nil
	}
	if err := c.loadClaims(ctx); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(items, func(i *item) bool {
		return slices.ContainsFunc(c.claims.byRef[i.ref()], func(other *object) bool { return madeFor(other, i) })
	}), nil
}

// refuseClaimed stops a cleanup that would delete what another object records.
// There is no telling which of the two is the copy, or the liar.
func (c *cleanup) refuseClaimed(ctx context.Context) error {
	if len(c.doomed) == 0 {
		return nil
	}
	if err := c.loadClaims(ctx); err != nil {
		return err
	}
	// A server and its ports are named without the namespace.
	namesake := c.claims.namesake
	contested := namesake != nil && namesake.Namespace != c.object.Namespace && len(mentions(namesake)) == 0 && len(mentions(c.object)) == 0
	for _, i := range c.doomed {
		if rivals := c.claims.byRef[i.ref()]; rivals != nil {
			return claimedBy(rivals[0], i)
		}
		if contested {
			return backend.Refuse("%s could belong to %s or to %s, and neither has recorded an ID; delete it yourself if it is the former's",
				i, c.object, namesake)
		}
	}
	return nil
}

// refuseForeign is refuseClaimed for what a machine's own cluster records.
func (c *cleanup) refuseForeign(ctx context.Context, i *item) error {
	if err := c.loadClaims(ctx); err != nil {
		return err
	}
	for _, rival := range c.claims.byRef[i.ref()] {
		if rival.UID != c.cluster.UID {
			return claimedBy(rival, i)
		}
	}
	return nil
}

func claimedBy(rival *object, i *item) error {
	return backend.Refuse("%s also claims %s, so nothing was deleted; decide which object it belongs to", rival, i)
}
