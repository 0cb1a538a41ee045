package prune

import (
	"path"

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

func keyOf(object *Object) related.Key {
	kind := object.GroupVersionKind()
	return related.Key{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespace: object.Namespace, Name: object.Name}
}
