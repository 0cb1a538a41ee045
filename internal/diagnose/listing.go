package diagnose

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
)

const parallelLists = 32

type listKey struct {
	kind      schema.GroupKind
	namespace string
	bodies    bool
	// slot stands in for a namespace, to count how many have been listed.
	slot int
}

// listing is the objects of one kind. With an error they are only some of them.
type listing struct {
	kind    kube.Served
	objects []*kube.Object
	err     error
	// preferredErr is why the preferred version could not be listed, even if another could.
	preferredErr error

	named       func() map[types.NamespacedName]*kube.Object
	byNamespace func() map[string][]*kube.Object
}

func newListing(kind kube.Served, objects []*kube.Object, preferredErr, err error) *listing {
	return &listing{
		kind: kind, objects: objects, err: err, preferredErr: preferredErr,
		named: sync.OnceValue(func() map[types.NamespacedName]*kube.Object {
			named := make(map[types.NamespacedName]*kube.Object, len(objects))
			for _, object := range objects {
				named[types.NamespacedName{Namespace: object.Namespace, Name: object.Name}] = object
			}
			return named
		}),
		byNamespace: sync.OnceValue(func() map[string][]*kube.Object {
			grouped := map[string][]*kube.Object{}
			for _, object := range objects {
				grouped[object.Namespace] = append(grouped[object.Namespace], object)
			}
			return grouped
		}),
	}
}

// list returns a kind's objects in one namespace, or in all if it is empty.
func (s *snapshot) list(ctx context.Context, kind kube.Served, namespace string, bodies bool) *listing {
	if !kind.Namespaced {
		namespace = ""
	}
	return s.lists.get(listKey{kind: kind.GroupKind(), namespace: namespace, bodies: bodies}, func() *listing {
		if namespace == "" {
			return s.fetchEverywhere(ctx, kind, bodies)
		}
		if s.listsWide(kind, bodies) {
			if wide := s.list(ctx, kind, "", bodies); !apierrors.IsForbidden(wide.err) && !conversionFailed(wide.preferredErr) {
				return newListing(kind, wide.byNamespace()[namespace], wide.preferredErr, wide.err)
			}
		}
		return s.fetch(ctx, kind, namespace, bodies)
	})
}

// listsWide counts one more namespace of a kind, and reports whether a list of
// them all is now the cheaper way.
func (s *snapshot) listsWide(kind kube.Served, bodies bool) bool {
	key := listKey{kind: kind.GroupKind(), bodies: bodies}
	if s.lists.has(key) {
		return true
	}
	for key.slot = 1; key.slot <= fewReads; key.slot++ {
		if !s.lists.has(key) {
			s.lists.get(key, func() *listing { return nil })
			return false
		}
	}
	return true
}

func (s *snapshot) fetch(ctx context.Context, kind kube.Served, namespace string, bodies bool) *listing {
	if err, hung := s.hung.Load(kind.Group); hung {
		return newListing(kind, nil, err.(error), err.(error))
	}
	list := s.Client.ListMetadata
	if bodies {
		list = s.Client.List
	}
	objects, preferredErr, err := inAnyVersion(kind, func(kind kube.Kind) ([]*kube.Object, error) {
		return list(ctx, kind, kube.Query{Namespace: namespace, PageTimeout: s.Timeout})
	})
	if timedOut(err) && s.aggregated(ctx, kind.Kind) {
		s.hung.Store(kind.Group, err)
	}
	return newListing(kind, objects, preferredErr, err)
}

// fetchEverywhere salvages, a namespace at a time, a list that fails because
// its objects are stored in several versions and cannot be converted.
func (s *snapshot) fetchEverywhere(ctx context.Context, kind kube.Served, bodies bool) *listing {
	wide := s.fetch(ctx, kind, "", bodies)
	if !kind.Namespaced || !conversionFailed(wide.err) {
		return wide
	}
	namespaces := s.listKind(ctx, kube.Namespaces.GroupKind(), "", false).objects
	var objects []*kube.Object
	for _, part := range inParallel(namespaces, func(namespace *kube.Object) *listing { return s.fetch(ctx, kind, namespace.Name, bodies) }) {
		objects = append(objects, part.objects...)
	}
	return newListing(kind, objects, wide.preferredErr, wide.err)
}

// listKind is list for a kind that may not be served, and then has no objects.
func (s *snapshot) listKind(ctx context.Context, groupKind schema.GroupKind, namespace string, bodies bool) *listing {
	kind, err := s.kind(groupKind)
	if err == nil {
		return s.list(ctx, kind, namespace, bodies)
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
func (s *snapshot) inventoryOf(ctx context.Context, namespace string) inventory {
	return s.inventories.get(namespace, func() inventory {
		var mu sync.Mutex
		var lists []*listing
		all := s.discovery.Inventory(namespace, func(kind kube.Served) ([]*kube.Object, error) {
			list := s.list(ctx, kind, namespace, false)
			mu.Lock()
			defer mu.Unlock()
			lists = append(lists, list)
			return list.objects, list.err
		})
		slices.SortFunc(lists, func(a, b *listing) int {
			return cmp.Or(cmp.Compare(a.kind.Group, b.kind.Group), cmp.Compare(a.kind.Resource, b.kind.Resource))
		})
		return inventory{all, lists}
	})
}

func inParallel[In, Out any](inputs []In, do func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	var group errgroup.Group
	group.SetLimit(parallelLists)
	for i, input := range inputs {
		group.Go(func() error {
			outputs[i] = do(input)
			return nil
		})
	}
	_ = group.Wait() // Nothing returns an error.
	return outputs
}
