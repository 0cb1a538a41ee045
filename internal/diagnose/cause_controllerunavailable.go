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
	advice, command := w.start(down)
	remedy := w.finish(n, finalizer, advice, command)
	if w.closed(down.Namespace) {
		remedy = w.deadEnd(n, finalizer, "The controller's own namespace is being deleted, so it cannot be started again there.")
	}
	message := fmt.Sprintf("%s %s, so nothing removes its finalizers.", down, down.trouble())
	cause := newCause(ControllerUnavailable, down.Object, finalizer.Name, message, remedy)
	cause.stopped = down
	w.blame(n, cause)
	return true
}

func (w *walk) start(down *workload) (advice string, command Command) {
	if down.scaledToZero && !down.Terminating() {
		return "Unless it was stopped on purpose, start the controller.", w.kubectlOn(down.Object, "scale", "--replicas=1")
	}
	return "Get the controller running, and it finishes the deletion.", w.kubectlOn(down.Object, "describe")
}

// workloadEvidence quotes what the workload and one of its Pods say is wrong.
func (w *walk) workloadEvidence(_ *Node, cause *Cause) []string {
	down := cause.stopped
	full, err := w.withBody(down.Object)
	w.couldNot("read", down.Kind.String(), err)
	facts := w.statusFacts(full)
	for _, pod := range w.listKind(pods, down.Namespace, false).objects {
		if selectorMatches(down.selector, pod.Labels) == yes {
			return append(facts, w.podFailure(pod))
		}
	}
	return facts
}
