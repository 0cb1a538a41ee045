package backend

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/related"
)

// Create stores a manifest, which is anything that encodes as an object.
func Create[T any](ctx context.Context, cluster related.Kubernetes, manifest any) (*Object[T], error) {
	body, err := json.Marshal(manifest)
	if err != nil {
		return nil, err
	}
	wanted, err := Decode[struct{}](body)
	if err != nil {
		return nil, err
	}
	stored, err := cluster.Create(ctx, body)
	if err != nil {
		return nil, fmt.Errorf("create %s: %w", wanted, err)
	}
	return Decode[T](stored)
}

// NamespaceTerminating reports whether [Create] failed because the namespace is
// being deleted.
func NamespaceTerminating(err error) bool {
	return apierrors.HasStatusCause(err, "NamespaceTerminating")
}

// Patch applies a merge patch, and leaves o as it is now stored.
func (o *Object[T]) Patch(ctx context.Context, cluster related.Kubernetes, patch any) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	stored, err := cluster.Patch(ctx, o.Raw, body)
	if err != nil {
		return fmt.Errorf("patch %s: %w", o, err)
	}
	return o.become(stored)
}

// Annotate sets annotations, unless o has them already.
func (o *Object[T]) Annotate(ctx context.Context, cluster related.Kubernetes, annotations map[string]string) error {
	if o.Annotated(annotations) {
		return nil
	}
	return o.Patch(ctx, cluster, map[string]map[string]map[string]string{"metadata": {"annotations": annotations}})
}

// RemoveFinalizer removes one finalizer, and leaves o as it is now stored.
func (o *Object[T]) RemoveFinalizer(ctx context.Context, cluster related.Kubernetes, finalizer string) error {
	stored, err := cluster.RemoveFinalizer(ctx, o.Raw, finalizer)
	if err != nil {
		return fmt.Errorf("remove finalizer %s from %s: %w", finalizer, o, err)
	}
	return o.become(stored)
}

// Delete asks for deletion in the background.
func (o *Object[T]) Delete(ctx context.Context, cluster related.Kubernetes) error {
	if err := cluster.Delete(ctx, o.Raw); err != nil {
		return fmt.Errorf("delete %s: %w", o, err)
	}
	return nil
}

func (o *Object[T]) become(stored json.RawMessage) error {
	current, err := Decode[T](stored)
	if err == nil {
		*o = *current
	}
	return err
}
