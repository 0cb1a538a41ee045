package preview

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

// Wave is deleted together, once the wave before has gone.
type Wave struct {
	Tier  Tier
	Steps []Step
}

// Tier is why a wave is in the order. A lower one goes first, unless it has to wait for a higher.
type Tier int

// The tiers.
const (
	unlisted Tier = iota
	// Served objects need a controller, or would make again one that does.
	Served
	// Supports are the credentials and controllers.
	Supports
	// Rest is what is left of the target. For a release, that is Helm's to delete.
	Rest
)

// Step is one object of a wave.
type Step struct {
	Object *kube.Object
	// Awaited means that it is not ours to delete. A controller does that, for an object of an earlier wave.
	Awaited bool
	// Orphans means that its dependents are to outlast it. Each has a step in a later wave.
	Orphans bool
	// Collected means that it goes only because its owners do.
	Collected bool
	// Foreign means that the target does not name it.
	Foreign bool
}

// Objects are those of its steps.
func (w Wave) Objects() []*kube.Object {
	objects := make([]*kube.Object, len(w.Steps))
	for i, step := range w.Steps {
		objects[i] = step.Object
	}
	return objects
}

func waveOf(objects []*kube.Object) Wave {
	wave := Wave{Tier: Rest}
	for _, object := range objects {
		wave.Steps = append(wave.Steps, Step{Object: object})
	}
	return wave
}

// ordering works out which nodes need a step of their own, and when.
type ordering struct {
	*reach
	// after has those that must have gone before a node is deleted.
	after   map[*node][]*node
	tiers   map[*node]Tier
	orphans map[*node]bool
	// ours are the nodes that the target's deletion certainly takes, with no controller's help.
	ours map[*node]bool
}

// order takes from a release only what is troubled when Helm deletes it all at once.
func (r *reach) order(troubled map[*node]bool) []Wave {
	o := ordering{reach: r, after: map[*node][]*node{}, tiers: map[*node]Tier{}, orphans: map[*node]bool{}, ours: map[*node]bool{}}
	for _, n := range r.nodes {
		o.ours[n] = n.inScope || o.collected(n)
	}
	forHelm := r.target.Release != nil
	var served []*node
	for _, n := range r.nodes {
		first := n.goesFirst() && (troubled[n] || !forHelm)
		if first {
			served = append(served, n)
		}
		o.constrain(n, first)
	}
	for _, n := range served {
		o.list(n, Served)
	}
	for owner := range o.orphans {
		for _, dependent := range owner.dependents {
			o.list(dependent, Supports)
		}
	}
	if forHelm {
		listed := func(object *kube.Object) bool { return o.tiers[r.byUID[object.UID]] != unlisted }
		rest := slices.DeleteFunc(slices.Clone(r.target.Objects), listed)
		return append(o.waves(), waveOf(rest))
	}
	for _, n := range served {
		o.listNeeds(n)
	}
	for _, n := range r.nodes {
		if n.root && o.tiers[n] == unlisted {
			o.tiers[n] = Rest
		}
	}
	return o.waves()
}

// collected reports whether the garbage collector takes a node after owners that are all ours.
func (o *ordering) collected(n *node) bool {
	return len(n.OwnerReferences) > 0 && !slices.ContainsFunc(n.OwnerReferences, func(reference metav1.OwnerReference) bool {
		owner := o.byUID[reference.UID]
		return !o.ours[owner] || !owner.collects
	})
}

// goesFirst reports whether a node's deletion takes something that the rest may take away.
func (n *node) goesFirst() bool {
	if n.inScope && n.isContainer() {
		return false
	}
	if diagnose.NeedsController(n.Object) {
		return n.inScope || len(n.needs) > 0
	}
	return slices.ContainsFunc(n.supports, func(support diagnose.Support) bool {
		return slices.ContainsFunc(n.needs, func(needed *node) bool { return needed.UID == support.Object.UID })
	})
}

// constrain puts a node after its makers, and before whatever would take away what it needs.
func (o *ordering) constrain(n *node, mayOrphan bool) {
	o.after[n] = append(o.after[n], n.makers...)
	if len(n.needs)+len(n.uses)+len(n.containers) == 0 {
		return
	}
	own := closure(n, func(n *node) []*node { return n.makers })
	for _, needed := range slices.Concat(n.needs, n.uses, n.containers) {
		takers := closure(needed, func(n *node) []*node { return slices.Concat(n.makers, n.containers) })
		// A dependent often names its owner, which still goes first.
		if own[needed] || takers[n] {
			continue
		}
		for taker := range takers {
			switch {
			case !own[taker]:
				o.after[taker] = append(o.after[taker], n)
			case mayOrphan && slices.Contains(n.needs, needed) && o.canOrphan(taker):
				// The garbage collector would take both at once. To delete n first would have its owner make it again.
				o.orphans[taker] = true
			}
		}
	}
}

// canOrphan spares an owner whose controller deletes its dependents, and one whose dependents may not all be known or ours.
func (o *ordering) canOrphan(owner *node) bool {
	// Once a claim is orphaned, nothing shows whether the owner's controller would have retained it.
	mayBeRetained := func(dependent *node) bool { return dependent.Kind.GroupKind() == claims && !dependent.inScope }
	if len(owner.cleanups) > 0 && slices.ContainsFunc(owner.dependents, mayBeRetained) {
		return false
	}
	return o.ours[owner] && owner.collects && len(owner.dependents) > 0 && !owner.Terminating() &&
		len(o.unlisted) == 0 && !owner.seldomOwns() &&
		!slices.Contains(owner.Finalizers, metav1.FinalizerDeleteDependents) &&
		!slices.ContainsFunc(owner.cleanups, func(c *cleanup) bool { return len(c.entry.WaitsFor) > 0 }) &&
		!slices.ContainsFunc(owner.dependents, func(dependent *node) bool { return !o.ours[dependent] })
}

// list gives a step to a node, and to all that must go before it.
func (o *ordering) list(n *node, tier Tier) {
	// All of its contents come before it, and need no step for that.
	if o.tiers[n] != unlisted || (n.inScope && n.isContainer()) {
		return
	}
	o.tiers[n] = tier
	for _, earlier := range o.after[n] {
		o.list(earlier, tier)
	}
}

func (o *ordering) listNeeds(n *node) {
	for _, needed := range n.needs {
		if o.ours[needed] && o.tiers[needed] == unlisted && !needed.isContainer() {
			o.list(needed, Supports)
			o.listNeeds(needed)
		}
	}
}

func (o *ordering) waves() (waves []Wave) {
	placed := map[*node]bool{}
	for left := slices.Clone(o.nodes); len(left) > 0; {
		ready := readyAmong(left, placed, o.after)
		tier := o.tiers[slices.MinFunc(ready, func(a, b *node) int { return int(o.tiers[a] - o.tiers[b]) })]
		wave := Wave{Tier: tier}
		for _, n := range ready {
			if o.tiers[n] == tier {
				placed[n] = true
				wave.Steps = append(wave.Steps, Step{
					Object: n.Object, Awaited: !o.ours[n], Orphans: o.orphans[n], Collected: o.ours[n] && !n.inScope, Foreign: !n.root,
				})
			}
		}
		if tier != unlisted {
			slices.SortFunc(wave.Steps, func(a, b Step) int { return compare(a.Object, b.Object) })
			waves = append(waves, wave)
		}
		left = slices.DeleteFunc(left, func(n *node) bool { return placed[n] })
	}
	return waves
}

// readyAmong lists the nodes that wait for no other. Failing that, it is a cycle that waits for nothing outside itself.
func readyAmong(left []*node, placed map[*node]bool, after map[*node][]*node) []*node {
	awaited := func(n *node) []*node {
		return slices.DeleteFunc(slices.Clone(after[n]), func(earlier *node) bool { return placed[earlier] })
	}
	ready := slices.DeleteFunc(slices.Clone(left), func(n *node) bool { return len(awaited(n)) > 0 })
	if len(ready) > 0 {
		return ready
	}
	// No node waits for fewer others than the members of such a cycle do.
	cycle := closure(left[0], awaited)
	for _, n := range left {
		if !cycle[n] {
			continue
		}
		if smaller := closure(n, awaited); len(smaller) < len(cycle) {
			cycle = smaller
		}
	}
	return slices.DeleteFunc(slices.Clone(left), func(n *node) bool { return !cycle[n] })
}
