package prune

import (
	"context"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// Object is a live object, of which a cleanup reads the metadata.
type Object = backend.Object[struct{}]

// ResourceOf names a live object by its UID, so that a record of it never covers a successor.
// resolve reads this form to find the members that a cleanup waits for.
func ResourceOf(object *Object) workers.Resource {
	kind := object.GroupVersionKind().GroupKind()
	return workers.Resource{Type: kind.String(), ID: string(object.UID), Name: path.Join(object.Namespace, object.Name)}
}

// Unread names an object that may exist and was not read. Having no UID, a retry deletes it only if [Cleanup.Retry] finds it
// to be the owner's by that name. Location is empty for this cluster.
func Unread(key related.Key, location string) workers.Resource {
	kind := schema.GroupKind{Group: key.Group, Kind: key.Kind}
	return workers.Resource{Type: kind.String(), ID: path.Join(key.Namespace, key.Name), Location: location}
}

// KeyOf names an object in whatever version.
func KeyOf(object *Object) related.Key {
	return related.Key{Group: object.GroupVersionKind().Group, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
}

// Reread gives objects whole and as they are now, less those that have gone.
func Reread(ctx context.Context, cluster related.Kubernetes, objects []*Object) ([]*Object, error) {
	live, err := Each(ctx, objects, func(ctx context.Context, object *Object) (*Object, error) {
		key := KeyOf(object)
		key.Version = object.GroupVersionKind().Version
		return backend.Find[struct{}](ctx, cluster, key)
	})
	return slices.DeleteFunc(live, func(object *Object) bool { return object == nil }), err
}

func terminating(object *Object) bool { return object.DeletionTimestamp != nil }
