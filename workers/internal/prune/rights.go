package prune

import (
	"context"
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/related"
)

// ActAs forbids the objects on which the account that a controller impersonates may not use a verb.
func (c *Cleanup) ActAs(ctx context.Context, controller string, account related.Key, verb string, objects []*Object) error {
	name := "ServiceAccount " + account.Namespace + "/" + account.Name
	objects = slices.DeleteFunc(slices.Clone(objects), terminating)
	allowed, err := Each(ctx, objects, func(ctx context.Context, object *Object) (bool, error) {
		return c.Cluster.AllowedTo(ctx, account, verb, object.Raw)
	})
	if err != nil {
		return fmt.Errorf("ask what %s may %s: %w", name, verb, err)
	}
	for i, object := range objects {
		if !allowed[i] {
			c.Forbid(fmt.Sprintf("%s, which %s impersonates, may not %s it", name, controller, verb), object)
		}
	}
	return nil
}

// checkRights is for those of lastrites itself.
func (c *Cleanup) checkRights(ctx context.Context, objects []*Object) error {
	_, err := Each(ctx, objects, func(ctx context.Context, object *Object) (struct{}, error) {
		return struct{}{}, c.Cluster.CheckRight(ctx, "delete", object.Raw)
	})
	return err
}
