package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

// play is one imagined deletion. Every race in it is lost: what no finalizer
// holds has gone before any controller has had its turn.
type play struct {
	*reach
	// cast is the nodes, and those that are leaving anyway.
	cast  []*node
	fates diagnose.Fates
	// orphaning are the owners that were deleted without their dependents.
	orphaning map[*node]bool
	begun     map[*cleanup]bool
	// missed has the key for want of which a cleanup deleted nothing.
	missed map[*cleanup]*kube.Object

	stuck, unknown []Stuck
	// troubled are the nodes that stick, may stick, or miss their cleanup.
	troubled map[*node]bool
	doubted  map[Stuck]bool
}

func (r *reach) newPlay() *play {
	p := &play{
		reach: r, fates: diagnose.Fates{}, orphaning: map[*node]bool{}, begun: map[*cleanup]bool{}, missed: map[*cleanup]*kube.Object{},
		troubled: map[*node]bool{}, doubted: map[Stuck]bool{},
	}
	p.cast = slices.Concat(r.nodes, slices.SortedFunc(maps.Values(r.leaving), func(a, b *node) int { return compare(a.Object, b.Object) }))
	for _, n := range p.cast {
		p.fates[n.UID] = diagnose.Fate{}
	}
	return p
}

// through plays each wave until nothing moves. Where one sticks, it notes why, and goes on as if a person had cleared that.
func (p *play) through(waves []Wave) error {
	for _, n := range p.cast {
		if n.Terminating() {
			p.accept(n)
		}
	}
	for i, wave := range waves {
		for _, step := range wave.Steps {
			n := p.byUID[step.Object.UID]
			p.orphaning[n] = step.Orphans && p.stage(n) == diagnose.Untouched
			if !step.Awaited {
				p.request(n)
			}
		}
		pending, prospects, err := p.settle()
		if err != nil {
			return err
		}
		remains := func(step Step) bool { return p.underWay(p.byUID[step.Object.UID]) }
		if i == len(waves)-1 || slices.ContainsFunc(wave.Steps, remains) {
			p.noteStuck(pending, prospects)
			p.force()
		}
	}
	return nil
}

func (p *play) stage(n *node) diagnose.Stage { return p.fates[n.UID].Stage }

func (p *play) underWay(n *node) bool {
	return p.stage(n) == diagnose.Requested || p.stage(n) == diagnose.Terminating
}

func (p *play) gone(object *kube.Object) bool { return p.fates[object.UID].Stage == diagnose.Gone }

func (p *play) pending() []*node {
	return slices.DeleteFunc(slices.Clone(p.cast), func(n *node) bool { return !p.underWay(n) })
}

// settle gives the controllers turns until nothing moves, and returns what is left.
func (p *play) settle() ([]*node, []diagnose.Prospect, error) {
	for {
		p.emptyNamespaces()
		pending := p.pending()
		if len(pending) == 0 {
			return nil, nil, nil
		}
		prospects, err := p.survey.Foresee(p.fates, objectsOf(pending))
		if err != nil {
			return nil, nil, err
		}
		if !p.admit(pending, prospects) && !p.takeTurns(pending, prospects) {
			return pending, prospects, nil
		}
	}
}

// admit passes the requests that admission lets through, and reports whether there were any.
func (p *play) admit(pending []*node, prospects []diagnose.Prospect) (moved bool) {
	var admitted []*node
	for i, n := range pending {
		if p.stage(n) == diagnose.Requested && len(prospects[i].Obstacles) == 0 {
			admitted = append(admitted, n)
		}
	}
	for _, n := range admitted {
		p.accept(n)
	}
	return len(admitted) > 0
}

// takeTurns lets each controller that can act do one thing, and reports whether any did.
func (p *play) takeTurns(pending []*node, prospects []diagnose.Prospect) (moved bool) {
	for i, n := range pending {
		prospect := prospects[i]
		p.noteDoubts(n, prospect.Doubts)
		fate := p.fates[n.UID]
		released := slices.DeleteFunc(prospect.Done, func(finalizer string) bool { return slices.Contains(fate.Released, finalizer) })
		deleted := p.beginCleanups(n, prospect.Active)
		switch {
		case deleted:
		case prospect.Goes:
			p.remove(n)
		case len(released) > 0:
			fate.Released = slices.Concat(fate.Released, released)
			p.fates[n.UID] = fate
		default:
			continue
		}
		moved = true
	}
	return moved
}

// force finishes all that is under way, whatever is in its way.
func (p *play) force() {
	for pending := p.pending(); len(pending) > 0; pending = p.pending() {
		for _, n := range pending {
			p.accept(n)
			p.beginCleanups(n, n.Finalizers)
			for _, content := range n.contents {
				p.request(content)
			}
			p.remove(n)
		}
	}
}

// request sends a delete request.
func (p *play) request(n *node) {
	switch {
	case p.stage(n) != diagnose.Untouched:
	case p.survey.MeetsAdmission(n.Object):
		p.fates[n.UID] = diagnose.Fate{Stage: diagnose.Requested}
	default:
		p.accept(n)
	}
}

// accept does what the API server does with a delete request that it has admitted.
func (p *play) accept(n *node) {
	if p.stage(n) >= diagnose.Terminating {
		return
	}
	if len(n.Finalizers) == 0 && !n.isContainer() && !p.running(n) {
		p.remove(n)
		return
	}
	p.fates[n.UID] = diagnose.Fate{Stage: diagnose.Terminating}
	if n.Kind.Is(kube.CRDs) {
		// They are deleted in storage, where admission has no say.
		for _, content := range n.contents {
			p.accept(content)
		}
	}
	if slices.Contains(n.Finalizers, metav1.FinalizerDeleteDependents) {
		p.collect(n)
	}
}

// running reports whether a node is a Pod that a kubelet has to stop.
func (p *play) running(n *node) bool {
	var pod corev1.Pod
	if n.Kind.GroupKind() != pods || p.survey.Whole(n.Object).Decode(&pod) != nil {
		return false
	}
	return pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

func (p *play) remove(n *node) {
	p.fates[n.UID] = diagnose.Fate{Stage: diagnose.Gone}
	p.collect(n)
	if n.volume != nil {
		p.request(n.volume)
	}
}

// collect is the garbage collector's turn, for an owner that has gone or waits for its dependents.
func (p *play) collect(owner *node) {
	keeps := func(reference metav1.OwnerReference) bool {
		n := p.byUID[reference.UID]
		return n == nil || !n.collects || p.orphaning[n] || (n != owner && !p.gone(n.Object))
	}
	for _, dependent := range owner.dependents {
		if !slices.ContainsFunc(dependent.OwnerReferences, keeps) {
			p.request(dependent)
		}
	}
}

// emptyNamespaces is the namespace controller's turn.
func (p *play) emptyNamespaces() {
	isPod := func(n *node) bool { return n.Kind.GroupKind() == pods }
	for _, namespace := range p.nodes {
		if !namespace.Kind.Is(kube.Namespaces) || p.stage(namespace) != diagnose.Terminating {
			continue
		}
		podsRemain := false
		for _, n := range namespace.contents {
			if isPod(n) {
				p.request(n)
				podsRemain = podsRemain || !p.gone(n.Object)
			}
		}
		if podsRemain && p.survey.PodsGoFirst() {
			continue
		}
		for _, n := range namespace.contents {
			p.request(n)
		}
	}
}

// beginCleanups reports whether one of them has begun to delete something.
func (p *play) beginCleanups(n *node, finalizers []string) (deleted bool) {
	for _, c := range n.cleanups {
		if p.begun[c] || !slices.Contains(finalizers, c.finalizer) {
			continue
		}
		p.begun[c] = true
		if i := slices.IndexFunc(c.keys, p.gone); i >= 0 {
			p.missed[c] = c.keys[i]
			p.troubled[n] = true
			continue
		}
		for _, member := range c.members {
			p.request(member)
			deleted = true
		}
	}
	return deleted
}

func (p *play) noteDoubts(n *node, doubts []diagnose.Obstacle) {
	for _, doubt := range doubts {
		if unknown := (Stuck{n.Object, doubt}); !p.doubted[unknown] {
			p.doubted[unknown] = true
			p.unknown = append(p.unknown, unknown)
			p.troubled[n] = true
		}
	}
}

func (p *play) noteStuck(pending []*node, prospects []diagnose.Prospect) {
	for i, n := range pending {
		for _, obstacle := range slices.Concat(prospects[i].Obstacles, prospects[i].Waits) {
			if lost := p.lostFor(n, obstacle); len(lost) > 0 {
				obstacle.Message = fmt.Sprintf("The same deletion takes %s, %s.", some(lost), effectOfLosing[obstacle.Reason])
			}
			p.stuck = append(p.stuck, Stuck{n.Object, obstacle})
			p.troubled[n] = true
		}
	}
}

// effectOfLosing completes the message of each reason that a lost support can explain.
var effectOfLosing = map[diagnose.Reason]string{
	diagnose.ControllerMissing:            "which is its controller",
	diagnose.FinalizerPending:             "which is its controller",
	diagnose.ControllerForbidden:          "without which its cleanup lacks a right",
	diagnose.ReferenceMissing:             "which its cleanup needs",
	diagnose.AdmissionWebhookUnavailable:  "and so a webhook that fails closed and has to admit its deletion",
	diagnose.ConversionWebhookUnavailable: "and so the webhook that converts its kind",
}

// lostFor lists the supports whose going explains an obstacle.
func (p *play) lostFor(n *node, obstacle diagnose.Obstacle) (lost []*kube.Object) {
	reason := obstacle.Reason
	if reason == diagnose.FinalizerPending {
		reason = diagnose.ControllerMissing
	}
	for _, support := range n.supports {
		explains := support.Loss == reason && (reason != diagnose.ReferenceMissing || support.Object.Name == obstacle.Cause.Name)
		if explains && p.gone(support.Object) {
			lost = append(lost, support.Object)
		}
	}
	return lost
}

// outcome is for a play that has been played through. The doubts hold in any order.
func (p *play) outcome(doubts []Stuck) Outcome {
	p.unknown = append(p.unknown, doubts...)
	byObject := func(a, b Stuck) int {
		return cmp.Or(compare(a.Object, b.Object), cmp.Compare(a.Finalizer, b.Finalizer))
	}
	slices.SortStableFunc(p.stuck, byObject)
	slices.SortStableFunc(p.unknown, byObject)
	return Outcome{Stuck: p.stuck, Unknown: p.unknown, Leaks: p.leaks()}
}

func objectsOf(nodes []*node) []*kube.Object {
	objects := make([]*kube.Object, len(nodes))
	for i, n := range nodes {
		objects[i] = n.Object
	}
	return objects
}
