package kube

import (
	"context"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/batch"
)

const (
	// fewObjects of a kind are read by name. For more, a list takes fewer requests.
	fewObjects = 8
	// fewNamespaces are listed one by one. For more, listing the whole cluster takes fewer requests.
	fewNamespaces = 2
	getsAtOnce    = 32
)

// Reading is an object as it is now, or why it is not known. Err satisfies
// [Absent] if the object has gone, even if another has taken its name.
type Reading struct {
	Object *Object
	Err    error
}

// Reread reads objects afresh with their bodies, and answers in their order.
func (c *Client) Reread(ctx context.Context, objects []*Object) []Reading {
	return c.reread(ctx, objects, func(kind Kind, query Query, visit func(*Object)) error {
		if kind.Is(Secrets) {
			return fmt.Errorf("listing %s would read the data of others", kind)
		}
		return c.Each(ctx, kind, query, visit)
	})
}

// RereadMetadata is [Client.Reread] where the bodies may be left out.
func (c *Client) RereadMetadata(ctx context.Context, objects []*Object) []Reading {
	return c.reread(ctx, objects, func(kind Kind, query Query, visit func(*Object)) error {
		listed, err := c.ListMetadata(ctx, kind, query)
		for _, object := range listed {
			visit(object)
		}
		return err
	})
}

type lister func(Kind, Query, func(*Object)) error

func (c *Client) reread(ctx context.Context, objects []*Object, list lister) []Reading {
	listed := map[types.UID]Reading{}
	for kind, ofKind := range groupBy(objects, func(object *Object) Kind { return object.Kind }) {
		if Widespread(ofKind) {
			readByList(list, kind, "", ofKind, listed)
		}
		for namespace, neighbours := range groupBy(ofKind, (*Object).GetNamespace) {
			if _, known := listed[neighbours[0].UID]; !known {
				readByList(list, kind, namespace, neighbours, listed)
			}
		}
	}
	return batch.Map(getsAtOnce, objects, func(object *Object) Reading {
		if reading, known := listed[object.UID]; known {
			return reading
		}
		current, err := c.Get(ctx, object.Kind, object.Namespace, object.Name)
		if err == nil && current.UID != object.UID {
			return gone(object)
		}
		return Reading{current, err}
	})
}

// readByList adds all of the objects or, if they are few or the list fails, none.
func readByList(list lister, kind Kind, namespace string, objects []*Object, into map[types.UID]Reading) {
	readings := map[types.UID]Reading{}
	for _, object := range objects {
		readings[object.UID] = gone(object)
	}
	// An aggregated API may give no UIDs, which leaves one entry.
	if len(readings) <= fewObjects {
		return
	}
	err := list(kind, Query{Namespace: namespace}, func(object *Object) {
		if _, wanted := readings[object.UID]; wanted {
			readings[object.UID] = Reading{Object: object}
		}
	})
	if err == nil {
		maps.Copy(into, readings)
	}
}

func gone(object *Object) Reading { return Reading{Err: fmt.Errorf("%s %w", object, ErrNotFound)} }

// Widespread reports whether objects are in so many namespaces that one list of the whole cluster is the cheaper way to them.
func Widespread(objects []*Object) bool {
	return len(groupBy(objects, (*Object).GetNamespace)) > fewNamespaces
}

func groupBy[K comparable](objects []*Object, keyOf func(*Object) K) map[K][]*Object {
	grouped := map[K][]*Object{}
	for _, object := range objects {
		key := keyOf(object)
		grouped[key] = append(grouped[key], object)
	}
	return grouped
}
