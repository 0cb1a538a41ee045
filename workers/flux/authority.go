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
			c.Forbid(why, object)
		default:
			reachable = append(reachable, object)
		}
	}
	name := cmp.Or(c.spec.ServiceAccountName, c.config.DefaultServiceAccount)
	if name == "" || len(reachable) == 0 {
		return nil
	}
	key := related.Key{Kind: "ServiceAccount", Namespace: c.owner.Namespace, Name: name}
	// Bindings outlive their account, so a review alone would pass.
	account, err := backend.Find[struct{}](ctx, c.Cluster, key)
	if err != nil {
		return err
	}
	if account == nil {
		c.Forbid(fmt.Sprintf("Flux acts as ServiceAccount %s/%s, which does not exist; restore it", key.Namespace, name), reachable...)
		return nil
	}
	return c.ActAs(ctx, "Flux", key, verb, reachable)
}

// keep names only what is within reach, so that a forged list cannot ask what another namespace has.
func (c *cleanup) keep(object *prune.Object, why string) {
	if c.config.objection(c.owner.Namespace, object.Namespace) == "" {
		c.Keep(object, why)
	}
}
