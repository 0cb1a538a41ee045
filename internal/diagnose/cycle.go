package diagnose

import (
	"fmt"
)

// checkCycle blames a component whose terminating members wait for each other.
// The garbage collector breaks a cycle itself if it still has a member to delete.
func (w *walk) checkCycle(members []*Node) {
	if first := members[0]; len(members) == 1 && !w.edges[[2]*Node{first, first}] {
		return
	}
	// Those that turn out to be on no cycle are taken out, so that the search is linear.
	candidates := map[*Node]bool{}
	for _, n := range members {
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
	for _, n := range members {
		if cycle := search(Edge{Node: n}); cycle != nil {
			w.blameCycle(cycle)
			return
		}
	}
}

// blameCycle takes a path that ends where it starts.
func (w *walk) blameCycle(path []Edge) {
	var links []Link
	var names []string
	for i, edge := range path[1:] {
		links = append(links, Link{Owner: path[i].Object, Dependent: edge.Object, Relation: edge.Relation})
		names = append(names, path[i].Object.String())
	}
	first := path[0].Node
	message := fmt.Sprintf("These wait for each other in a circle, so none can go first: %s.", some(names, 5))
	if len(links) == 1 {
		message = "It is its own owner, and waits for itself."
	}
	cause := newCause(OwnershipCycle, first.Object.Reference(), soleFinalizer(first), message,
		w.repair(first, "Cut one owner reference; the garbage collector does the rest."))
	cause.Cycle = links
	for _, link := range links[:min(len(links), 5)] {
		if link.Relation == Owns {
			cause.note(fmt.Sprintf("%s names %s as its owner, with blockOwnerDeletion.", link.Dependent, link.Owner))
		}
	}
	for _, edge := range path[1:] {
		w.blame(edge.Node, cause)
	}
}
