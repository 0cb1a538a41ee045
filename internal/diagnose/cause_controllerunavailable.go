package diagnose

import "fmt"

// ControllerUnavailable is a controller with no ready replica. It names the workload.
const ControllerUnavailable Reason = "ControllerUnavailable"

func init() {
	register(definition{
		reason:      ControllerUnavailable,
		Traits:      Traits{Abandoned, MayPass},
		ofFinalizer: (*walk).checkControllerUnavailable,
		evidence:    (*walk).workloadEvidence,
	})
}

func (w *walk) checkControllerUnavailable(n *Node, finalizer Finalizer) bool {
	if finalizer.state.health != unavailable {
		return false
	}
	down := finalizer.state.workload
	remedy := w.finish(n, finalizer, "Get the controller running, and it finishes the deletion.", w.kubectlOn(down.Object, "describe"))
	if down.scaledToZero && !down.Terminating() {
		remedy = w.finish(n, finalizer, "Unless it was stopped on purpose, start the controller.",
			w.kubectlOn(down.Object, "scale", "--replicas=1"))
	}
	message := fmt.Sprintf("%s %s, so nothing removes its finalizers.", down, down.trouble())
	w.blame(n, newCause(ControllerUnavailable, down.Object, finalizer.Name, message, remedy))
	return true
}

// workloadEvidence quotes what the workload and one of its Pods say is wrong.
func (w *walk) workloadEvidence(n *Node, cause *Cause) []string {
	var down *workload
	for _, finalizer := range n.Finalizers {
		if found := finalizer.state.workload; found != nil && found.Reference() == cause.Object {
			down = found
		}
	}
	if down == nil {
		return nil
	}
	full, err := w.withBody(down.Object)
	w.couldNot("read", down.Kind.String(), err)
	facts := statusFacts(full)
	for _, pod := range w.listKind(pods, down.Namespace, false).objects {
		if selectorMatches(down.selector, pod.Labels) == yes {
			return append(facts, w.podFailure(pod))
		}
	}
	return facts
}
