package backend

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// Get reads one object. See [Absent] for its errors.
func Get[T any](ctx context.Context, cluster related.Kubernetes, key related.Key) (*Object[T], error) {
	raw, err := cluster.Get(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("read %s %s: %w", key.Kind, path.Join(key.Namespace, key.Name), err)
	}
	return Decode[T](raw)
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
		if objects[i], err = Decode[T](raw); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// Absent reports whether err is the API server's word that there is no such
// object, or no such kind.
func Absent(err error) bool {
	return errors.Is(err, related.ErrNotFound) || errors.Is(err, related.ErrNoSuchKind)
}
