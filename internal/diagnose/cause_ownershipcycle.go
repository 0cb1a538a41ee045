package diagnose

import (
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/safetext"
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
	terminating := map[*Node]bool{}
	for _, n := range first.component {
		terminating[n] = n.Object.Terminating()
	}
	for _, members := range components(first.component, func(n *Node) bool { return terminating[n] }) {
		if len(members) > 1 || w.edges[[2]*Node{members[0], members[0]}] {
			w.blameCycle(members)
		}
	}
}

func (w *walk) blameCycle(members []*Node) {
	const shown = 5
	first := members[0]
	message := fmt.Sprintf("These wait for each other in a circle, so none can go first: %s.", safetext.Some(namesOf(members), shown))
	if len(members) == 1 {
		message = "It is its own owner, and waits for itself."
	}
	cause := newCause(OwnershipCycle, first.Object, first.soleFinalizer(), message,
		w.repair(first, "Cut one owner reference; the garbage collector does the rest."))
	for _, n := range members {
		for _, child := range n.Children {
			if len(cause.Evidence) < shown && child.Relation == Owns && slices.Contains(members, child.Node) {
				cause.note(fmt.Sprintf("%s names %s as its owner, with blockOwnerDeletion.", child.Object, n.Object))
			}
		}
		w.blame(n, cause)
	}
}
