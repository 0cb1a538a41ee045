package flux

import (
	"cmp"
	"context"
	"fmt"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/prune"
)

// authorize forbids what the owner may not do: marks can be set by anyone who may patch, so they are no authority.
// The object must be within the config's reach and, where Flux would impersonate, the rights of that account.
func (c *cleanup) authorize(ctx context.Context, verb string, objects []*prune.Object) error {
	var reachable []*prune.Object
	for _, object := range objects {
		why := c.config.objection(c.owner.Namespace, object.Namespace)
		switch {
		case object.DeletionTimestamp != nil:
		case why != "":
			c.Forbid(object, why)
		default:
			reachable = append(reachable, object)
		}
	}
	name := cmp.Or(c.spec.ServiceAccountName, c.config.DefaultServiceAccount)
	if name == "" || len(reachable) == 0 {
		return nil
	}
	return c.review(ctx, related.Key{Kind: "ServiceAccount", Namespace: c.owner.Namespace, Name: name}, verb, reachable)
}

func (c *cleanup) review(ctx context.Context, key related.Key, verb string, objects []*prune.Object) error {
	// Bindings outlive their account, so a review alone would pass.
	account, err := backend.Find[struct{}](ctx, c.Cluster, key)
	if err != nil {
		return err
	}
	if account == nil {
		c.forbidAll(objects, fmt.Sprintf("Flux acts as ServiceAccount %s/%s, which does not exist; restore it", key.Namespace, key.Name))
		return nil
	}
	allowed, err := each(ctx, objects, func(ctx context.Context, object *prune.Object) (bool, error) {
		return c.Cluster.AllowedTo(ctx, key, verb, object.Raw)
	})
	if err != nil {
		return fmt.Errorf("ask what %s may %s: %w", account, verb, err)
	}
	for i, object := range objects {
		if !allowed[i] {
			c.Forbid(object, fmt.Sprintf("Flux acts as %s, which may not %s it", account, verb))
		}
	}
	return nil
}

func (c *cleanup) forbidAll(objects []*prune.Object, why string) {
	for _, object := range objects {
		c.Forbid(object, why)
	}
}
