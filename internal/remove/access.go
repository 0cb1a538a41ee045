package remove

import (
	"context"
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

// MayRelease refuses if we lack the right to remove the finalizer, so that no
// cleanup starts that could not be finished.
func (k *Checker) MayRelease(ctx context.Context, c *Case) error {
	kind := c.Object.Kind
	access := kube.Access{Verb: "patch", Group: kind.Group, Resource: kind.Resource, Namespace: c.Object.Namespace}
	if kind.Is(kube.Namespaces) {
		// A request for a Namespace counts as one inside it.
		access.Namespace = c.Object.Name
	}
	if slices.Contains(c.Object.SpecFinalizers(), c.Finalizer) {
		access.Verb = "update"
		access.Subresource = "finalize"
	}
	if allowed, err := k.reads.allowed(ctx, access); allowed || err != nil {
		return err
	}
	// A role can name single objects.
	access.Name = c.Object.Name
	if allowed, err := k.reads.allowed(ctx, access); allowed || err != nil {
		return err
	}
	return workers.Terminal(deadletter.UpdateRejected,
		fmt.Errorf("%w: we may not %s %s, so its cleanup was not started", ErrRejected, access.Verb, c.Object))
}
