package argocd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/prune"
)

const listingTimeout = 5 * time.Minute

// listing is the metadata of a cluster's objects that have no owner. It is shared: change none.
type listing struct {
	objects []*prune.Object
	gaps    []related.Gap
}

// listings lets the attempts on one cluster that run together share a listing, which began after each asked for it.
type listings = batch.Batcher[string, related.Kubernetes, listing]

func newListings() *listings {
	return batch.New(batch.Pace{}, func(_ string, callers []related.Kubernetes) (listing, error) {
		ctx, cancel := context.WithTimeout(context.Background(), listingTimeout)
		defer cancel()
		return list(ctx, callers[0])
	})
}

func list(ctx context.Context, cluster related.Kubernetes) (found listing, err error) {
	bodies, err := cluster.Search(ctx, "")
	if incomplete, ok := errors.AsType[*related.IncompleteError](err); ok {
		found.gaps = incomplete.Gaps
	} else if err != nil {
		return found, fmt.Errorf("list the cluster's objects: %w", err)
	}
	for _, body := range bodies {
		object, err := backend.Decode[struct{}](body)
		if err != nil {
			return found, err
		}
		if !hasOwner(object) {
			found.objects = append(found.objects, object)
		}
	}
	return found, nil
}
