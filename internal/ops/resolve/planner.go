package resolve

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/repair"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
)

// Plan reads the cluster and says what would finish the targets. It changes nothing.
// It fails if one of the settings is of no use to the plan's handlers.
func (s *Session) Plan(ctx context.Context) (*Plan, error) {
	plan, err := s.makePlan(ctx)
	if err != nil {
		return nil, err
	}
	return plan, s.checkSettings()
}

func (s *Session) makePlan(ctx context.Context) (*Plan, error) {
	began := time.Now()
	graph, err := s.diagnose(ctx)
	if err != nil {
		return nil, err
	}
	nodes := graph.LeavesFirst()
	s.decideNew(ctx, nodes)
	holdOn := s.holds(ctx)

	// Whether a cycle stays is known only once the walk has left it.
	for uncut := map[obstacle]string{}; ; {
		p := &planner{
			Session: s, holdOn: holdOn, below: s.edgesOf(nodes), uncut: uncut,
			items: map[*diagnose.Node]*Item{}, onPath: map[*diagnose.Node]int{},
		}
		p.plan = Plan{Warnings: graph.Warnings, unwritable: map[types.UID]bool{}}
		for _, root := range graph.Roots {
			p.visit(root).moving = true
		}
		if !p.withdrawCuts() {
			uncleared := slices.DeleteFunc(p.sightings, func(seen sighting) bool { return s.cleared[seen.obstacle] })
			p.plan.Repairs = repairsFor(uncleared, p.plan.Items)
			p.plan.Offers = s.offers(p.plan.Items)
			p.plan.took = time.Since(began)
			return &p.plan, ctx.Err()
		}
	}
}

// withdrawCuts reports whether any cut is in a cycle that has turned out to stay.
func (p *planner) withdrawCuts() (withdrawn bool) {
	staying := map[types.UID]bool{}
	for _, item := range p.plan.Items {
		staying[item.Object.UID] = item.Stays != ""
	}
	for _, seen := range p.sightings {
		if seen.kind == repair.CutOwnership && staying[seen.subject.UID] {
			p.uncut[seen.obstacle] = fmt.Sprintf("it is in a cycle with %s, which stays", seen.subject)
			withdrawn = true
		}
	}
	return withdrawn
}

// planner is one walk, from the roots down.
type planner struct {
	*Session
	holdOn    func(*kube.Object) string
	plan      Plan
	below     map[*diagnose.Node][]diagnose.Edge
	items     map[*diagnose.Node]*Item
	sightings []sighting
	uncut     map[obstacle]string
	path      []*diagnose.Node
	onPath    map[*diagnose.Node]int
}

// edgesOf adds to the diagnosis the order that the pipeline keeps between a
// terminating owner and its terminating dependents or members.
func (s *Session) edgesOf(nodes []*diagnose.Node) map[*diagnose.Node][]diagnose.Edge {
	byUID := map[types.UID]*diagnose.Node{}
	below := map[*diagnose.Node][]diagnose.Edge{}
	for _, n := range nodes {
		byUID[n.Object.UID] = n
		below[n] = slices.Clone(n.Children)
	}
	for _, n := range nodes {
		for _, reference := range n.Object.OwnerReferences {
			owner := byUID[reference.UID]
			if owner != nil && remove.GoesBefore(n.Object, owner.Object) && awaitsDependents(owner.Object) {
				below[owner] = append(below[owner], diagnose.Edge{Relation: diagnose.Owns, Node: n})
			}
		}
	}
	s.addMembers(below, nodes, byUID)
	return below
}

func (p *planner) visit(n *diagnose.Node) *Item {
	if item := p.items[n]; item != nil {
		return item
	}
	item := &Item{Object: n.Object, moving: n.Object.Terminating(), unattended: unattended(n), causes: n.Causes}
	p.items[n] = item
	p.onPath[n] = len(p.path)
	p.path = append(p.path, n)

	p.addSteps(item, n)
	sightings, blocked := p.inTheWay(item, n)
	if blocked == "" {
		item.obstructed = len(sightings) > 0
		p.sightings = append(p.sightings, sightings...)
	} else {
		item.leave(blocked)
	}

	delete(p.onPath, n)
	p.path = p.path[:len(p.path)-1]
	p.plan.Items = append(p.plan.Items, item)
	return item
}

// inTheWay plans what is below an object. It returns the obstacles to repair, or why the object cannot go.
func (p *planner) inTheWay(item *Item, n *diagnose.Node) (sightings []sighting, blocked string) {
	sightings, blocked = p.obstaclesOf(n, p.forced(item, n))
	if blocked == "" && len(sightings) > 0 {
		blocked = p.holdOn(n.Object)
	}
	if blocked == "" && len(sightings) > 0 && !p.Only.hasAny(n) {
		blocked = filteredOut
	}
	if blocked == "" && !n.Object.Terminating() {
		blocked = p.kept[n.Object.Namespace]
	}
	if blocked == "" {
		blocked = p.afterPods(n)
	}
	p.plan.unwritable[n.Object.UID] = len(sightings) > 0

	// Whatever stops the object itself, what is below it may still be finished.
	cuts, blockedBelow := p.descend(item, n)
	sightings = append(sightings, cuts...)
	blocked = cmp.Or(blocked, blockedBelow)
	for _, seen := range sightings {
		blocked = cmp.Or(blocked, p.unclearable[seen.obstacle], p.uncut[seen.obstacle])
	}
	// No repair is made for an object that would stay all the same.
	if len(sightings) > 0 {
		blocked = cmp.Or(blocked, item.Stays)
	}
	return sightings, blocked
}

// afterPods says why the object's namespace will never get to deleting it.
func (p *planner) afterPods(n *diagnose.Node) (blocked string) {
	for _, pod := range n.AfterPods {
		if p.visit(pod).Stays != "" {
			return fmt.Sprintf("it waits for %s: a namespace deletes nothing else until its Pods have gone", pod.Object)
		}
	}
	return ""
}

// addSteps sets Stays if one of the object's own finalizers will not go.
func (p *planner) addSteps(item *Item, n *diagnose.Node) {
	for _, finalizer := range n.Finalizers {
		decided := p.decided[task.On(n.Object, finalizer.Name).ID()]
		if decided == nil {
			continue
		}
		step := *decided
		if step.Action != Await && !p.Only.has(n, finalizer.Name) {
			step.withdraw(filteredOut)
		}
		failure := p.failure(step.target.ID())
		switch {
		case failure != "":
			step.withdraw(failure)
		case finalizer.Working != "" && step.Action != Await && !slices.Contains(p.Named, n.Object.UID):
			step.withdraw("its controller is working on it: " + finalizer.Working)
		case step.Action == Leave && !overdue(n):
			step.set(Await, "its own controller has to remove it")
		}
		item.Steps = append(item.Steps, &step)
		if step.Action == Leave && item.Stays == "" {
			item.Stays = step.Finalizer + ": " + step.Message
		}
	}
	p.keepOrder(item)
}

// keepOrder withdraws each cleanup that would only wait for a finalizer that stays.
func (p *planner) keepOrder(item *Item) {
	for _, step := range item.Steps {
		goesAfter := p.Catalog.Lookup(item.Object.Kind, step.Finalizer).GoesAfter
		for _, earlier := range item.Steps {
			if step.Action == Clean && earlier.Action == Leave && slices.Contains(goesAfter, earlier.Finalizer) {
				step.withdraw("it waits for " + earlier.Finalizer)
			}
		}
	}
}

// overdue reports whether nothing but its controllers keeps an object's finalizers on it.
func overdue(n *diagnose.Node) bool {
	return unattended(n) || slices.ContainsFunc(n.Obstacles(), func(cause *diagnose.Cause) bool { return cause.Handling == diagnose.Overdue })
}

func unattended(n *diagnose.Node) bool {
	return slices.ContainsFunc(n.Obstacles(), func(cause *diagnose.Cause) bool { return cause.Handling == diagnose.Abandoned })
}

// awaitsKubelet reports whether a cause is a Pod's containers outlasting their
// grace period. A Pod is never force-deleted.
func awaitsKubelet(n *diagnose.Node, cause *diagnose.Cause) bool {
	pod := n.Object
	return pod.Kind.Group == "" && pod.Kind.Kind == "Pod" && cause.Finalizer == "" && pod.Terminating() &&
		ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 0 && time.Since(pod.DeletionTimestamp.Time) > settleTime
}

// forced reports whether every finalizer that waits for the object's users is
// to be removed regardless, which takes its exact name.
func (p *planner) forced(item *Item, n *diagnose.Node) bool {
	used := slices.DeleteFunc(slices.Clone(n.Finalizers), func(f diagnose.Finalizer) bool { return len(f.Users) == 0 })
	for _, finalizer := range used {
		// A step acts on a protected finalizer only with permission.
		named := finalizer.Protected || slices.Contains(p.AllowProtected, finalizer.Name)
		if !named || !slices.ContainsFunc(item.Steps, func(step *Step) bool { return step.Finalizer == finalizer.Name && step.Acts() }) {
			return false
		}
	}
	return len(used) > 0
}

// descend plans what the object waits for, and says why that will not all go.
func (p *planner) descend(item *Item, n *diagnose.Node) (cuts []sighting, blocked string) {
	cleans := slices.ContainsFunc(item.Steps, func(step *Step) bool { return step.Action == Clean && step.deletesDependents })
	for _, edge := range p.below[n] {
		var reason string
		_, circular := p.onPath[edge.Node]
		switch {
		case edge.Relation == diagnose.UsedBy && p.forced(item, n):
			continue
		case !edge.Doomed:
			reason = fmt.Sprintf("%s still uses it", edge.Object)
		case circular:
			var cut []sighting
			cut, reason = p.cutCycle(n, edge.Node)
			cuts = append(cuts, cut...)
		default:
			reason = p.child(n, edge, cleans)
		}
		item.waits = true
		blocked = cmp.Or(blocked, reason)
	}
	return cuts, blocked
}

// child plans what an object waits for, and says why that will not go. cleans means that the object's cleanup deletes it.
func (p *planner) child(n *diagnose.Node, edge diagnose.Edge, cleans bool) (stays string) {
	child := p.visit(edge.Node)
	undeleted := n.Object.Terminating() && !edge.Object.Terminating()
	child.moving = child.moving || (undeleted && edge.Relation != diagnose.WaitsFor)
	switch {
	case edge.Relation == diagnose.Contains && p.afterPods(edge.Node) != "":
		// The namespace's reason is the Pod, which it contains too.
		return ""
	case child.Stays != "":
		return fmt.Sprintf("it waits for %s", edge.Object)
	case undeleted && cleans && !p.Only.mayDelete(edge.Object):
		return fmt.Sprintf("its cleanup would delete %s, which the filters leave out", edge.Object)
	case undeleted && edge.Relation == diagnose.WaitsFor && !cleans && !child.obstructed:
		return fmt.Sprintf("it waits for %s, which nothing has deleted", edge.Object)
	}
	return ""
}

// cutCycle is for an owner whose dependent is above it. The garbage collector
// breaks a cycle itself while it still has a member to delete.
func (p *planner) cutCycle(owner, dependent *diagnose.Node) (cut []sighting, stays string) {
	for _, member := range p.path[p.onPath[dependent]:] {
		if !member.Object.Terminating() {
			return nil, ""
		}
		if _, blocked := p.obstaclesOf(member, false); blocked != "" || p.items[member].Stays != "" {
			return nil, fmt.Sprintf("it is in a cycle with %s, which stays", member.Object)
		}
	}
	switch {
	case !namesOwner(dependent.Object, owner.Object):
		return nil, fmt.Sprintf("it and %s wait for each other", dependent.Object)
	case !p.Only.hasAny(dependent):
		return nil, fmt.Sprintf("it and %s wait for each other, and the filters leave that out", dependent.Object)
	case !p.Repair:
		return nil, fmt.Sprintf("it and %s wait for each other; --repair can clear that", dependent.Object)
	}
	return []sighting{{obstacle{repair.CutOwnership, string(dependent.Object.UID), "", owner.Object.UID}, dependent.Object, owner.Object}}, ""
}

func namesOwner(dependent, owner *kube.Object) bool {
	return slices.ContainsFunc(dependent.OwnerReferences, func(reference metav1.OwnerReference) bool { return reference.UID == owner.UID })
}
