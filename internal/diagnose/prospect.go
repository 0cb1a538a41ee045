package diagnose

import (
	"slices"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
)

// Prospect is what would happen next to an object in an imagined deletion.
type Prospect struct {
	// Obstacles keep it from going.
	Obstacles []Obstacle
	// Waits are why it stays if nothing else moves, where no object's obstacles tell that.
	Waits []Obstacle
	// Doubts are what cannot be told. The rest of the prospect takes them to end well.
	Doubts []Obstacle
	// Active are the finalizers whose controllers can act, and Done those of them that wait for nothing.
	Active, Done []string
	// Goes means that nothing else holds it.
	Goes bool
}

// Obstacle is a root cause, as it concerns one object.
type Obstacle struct {
	// Finalizer is empty unless it concerns exactly one.
	Finalizer string
	Reason    Reason
	// Cause is the object that the root cause names.
	Cause   events.ObjectReference
	Message string
}

// Foresee runs the root-cause checks on the cluster as it would be, and gives the
// prospect of each of some objects, which are [Requested] or [Terminating].
func (s *Survey) Foresee(fates Fates, objects []*kube.Object) ([]Prospect, error) {
	d := s.present.Diagnoser
	view := &future{View: d.Client, present: s.present, fates: fates}
	d.Client = view
	w, err := d.newWalk(s.present.ctx)
	if err != nil {
		return nil, err
	}
	w.future = view
	w.warnings = s.present.warnings
	roots := make([]*kube.Object, len(objects))
	for i, object := range objects {
		roots[i] = view.show(object)
	}
	graph, err := w.from(roots)
	if err != nil {
		return nil, err
	}

	position := map[*Node]int{}
	for i, n := range graph.Roots {
		position[n] = i
	}
	prospects := make([]Prospect, len(objects))
	told := map[*Cause]bool{}
	for _, n := range graph.order {
		if i, asked := position[n]; asked {
			prospects[i] = w.prospectOf(n, objects[i], told)
		}
	}
	return prospects, nil
}

// prospectOf adds the causes that it tells of to told. It is asked leaves first.
func (w *walk) prospectOf(n *Node, today *kube.Object, told map[*Cause]bool) (p Prospect) {
	tell := func(cause *Cause) Obstacle {
		told[cause] = true
		return Obstacle{n.finalizerUnder(cause), cause.Reason, cause.Object, cause.Message}
	}
	for _, cause := range n.Causes {
		if cause.Reason != FinalizerPending || w.wouldStayPending(today, n.finalizer(cause.Finalizer)) {
			p.Obstacles = append(p.Obstacles, tell(cause))
		}
	}
	if !slices.ContainsFunc(n.RootCauses, func(cause *Cause) bool { return told[cause] }) {
		for _, cause := range n.RootCauses {
			p.Waits = append(p.Waits, tell(cause))
		}
	}
	if !n.Object.Terminating() {
		return p
	}
	doubt := func(finalizer, message string) {
		p.Doubts = append(p.Doubts, Obstacle{finalizer, FinalizerPending, n.Object.Reference(), message})
	}
	if n.Incomplete && len(p.Obstacles) == 0 {
		doubt(n.soleFinalizer(), "It may wait for objects that could not be listed.")
	}
	for _, finalizer := range n.Finalizers {
		stops := func(o Obstacle) bool { return o.Finalizer == "" || o.Finalizer == finalizer.Name }
		if finalizer.state.down() || slices.ContainsFunc(p.Obstacles, stops) {
			continue
		}
		if !OnlyWaits(finalizer.Name) && finalizer.state.health == unknown {
			doubt(finalizer.Name, sentence(finalizer.state.summary))
		}
		p.Active = append(p.Active, finalizer.Name)
		if !w.stillWaits(n, finalizer.Name) {
			p.Done = append(p.Done, finalizer.Name)
		}
	}
	p.Goes = len(p.Obstacles) == 0 && len(p.Done) == len(n.Finalizers)
	return p
}

// finalizerUnder is the one finalizer of a node that a cause concerns, or empty.
func (n *Node) finalizerUnder(cause *Cause) string {
	if n.finalizer(cause.Finalizer).Name != "" {
		return cause.Finalizer
	}
	var names []string
	for _, b := range n.blames {
		if b.reason == cause.Reason {
			names = appendNew(names, b.finalizer)
		}
	}
	if len(names) == 1 {
		return names[0]
	}
	return n.soleFinalizer()
}

// wouldStayPending reports whether a finalizer that no check explains would stay nonetheless.
// Otherwise its controller has simply not had its turn.
func (w *walk) wouldStayPending(today *kube.Object, finalizer Finalizer) bool {
	if finalizer.Name == "" || OnlyWaits(finalizer.Name) {
		return false
	}
	if today.Terminating() && w.Now().Sub(today.DeletionTimestamp.Time) > workLasts {
		return finalizer.Working == ""
	}
	if finalizer.state.health != unknown {
		return false
	}
	// Hardly a controller uses the subresource that alone changes a namespace's spec.finalizers.
	inSpec := !slices.Contains(today.Finalizers, finalizer.Name)
	return inSpec || w.future.present.controllerOf(today, finalizer).workload != nil
}

// stillWaits passes over contents that were made after the survey listed them.
func (w *walk) stillWaits(n *Node, finalizer string) bool {
	if finalizer != namespaceFinalizer && finalizer != crdFinalizer {
		return slices.Contains(n.waiting, finalizer)
	}
	return slices.ContainsFunc(n.Children, func(child Edge) bool {
		_, known := w.future.fates[child.Object.UID]
		return known
	})
}
