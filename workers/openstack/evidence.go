package openstack

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// What an attempt saw, for a later one that finds nothing. Forging either
// deletes nothing.
const (
	// projectAnnotation holds the project, and the region, of the resources.
	projectAnnotation = "lastrites.dev/openstack-project"
	// serverAnnotation holds the server that the object's volumes were made for.
	serverAnnotation = "lastrites.dev/openstack-server"
)

// keepEvidence writes down what deleting is about to destroy. Nothing may be
// deleted until it has succeeded.
func (c *cleanup) keepEvidence(ctx context.Context) error {
	evidence := map[string]string{}
	if len(c.doomed) > 0 {
		evidence[projectAnnotation] = c.cloud.place()
	}
	if len(c.instance.volumes) > 0 && c.knownServer != "" {
		evidence[serverAnnotation] = c.knownServer
	}
	if c.object.Annotated(evidence) {
		return nil
	}
	kinds := []string{c.object.Kind}
	if c.object.Kind == serverKind {
		// Its machine will look for the same resources.
		kinds = []string{machineKind, serverKind}
	}
	for _, kind := range kinds {
		if err := c.annotate(ctx, kind, evidence); err != nil {
			return fmt.Errorf("nothing is deleted until what was found is on record: %w", err)
		}
	}
	return nil
}

// annotate marks the object, or its owner of the same name and the given kind.
func (c *cleanup) annotate(ctx context.Context, kind string, annotations map[string]string) error {
	key := related.Key{Group: c.object.GroupVersionKind().Group, Kind: kind, Namespace: c.object.Namespace, Name: c.object.Name}
	current, err := backend.Find[struct{}](ctx, c.kubernetes, key)
	if current == nil {
		return err
	}
	if current.UID != c.object.UID && !backend.Owns(current, c.object) {
		return nil
	}
	return current.Annotate(ctx, c.kubernetes, annotations)
}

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
		c.rightProject, err = witness(ctx)
		if c.rightProject || err != nil {
			return err
		}
	}
	return backend.Refuse("%s does not know %s, and nothing shows that it is the project of %s: "+
		"that may mean gone, or the wrong credentials; "+
		"correct %s or, if the project is right, annotate the object with %s=%s, then replay",
		c.cloud, backend.Some(c.unseen), c.object, c.cloud.source, projectAnnotation, c.cloud.place())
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
		if err != nil || (network != nil && c.inProject(network)) {
			return err == nil, err
		}
	}
	return false, nil
}
