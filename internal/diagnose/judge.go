package diagnose

import (
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/events"
)

// judge finds the causes of one component: a single node, or a cycle.
func (w *walk) judge(members []*Node) {
	first := members[0]
	first.component = members
	for _, n := range members {
		w.weigh(n)
		for _, d := range definitions {
			if d.ofObject != nil {
				d.ofObject(w, n)
			}
		}
		if n.Object.Terminating() {
			w.judgeFinalizers(n)
		}
	}
	causes := causesUnder(members...)
	if len(causes) == 0 && first.Object.Terminating() {
		w.blameWaiting(first)
		causes = first.Causes
	}
	for _, n := range members {
		n.RootCauses = causes
	}
}

// weigh finds what is at stake under each of a doomed object's finalizers.
func (w *walk) weigh(n *Node) {
	for i := range n.Finalizers {
		finalizer := &n.Finalizers[i]
		if n.Doomed && finalizer.entry.ReadsBody() && w.loadBody(n) {
			namespace, _ := w.namespaceOf(n.Object)
			finalizer.Stakes = finalizer.entry.Stakes(n.Object, namespace)
		}
	}
}

func (w *walk) judgeFinalizers(n *Node) {
	for i := range n.Finalizers {
		finalizer := &n.Finalizers[i]
		if OnlyWaits(finalizer.Name) {
			continue
		}
		w.lookAtController(n, finalizer)
		// The Job controller keeps its finalizer for as long as the Pod runs.
		if n.obstructed || (finalizer.Name == jobFinalizer && w.awaitedNode(n) != "") {
			continue
		}
		explained := slices.Contains(n.waiting, finalizer.Name)
		for _, d := range definitions {
			if d.ofFinalizer != nil && d.ofFinalizer(w, n, *finalizer) {
				explained = true
			}
		}
		if !explained && !w.guessReferences(n, *finalizer) {
			w.blameUnexplained(n, *finalizer)
		}
	}
}

// lookAtController finds a finalizer's controller, and whether it is working. Progress outweighs what its settings seem to say.
func (w *walk) lookAtController(n *Node, finalizer *Finalizer) {
	finalizer.state = w.controllerOf(n.Object, *finalizer)
	anywhere := w.candidatesFor(n.Object, *finalizer).state()
	if anywhere.health == ready && !n.obstructed && w.loadBody(n) {
		finalizer.Working = progressOf(n.Object, finalizer.entry, w.Now(), w.listSigns)
	}
	if finalizer.Working != "" && finalizer.state.health != ready {
		finalizer.state = anywhere
	}
	finalizer.Controller = finalizer.state.summary
}

type causeKey struct {
	reason    Reason
	object    events.ObjectReference
	finalizer string
}

// blame records that a cause stops a node. Where the graph has that cause
// already, it is shared. It returns the one that the graph keeps.
func (w *walk) blame(n *Node, cause *Cause) *Cause {
	n.blames = append(n.blames, blame{cause.Reason, cause.Finalizer})
	key := causeKey{reason: cause.Reason, object: cause.Object}
	if cause.Reason.definition().perFinalizer {
		key.finalizer = cause.Finalizer
	}
	kept, seen := w.causes[key]
	if !seen {
		kept = cause
		w.causes[key] = cause
		w.graph.Causes = append(w.graph.Causes, cause)
		if cause.alike == "" {
			cause.alike = cause.Object.String()
		} else if cause.Object == n.Object.Reference() {
			cause.alike += fmt.Sprintf(" %s %s %t", n.Object.Kind, cause.Finalizer, n.finalizer(cause.Finalizer).NothingToClean != "")
		}
		cause.alike = string(cause.Reason) + " " + cause.alike
	}
	if kept.Finalizer != cause.Finalizer {
		kept.Finalizer = ""
	}
	if !slices.Contains(n.Causes, kept) {
		n.Causes = append(n.Causes, kept)
		kept.Blocks = append(kept.Blocks, n.Object)
	}
	return kept
}

// obstruct is blame for a cause that keeps every controller from the object, so
// that its finalizers are not judged. Obstacles stack: the other checks still run.
func (w *walk) obstruct(n *Node, cause *Cause) *Cause {
	n.obstructed = true
	return w.blame(n, cause)
}
