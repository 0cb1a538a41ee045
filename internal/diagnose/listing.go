package diagnose

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/kube"
)

const parallelLists = 32

type listKey struct {
	kind      schema.GroupKind
	namespace string
	bodies    bool
	// field is the path that the list is filtered or grouped by.
	field string
}

// listing is the objects of one kind. With an error they are only some of them.
type listing struct {
	kind    kube.Served
	objects []*kube.Object
	err     error
	// preferredErr is why the preferred version could not be listed, even if another could.
	preferredErr error

	byKey       func() map[objectKey][]*kube.Object
	byNamespace func() map[string][]*kube.Object
}

func newListing(kind kube.Served, objects []*kube.Object, preferredErr, err error) *listing {
	return &listing{
		kind: kind, objects: objects, err: err, preferredErr: preferredErr,
		byKey: sync.OnceValue(func() map[objectKey][]*kube.Object { return groupBy(objects, keyOf) }),
		byNamespace: sync.OnceValue(func() map[string][]*kube.Object {
			return groupBy(objects, func(object *kube.Object) string { return object.Namespace })
		}),
	}
}

func groupBy[K comparable](objects []*kube.Object, keyOf func(*kube.Object) K) map[K][]*kube.Object {
	grouped := map[K][]*kube.Object{}
	for _, object := range objects {
		key := keyOf(object)
		grouped[key] = append(grouped[key], object)
	}
	return grouped
}

// list returns a kind's objects in one namespace, or in all if it is empty.
func (s *snapshot) list(kind kube.Served, namespace string, bodies bool) *listing {
	everywhere := listKey{kind: kind.GroupKind(), bodies: bodies}
	if !kind.Namespaced || namespace == "" {
		return s.lists.Value(everywhere, func() *listing { return s.fetchEverywhere(kind, bodies) })
	}
	return s.lists.Value(listKey{kind: kind.GroupKind(), namespace: namespace, bodies: bodies}, func() *listing {
		asked := s.countNarrowed(everywhere)
		if asked <= fewReads && !s.lists.Has(everywhere) {
			return s.fetch(kind, namespace, bodies)
		}
		wide := s.list(kind, "", bodies)
		if apierrors.IsForbidden(wide.err) || kube.ConversionFailed(wide.preferredErr) {
			return s.fetch(kind, namespace, bodies)
		}
		return newListing(kind, wide.byNamespace()[namespace], wide.preferredErr, wide.err)
	})
}

// countNarrowed counts one more request for a part of a list, and returns the sum.
func (s *snapshot) countNarrowed(list listKey) int32 {
	return s.narrowed.Value(list, func() *atomic.Int32 { return new(atomic.Int32) }).Add(1)
}

func (s *snapshot) fetch(kind kube.Served, namespace string, bodies bool) *listing {
	if err, hung := s.hung.Load(kind.Group); hung {
		return newListing(kind, nil, err.(error), err.(error))
	}
	list := s.Client.ListMetadata
	if bodies {
		list = s.listBodies
	}
	objects, preferredErr, err := inAnyVersion(kind, func(kind kube.Kind) ([]*kube.Object, error) {
		return list(s.ctx, kind, kube.Query{Namespace: namespace, PageTimeout: s.Timeout})
	})
	if timedOut(err) {
		all, _ := s.apiServices()
		if all[apiServiceName(kind.Kind)].aggregated() {
			s.hung.Store(kind.Group, err)
		}
	}
	return newListing(kind, objects, preferredErr, err)
}

func (s *snapshot) listBodies(ctx context.Context, kind kube.Kind, query kube.Query) (objects []*kube.Object, err error) {
	err = s.Client.Each(ctx, kind, query, func(object *kube.Object) { objects = append(objects, object) })
	return objects, err
}

// listUsers has the server filter by a field, such as a Pod's Node, until that
// has taken so many requests that one list of them all is the cheaper way.
func (s *snapshot) listUsers(ctx context.Context, kind kube.Served, query kube.Query) ([]*kube.Object, error) {
	if query.Fields == "" {
		list := s.list(kind, query.Namespace, true)
		return list.objects, list.err
	}
	selector, err := fields.ParseSelector(query.Fields)
	if err != nil {
		return nil, err
	}
	wanted := selector.Requirements()[0]
	key := listKey{kind: kind.GroupKind(), field: wanted.Field}
	asked := s.countNarrowed(key)
	if asked <= manyReads {
		query.PageTimeout = s.Timeout
		return s.listBodies(ctx, kind.Kind, query)
	}
	list := s.list(kind, query.Namespace, true)
	key.namespace = query.Namespace
	grouped := s.byField.Value(key, func() map[string][]*kube.Object {
		return groupBy(list.objects, func(object *kube.Object) string {
			var body map[string]any
			_ = object.Decode(&body) // It was parsed as it was listed.
			value, _, _ := unstructured.NestedString(body, strings.Split(wanted.Field, ".")...)
			return value
		})
	})
	return grouped[wanted.Value], list.err
}

// fetchEverywhere salvages, a namespace at a time, a list that fails because
// its objects are stored in several versions and cannot be converted.
func (s *snapshot) fetchEverywhere(kind kube.Served, bodies bool) *listing {
	wide := s.fetch(kind, "", bodies)
	if !kind.Namespaced || !kube.ConversionFailed(wide.err) {
		return wide
	}
	namespaces := s.listKind(kube.Namespaces.GroupKind(), "", false).objects
	parts := batch.Map(parallelLists, namespaces, func(namespace *kube.Object) *listing { return s.fetch(kind, namespace.Name, bodies) })
	var objects []*kube.Object
	for _, part := range parts {
		objects = append(objects, part.objects...)
	}
	return newListing(kind, objects, wide.preferredErr, wide.err)
}

// listKind is list for a kind that may not be served, and then has no objects.
func (s *snapshot) listKind(groupKind schema.GroupKind, namespace string, bodies bool) *listing {
	kind, err := s.kind(groupKind)
	if err == nil {
		return s.list(kind, namespace, bodies)
	}
	if kube.Absent(err) {
		err = nil
	}
	return newListing(kube.Served{Kind: kube.Kind{Group: groupKind.Group, Resource: groupKind.Kind}}, nil, err, err)
}

// inventory is a [kube.Inventory] with the listings that it was made from.
type inventory struct {
	*kube.Inventory
	lists []*listing
}

// inventoryOf lists the metadata of every kind in a namespace, or in the
// cluster. That is also all that an object there can own.
func (s *snapshot) inventoryOf(namespace string) inventory {
	return s.inventories.Value(namespace, func() inventory {
		lists := batch.Map(parallelLists, s.discovery.Stored(namespace), func(kind kube.Served) *listing {
			return s.list(kind, namespace, false)
		})
		all := s.discovery.Inventory(namespace, func(kind kube.Served) ([]*kube.Object, error) {
			remembered := s.list(kind, namespace, false)
			return remembered.objects, remembered.err
		})
		return inventory{all, lists}
	})
}
