package preview

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
)

// Kept is something that a teardown does not delete, and why.
type Kept struct {
	Object *kube.Object
	Why    string
	// Held means that the reason is a hold.
	Held bool
}

// held lists the nodes that have a hold, or may have: one that cannot be read counts.
func (r *reach) held() (held []Kept) {
	for _, n := range r.nodes {
		hold, err := r.survey.Catalog.FindHold(r.ctx, n.Object, r.lookup)
		if hold != nil && !n.coveredBy(hold) {
			held = append(held, Kept{n.Object, hold.String(), true})
		} else if err != nil {
			held = append(held, Kept{n.Object, fmt.Sprintf("it may be held: could not %s", err), true})
		}
	}
	return held
}

// coveredBy reports whether a hold is that of the node's container, which speaks for its contents.
func (n *node) coveredBy(hold *marks.Hold) bool {
	return slices.ContainsFunc(n.containers, func(container *node) bool { return container.UID == hold.On.UID })
}

// lookup goes on where the survey gives up reading one by one what it may not list, since a hold has to be known.
func (c *Cluster) lookup(ctx context.Context, kind schema.GroupKind, namespace, name string) (*kube.Object, error) {
	object, err := c.survey.Find(kind, namespace, name)
	if !apierrors.IsForbidden(err) {
		return object, err
	}
	served, err := c.view.Find(ctx, kind)
	if err != nil {
		return nil, err
	}
	return c.view.Get(ctx, served.Kind, namespace, name)
}

// Recheck gives the extent of deleting some objects, as they are now. It passes over those that have gone.
func (c *Cluster) Recheck(objects []*kube.Object) Extent {
	target := Target{KeepsOrphans: true}
	for _, planned := range objects {
		object, err := c.survey.Find(planned.Kind.GroupKind(), planned.Namespace, planned.Name)
		if err == nil && object.UID == planned.UID {
			target.Objects = append(target.Objects, object)
		} else if err != nil && !kube.Absent(err) {
			target.Objects = append(target.Objects, planned)
		}
	}
	return c.reach(target).extent()
}

// Spare lists those of some objects that have to stay, with the reasons. That is what is
// held, what a bystander still names, and what any of that needs, takes or is taken by.
func (c *Cluster) Spare(objects, bystanders []*kube.Object) (kept []Kept) {
	r := c.reach(Target{Objects: objects, KeepsOrphans: true})
	r.linkNeeds()
	stays := map[*node]Kept{}
	var queue []*node
	keep := func(n *node, why string, held bool) {
		if _, known := stays[n]; !known {
			stays[n] = Kept{n.Object, why, held}
			queue = append(queue, n)
		}
	}
	for _, held := range r.held() {
		keep(r.byUID[held.Object.UID], held.Why, true)
	}
	names := r.byName()
	for _, bystander := range bystanders {
		for _, needed := range r.neededBy(bystander, names) {
			keep(needed, bystander.String()+", which is not selected, names it", false)
		}
	}
	takes := map[*node][]*node{}
	for _, n := range r.nodes {
		for _, maker := range n.makers {
			takes[maker] = append(takes[maker], n)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		for _, other := range slices.Concat(takes[n], n.needs, n.makers) {
			keep(other, n.String()+" stays, and depends on it or owns it", false)
		}
	}
	for _, n := range r.nodes {
		if why, found := stays[n]; found && (n.root || why.Held) {
			kept = append(kept, why)
		}
	}
	return kept
}

// neededBy lists the nodes that an object outside the deletion needs, apart from its own owners.
func (r *reach) neededBy(object *kube.Object, names map[place][]*node) []*node {
	if r.byUID[object.UID] != nil {
		return nil
	}
	needs := r.namedBy(object, names)
	for _, support := range r.survey.Supports(object) {
		needs = r.appendNode(needs, support.Object)
	}
	return slices.DeleteFunc(needs, func(needed *node) bool {
		return slices.ContainsFunc(object.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == needed.UID })
	})
}
