package backend

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	kjson "sigs.k8s.io/json"

	"github.com/lastrites/lastrites/internal/related"
)

// Object is a Kubernetes object of which a handler reads the fields in T.
type Object[T any] struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	// Fields is decoded from the top of the object, so T holds spec and status.
	Fields T
	// Raw is what the changes of [related.Kubernetes] take.
	Raw json.RawMessage
}

// String gives the kind, the namespace if there is one, and the name.
func (o *Object[T]) String() string { return o.Kind + " " + path.Join(o.Namespace, o.Name) }

// Annotated reports whether o has all these annotations, with these values.
func (o *Object[T]) Annotated(annotations map[string]string) bool {
	for name, value := range annotations {
		if o.Annotations[name] != value {
			return false
		}
	}
	return true
}

// Owns reports whether child names owner in an owner reference. Only who can
// write the child can make that so, unlike a reference in the owner's spec.
func Owns(owner, child metav1.Object) bool {
	return slices.ContainsFunc(child.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
}

// Status is a status of which only the conditions are read.
type Status struct {
	Conditions []metav1.Condition `json:"conditions"`
}

// Condition is empty if there is none of that type.
func (s Status) Condition(name string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(s.Conditions, name), metav1.Condition{})
}

// Is reports whether a condition is true.
func (s Status) Is(name string) bool { return meta.IsStatusConditionTrue(s.Conditions, name) }

// Decode reads an object as the API server does, case-sensitively: where a kind
// has no schema, a field named "Metadata" must not stand in for the real one.
// A field of the wrong type is a terminal error.
func Decode[T any](raw json.RawMessage) (*Object[T], error) {
	var head metav1.PartialObjectMetadata
	if err := kjson.UnmarshalCaseSensitivePreserveInts(raw, &head); err != nil {
		return nil, Refuse("read an object's metadata: %w", err)
	}
	object := &Object[T]{TypeMeta: head.TypeMeta, ObjectMeta: head.ObjectMeta, Raw: raw}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(raw, &object.Fields); err != nil {
		return nil, Refuse("%s has a field of an unexpected type: %w", object, err)
	}
	return object, nil
}

// Get reads one object. Its errors tell a missing object from a missing kind.
func Get[T any](ctx context.Context, cluster related.Kubernetes, key related.Key) (*Object[T], error) {
	raw, err := cluster.Get(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("read %s %s: %w", key.Kind, path.Join(key.Namespace, key.Name), err)
	}
	return Decode[T](raw)
}

// Find is [Get], but nil where the cluster has no such object, or no such kind.
func Find[T any](ctx context.Context, cluster related.Kubernetes, key related.Key) (*Object[T], error) {
	object, err := Get[T](ctx, cluster, key)
	if errors.Is(err, related.ErrNotFound) || errors.Is(err, related.ErrNoSuchKind) {
		return nil, nil
	}
	return object, err
}

// List reads the objects that match a label selector. A kind that the cluster
// does not define has none. One object that does not decode fails the list, so
// T should be lenient where other tenants' objects are listed.
func List[T any](ctx context.Context, cluster related.Kubernetes, key related.Key, selector string) ([]*Object[T], error) {
	items, err := cluster.List(ctx, key, selector)
	if errors.Is(err, related.ErrNoSuchKind) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("list %s objects: %w", key.Kind, err)
	}
	objects := make([]*Object[T], len(items))
	for i, raw := range items {
		objects[i], err = Decode[T](raw)
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
}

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
