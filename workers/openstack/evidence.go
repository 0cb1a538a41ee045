package openstack

import (
	"context"
	"fmt"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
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
	if current.UID != c.object.UID && !capi.Owns(current, c.object) {
		return nil
	}
	return current.Annotate(ctx, c.kubernetes, annotations)
}
