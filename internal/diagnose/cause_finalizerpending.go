package diagnose

import (
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/safetext"
)

// FinalizerPending is what is left when no other root cause fits. It names the blocked object.
const FinalizerPending Reason = "FinalizerPending"

func init() {
	register(definition{
		reason:       FinalizerPending,
		Traits:       Traits{Awaited, MayPass},
		ofObject:     (*walk).checkPending,
		evidence:     (*walk).statusEvidence,
		perFinalizer: true,
	})
}

func (w *walk) checkPending(n *Node) {
	if !n.Object.Terminating() || n.obstructed {
		return
	}
	if node := w.awaitedNode(n); node != "" && len(n.Causes) == 0 && !w.notStopping(n) {
		w.blameKubelet(n, node)
	}
	if slices.Contains(n.Object.Finalizers, marks.GuardFinalizer) {
		w.checkGuard(n)
	}
}

// blameKubelet is for a Pod that is not overdue, or whose Node cannot be read.
func (w *walk) blameKubelet(n *Node, node string) {
	message := fmt.Sprintf("Its grace period is over, and the kubelet of %s has not confirmed that it stopped.", node)
	if Graceful(n.Object, w.Now()) {
		message = "It is still within its grace period."
	}
	w.blame(n, pending(n, "", message, advise("Wait for its containers to stop.", w.kubectlOn(n.Object, "describe"))))
}

// checkGuard blames the credential guard where no user is on its way out.
func (w *walk) checkGuard(n *Node) {
	live := slices.DeleteFunc(slices.Clone(n.Children), func(child Edge) bool { return child.Relation != NeededBy || child.Doomed })
	message := "Nothing needs it any more, and the credential guard has not let go of it."
	advice := "Get lastrites running, or take the guard off yourself."
	if len(live) > 0 {
		message = fmt.Sprintf("The credential guard keeps it for the cleanup of %s.", safetext.Some(namesOf(live), fewFacts))
		advice = "It goes when they do, or name another. To delete it regardless, take the guard off."
	} else if slices.Contains(n.waiting, marks.GuardFinalizer) {
		return
	}
	release := w.command(w.Command, n.Object.Namespace, "guard", "release", target(n.Object))
	w.blame(n, pending(n, marks.GuardFinalizer, message, advise(advice, release)))
}

// blameUnexplained is for a finalizer that waits for nothing, and that no check explains.
func (w *walk) blameUnexplained(n *Node, finalizer Finalizer) {
	state := finalizer.state
	message := "The finalizer " + finalizer.Name + " has not been removed, and nothing visible stops its controller."
	remedy := w.finish(n, finalizer, "Find the finalizer's controller and have it run.")
	if state.health == unknown {
		message = "The finalizer " + finalizer.Name + " has not been removed, and its controller could not be found."
	}
	if state.workload != nil {
		remedy = w.finish(n, finalizer, "Read the controller's log; its retries can be 16 minutes apart.", w.logsOf(state.workload))
	}
	topic := message
	switch hook, said := w.runningHook(n, finalizer), w.complaintsOf(n); {
	case hook != nil:
		topic = "hook"
		message = fmt.Sprintf("Its cleanup waits for the hook %s, which has not finished.", hook)
		remedy = w.finish(n, finalizer, "See why the hook does not finish, and mend that.", w.kubectlOn(hook, "describe"))
	case finalizer.Working != "":
		topic = "working"
		message = "The finalizer " + finalizer.Name + " has not been removed yet, and its controller is working on it."
		remedy = advise("Let the controller finish.", w.logsOf(state.workload))
	case len(said) > 0:
		topic = said[0].topic
		message = "Its controller reports: " + said[0].text
		remedy = w.finish(n, finalizer, "Mend what the controller reports; its retries can be 16 minutes apart.",
			w.kubectlOn(n.Object, "describe"))
	}
	cause := pending(n, finalizer.Name, message, remedy)
	cause.alike = topic + state.summary
	cause.note(sentence(finalizer.Working))
	cause.note(sentence(state.summary))
	cause.note(n.doubts...)
	if !slices.Contains(n.Object.Finalizers, finalizer.Name) {
		cause.note("It is in spec.finalizers, which a patch or an edit silently leaves as it is.")
	}
	w.blame(n, cause)
}

func (w *walk) logsOf(controller *workload) Command {
	return w.kubectlOn(controller.Object, "logs", "--tail=50")
}

// runningHook is one that the cleanup has started and waits for, or nil.
func (w *walk) runningHook(n *Node, finalizer Finalizer) *kube.Object {
	for _, hooks := range finalizer.entry.Hooks {
		query, err := hooks.Of(n.Object)
		if err != nil {
			continue
		}
		for _, candidate := range w.labelled(hooks.GroupKind(), query) {
			hook, err := w.withBody(candidate)
			w.couldNot("read", candidate.Kind.String(), err)
			if err == nil && hooks.Holds(hook, n.Object) {
				return hook
			}
		}
	}
	return nil
}

// blameWaiting is for an object that only waits, while nothing below it is stuck.
func (w *walk) blameWaiting(n *Node) {
	message := "Nothing that it waits for is left, so Kubernetes should finish it at its next retry."
	remedy := advise("Wait a minute. If it stays, check that kube-controller-manager is running.", w.kubectlOn(n.Object, "describe"))
	if len(n.Children) > 0 {
		message = fmt.Sprintf("It waits for %s, which nothing has deleted yet.", safetext.Some(namesOf(n.Children), fewFacts))
		remedy = advise("Its controller should delete them. See why it has not.", w.kubectlOn(n.Children[0].Object, "describe"))
	} else if n.Incomplete {
		message = "It may wait for objects that could not be listed."
		remedy = advise("Clear what the warnings name, or ask as a user who may list everything.", w.lastrites(n.Object, "explain"))
	}
	finalizer := n.soleFinalizer()
	if len(n.waiting) > 0 {
		finalizer = n.waiting[0]
	}
	w.blame(n, pending(n, finalizer, message, remedy))
}

// pending is [Overdue] where it is a controller's turn, and not Kubernetes' own.
func pending(n *Node, finalizer, message string, remedy Remedy) *Cause {
	cause := newCause(FinalizerPending, n.Object, finalizer, message, remedy)
	cause.alike = message
	if finalizer != "" && !OnlyWaits(finalizer) {
		cause.Handling = Overdue
	}
	return cause
}
