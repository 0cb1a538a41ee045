package openstack

import (
	"context"
	"path"
	"slices"

	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

func (s *session) place() string { return path.Join(s.project, s.region) }

// requireRightProject decides what a 404 means. OpenStack gives the same one
// for a deleted resource and for another project's.
func (c *cleanup) requireRightProject(ctx context.Context) error {
	remembered := c.object.Annotations[projectAnnotation]
	switch {
	case c.rightProject || remembered == c.cloud.place():
		return nil
	case remembered != "":
		return backend.Refuse("the annotation %s of %s says %.80q, but %s logs in to %s; correct one and replay",
			projectAnnotation, c.object, remembered, c.cloud.source, c.cloud.place())
	case len(c.unseen) == 0:
		return nil
	}
	for _, witness := range []func(context.Context) (bool, error){c.novaRemembersServer, c.projectOwnsNetwork} {
		var err error
		if c.rightProject, err = witness(ctx); c.rightProject || err != nil {
			return err
		}
	}
	return backend.Refuse("%s does not know %s, and nothing shows that it is the project of %s: that may mean gone, or the wrong credentials; "+
		"correct %s or, if the project is right, annotate the object with %s=%s, then replay",
		c.cloud, capi.Some(c.unseen), c.object, c.cloud.source, projectAnnotation, c.cloud.place())
}

// novaRemembersServer asks for deleted servers, which Nova lists to their own
// project until its operator archives them.
func (c *cleanup) novaRemembersServer(ctx context.Context) (bool, error) {
	if c.knownServer == "" {
		return false, nil
	}
	filter := nameFilter(servers, c.instance.name)
	filter.Set("changes-since", "1970-01-01T00:00:00Z")
	deleted, err := c.cloud.list(ctx, servers, filter, c.inProject)
	return containsRef(deleted, c.knownServer), err
}

// projectOwnsNetwork looks at the networks that the object was on. Seeing one
// is not enough, since networks are shared.
func (c *cleanup) projectOwnsNetwork(ctx context.Context) (bool, error) {
	var ids []string
	for _, port := range c.instance.plannedPorts {
		ids = append(ids, port.NetworkID)
	}
	if c.cluster != nil && c.cluster.Fields.Spec.IdentityRef == c.identity {
		ids = append(ids, c.cluster.Fields.Status.Network.ID)
	}
	for _, id := range slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == "" }) {
		network, err := c.cloud.get(ctx, networks, id)
		if err != nil || network != nil && c.inProject(network) {
			return err == nil, err
		}
	}
	return false, nil
}
