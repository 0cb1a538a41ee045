package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/related"
)

const listsAtOnce = 32

// views are kinds that show another kind's objects under the same UIDs.
var views = []schema.GroupKind{
	{Group: "events.k8s.io", Kind: "Event"},
	{Group: "project.openshift.io", Kind: "Project"},
	{Group: "authorization.openshift.io", Kind: "Role"},
	{Group: "authorization.openshift.io", Kind: "RoleBinding"},
	{Group: "authorization.openshift.io", Kind: "ClusterRole"},
	{Group: "authorization.openshift.io", Kind: "ClusterRoleBinding"},
}

// IsView reports whether a kind only shows the objects of another. The checks
// that belong to that other kind would not be made on it.
func IsView(kind schema.GroupKind) bool { return slices.Contains(views, kind) }

// Inventory is the metadata of every object in a namespace, or in the cluster.
type Inventory struct {
	Objects []*Object
	// Gaps is what could not be listed, and so may hold more.
	Gaps []Gap

	byOwner map[types.UID][]*Object
}

// Gap is a kind whose objects are unknown. If not even its API version could
// be discovered, Kind has only the group and the version.
type Gap struct {
	Kind Kind
	Err  error
}

// Undiscovered reports whether the gap is a whole API version.
func (g Gap) Undiscovered() bool { return g.Kind.Resource == "" }

// Inventory discovers the cluster's kinds afresh, and lists each in a namespace,
// or everywhere if that is empty.
func (c *Client) Inventory(ctx context.Context, namespace string) (*Inventory, error) {
	found, err := c.Discover(ctx)
	if err != nil {
		return nil, err
	}
	return found.Inventory(namespace, func(served Served) ([]*Object, error) {
		return c.ListStored(ctx, served, namespace)
	}), nil
}

// Inventory calls list, concurrently, for each stored kind. Objects that come with an error are kept.
func (d Discovery) Inventory(namespace string, list func(Served) ([]*Object, error)) *Inventory {
	inventory := &Inventory{byOwner: map[types.UID][]*Object{}}
	for version, err := range d.Failed {
		kind := Kind{Group: version.Group, Version: version.Version}
		inventory.Gaps = append(inventory.Gaps, Gap{kind, fmt.Errorf("the kinds of %s cannot be listed: %w", version, err)})
	}

	type listing struct {
		objects []*Object
		gap     Gap
	}
	listings := batch.Map(listsAtOnce, d.Stored(namespace), func(served Served) listing {
		objects, err := list(served)
		return listing{objects, Gap{served.Kind, err}}
	})
	for _, listed := range listings {
		inventory.Objects = append(inventory.Objects, listed.objects...)
		if listed.gap.Err != nil {
			inventory.Gaps = append(inventory.Gaps, listed.gap)
		}
	}
	// The order of a map would change a task's message at each look.
	slices.SortFunc(inventory.Gaps, func(a, b Gap) int {
		return cmp.Or(cmp.Compare(a.Kind.String(), b.Kind.String()), cmp.Compare(a.Kind.Version, b.Kind.Version))
	})
	for _, object := range inventory.Objects {
		for _, owner := range object.OwnerReferences {
			inventory.byOwner[owner.UID] = append(inventory.byOwner[owner.UID], object)
		}
	}
	return inventory
}

// Stored lists the kinds that can have objects in a namespace, or anywhere if it is empty.
func (d Discovery) Stored(namespace string) (kinds []Served) {
	for _, served := range d.Kinds {
		inScope := namespace == "" || served.Namespaced
		// What cannot be deleted, such as metrics, is not stored either.
		if inScope && served.Can("list", "delete") && !IsView(served.GroupKind()) {
			kinds = append(kinds, served)
		}
	}
	return kinds
}

// OwnedBy returns the objects that name an owner in an owner reference.
func (i *Inventory) OwnedBy(owner types.UID) []*Object { return slices.Clone(i.byOwner[owner]) }

// Incomplete says what could not be listed, or is nil.
func (i *Inventory) Incomplete() error {
	if len(i.Gaps) == 0 {
		return nil
	}
	incomplete := &related.IncompleteError{}
	for _, gap := range i.Gaps {
		kind := gap.Kind
		incomplete.Gaps = append(incomplete.Gaps, related.Gap{Group: kind.Group, Kind: kind.Kind, Namespaced: kind.Namespaced, Err: gap.Err})
	}
	return incomplete
}
