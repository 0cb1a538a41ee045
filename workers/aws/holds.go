package aws

import (
	"context"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// checkHolds is for the other objects that a deletion in AWS reaches.
func checkHolds[T any](ctx context.Context, cluster related.Kubernetes, objects []*backend.Object[T]) error {
	for _, object := range objects {
		if err := cluster.CheckHold(ctx, object.Raw); err != nil {
			return err
		}
	}
	return nil
}
