// Package inuse finds who still uses an object that a finalizer keeps for their
// sake. The diagnosis and the safety check both ask it.
package inuse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/memo"
)

const (
	parallelLists = 16
	fewUsers      = 5
)

// Finder remembers what it has listed, so make one for each judgment.
type Finder struct {
	// Discovery must be fresh, since a kind that it lacks may still have users.
	Discovery kube.Discovery
	// Find is [kube.Client.Find], asked of a kind that Discovery lacks.
	Find func(context.Context, schema.GroupKind) (kube.Served, error)
	// List returns objects with their bodies. It is called concurrently.
	List func(context.Context, kube.Served, kube.Query) ([]*kube.Object, error)

	found memo.Map[search, byName]
}

// search is one look for users, which many objects can share.
type search struct {
	use    catalog.Use
	family string
	query  kube.Query
}

// byName files candidates under each name that they give, or all under "" where a use asks for no names.
type byName map[string][]*kube.Object

// Users lists those that use an object, which needs its body, in any of these
// ways. One that is being deleted still counts. With an error there may be more.
func (f *Finder) Users(ctx context.Context, object *kube.Object, uses []catalog.Use) (users []*kube.Object, failure error) {
	for _, use := range uses {
		likely, err := f.candidatesFor(ctx, object, use)
		failure = cmp.Or(failure, err)
		for _, user := range likely {
			holds, err := use.Holds(user, object)
			failure = cmp.Or(failure, about(user, err))
			if holds && user.UID != object.UID {
				users = append(users, user)
			}
		}
	}
	slices.SortFunc(users, func(a, b *kube.Object) int { return cmp.Compare(a.String(), b.String()) })
	return slices.CompactFunc(users, func(a, b *kube.Object) bool { return a.UID == b.UID }), failure
}

// candidatesFor gives only some of them with an error.
func (f *Finder) candidatesFor(ctx context.Context, object *kube.Object, use catalog.Use) ([]*kube.Object, error) {
	namespace, err := use.NamespaceFor(object)
	if err != nil {
		return nil, about(object, err)
	}
	key := search{use: use, family: object.Kind.Group, query: kube.Query{Namespace: namespace}}
	if use.Field != "" {
		key.query.Fields = fields.OneTermEqualSelector(use.Field, object.Name).String()
	}
	name := ""
	if use.Names != "" {
		name, err = use.KeyOf(object)
		if err != nil || name == "" {
			return nil, about(object, err)
		}
	}
	found, failure := f.found.Get(key, func() (byName, error) { return f.search(ctx, object, use, key.query) })
	return found[name], failure
}

func (f *Finder) search(ctx context.Context, object *kube.Object, use catalog.Use, query kube.Query) (byName, error) {
	kinds, failure := f.kindsOf(ctx, object, use)
	all, err := f.listAll(ctx, kinds, query)
	failure = cmp.Or(failure, err)
	if use.Names == "" {
		return byName{"": all}, failure
	}
	found := byName{}
	for _, user := range all {
		names, err := use.NamedBy(user)
		failure = cmp.Or(failure, about(user, err))
		for _, name := range names {
			found[name] = append(found[name], user)
		}
	}
	return found, failure
}

func about(object *kube.Object, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", object, err)
}

// kindsOf finds none only on proof that the cluster has no such kind.
func (f *Finder) kindsOf(ctx context.Context, object *kube.Object, use catalog.Use) (kinds []kube.Served, failure error) {
	if !use.Family {
		if kind, served := f.Discovery.Find(use.GroupKind()); served {
			return []kube.Served{kind}, nil
		}
		kind, err := f.Find(ctx, use.GroupKind())
		if errors.Is(err, kube.ErrNoSuchKind) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		return []kube.Served{kind}, nil
	}
	for _, kind := range f.Discovery.Kinds {
		if catalog.InFamily(kind.Group, object) && kind.Can("list") && (kind.Namespaced || object.Namespace == "") {
			kinds = append(kinds, kind)
		}
	}
	for version, err := range f.Discovery.Failed {
		if catalog.InFamily(version.Group, object) {
			failure = fmt.Errorf("discover %s: %w", version, err)
		}
	}
	return kinds, failure
}

func (f *Finder) listAll(ctx context.Context, kinds []kube.Served, query kube.Query) ([]*kube.Object, error) {
	lists := make([][]*kube.Object, len(kinds))
	var group errgroup.Group
	group.SetLimit(parallelLists)
	for i, kind := range kinds {
		group.Go(func() (err error) {
			lists[i], err = f.List(ctx, kind, query)
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(lists...), err
}

// Names gives the first few users, and counts the rest.
func Names(users []*kube.Object) string {
	var names []string
	for _, user := range users[:min(len(users), fewUsers)] {
		names = append(names, user.String())
	}
	if len(users) > fewUsers {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(users)-fewUsers)
	}
	return strings.Join(names, ", ")
}
