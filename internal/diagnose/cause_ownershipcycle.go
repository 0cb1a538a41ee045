package diagnose

import (
	"fmt"
)

// OwnershipCycle is terminating objects that wait for each other. It names a member.
const OwnershipCycle Reason = "OwnershipCycle"

func init() {
	// The plan chooses the owner reference to cut, as it meets the cycle.
	register(definition{reason: OwnershipCycle, Traits: Traits{Awaited, Lasts}, ofObject: (*walk).checkCycle})
}

// checkCycle passes over members that are not terminating: the garbage collector
// breaks a cycle itself if it still has one to delete.
func (w *walk) checkCycle(first *Node) {
	// Those that turn out to be on no cycle are taken out, so that the search is linear.
	candidates := map[*Node]bool{}
	for _, n := range first.component {
		candidates[n] = n.Object.Terminating()
	}
	var (
		path   []Edge
		onPath = map[*Node]int{}
		search func(Edge) []Edge
	)
	search = func(edge Edge) []Edge {
		if at, closed := onPath[edge.Node]; closed {
			return append(path[at:], edge)
		}
		if !candidates[edge.Node] {
			return nil
		}
		onPath[edge.Node] = len(path)
		path = append(path, edge)
		for _, child := range edge.Children {
			if cycle := search(child); cycle != nil {
				return cycle
			}
		}
		path = path[:len(path)-1]
		delete(onPath, edge.Node)
		candidates[edge.Node] = false
		return nil
	}
	for _, n := range first.component {
		if cycle := search(Edge{Node: n}); cycle != nil {
			w.blameCycle(cycle)
			return
		}
	}
}

// blameCycle takes a path that ends where it starts.
func (w *walk) blameCycle(path []Edge) {
	const shown = 5
	first, steps := path[0].Node, path[1:]
	message := fmt.Sprintf("These wait for each other in a circle, so none can go first: %s.", some(namesOf(path[:len(steps)]), shown))
	if len(steps) == 1 {
		message = "It is its own owner, and waits for itself."
	}
	cause := newCause(OwnershipCycle, first.Object, first.soleFinalizer(), message,
		w.repair(first, "Cut one owner reference; the garbage collector does the rest."))
	for i, step := range steps {
		if i < shown && step.Relation == Owns {
			cause.note(fmt.Sprintf("%s names %s as its owner, with blockOwnerDeletion.", step.Object, path[i].Object))
		}
		w.blame(step.Node, cause)
	}
}
