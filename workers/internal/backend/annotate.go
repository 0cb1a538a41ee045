package backend

import (
	"context"

	"github.com/lastrites/lastrites/internal/related"
)

// Annotated reports whether o has all these annotations, with these values.
func (o *Object[T]) Annotated(annotations map[string]string) bool {
	for name, value := range annotations {
		if o.Annotations[name] != value {
			return false
		}
	}
	return true
}

// Annotate sets annotations, unless o has them already.
func (o *Object[T]) Annotate(ctx context.Context, cluster related.Kubernetes, annotations map[string]string) error {
	if o.Annotated(annotations) {
		return nil
	}
	return o.Patch(ctx, cluster, map[string]map[string]map[string]string{"metadata": {"annotations": annotations}})
}
