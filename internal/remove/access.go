package remove

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/rbachint"
)

// accessLife is how long a right is taken to last.
const accessLife = time.Minute

// MayRelease fails with [ErrRejected] if we lack the right to remove the
// finalizer, so that no cleanup starts that could not be finished.
func (r *Remover) MayRelease(ctx context.Context, c *Case) error {
	kind := c.Object.Kind
	access := kube.Access{Verb: "patch", Group: kind.Group, Resource: kind.Resource, Namespace: c.Object.Namespace}
	if kind.Is(kube.Namespaces) {
		// A request for a Namespace counts as one inside it.
		access.Namespace = c.Object.Name
	}
	if slices.Contains(c.Object.SpecFinalizers(), c.Finalizer) {
		access.Verb, access.Subresource = "update", "finalize"
	}
	if allowed, err := r.allowed(ctx, access); allowed || err != nil {
		return err
	}
	// A role can name single objects.
	access.Name = c.Object.Name
	if allowed, err := r.allowed(ctx, access); allowed || err != nil {
		return err
	}
	refusal := fmt.Errorf("%w: we may not %s %s, so its cleanup was not started", ErrRejected, access.Verb, c.Object)
	if r.Consent != nil {
		return refusal
	}
	return fmt.Errorf("%w; in the Helm chart's values, %s", refusal, rbachint.ToRelease(kind))
}

func (r *Remover) allowed(ctx context.Context, access kube.Access) (bool, error) {
	if _, known := r.granted.Get(access); known {
		return true, nil
	}
	allowed, err := r.reviews.Do(ctx, access)
	if allowed {
		r.granted.Set(access, true, accessLife)
	}
	return allowed, err
}
