package diagnose

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/safetext"
)

// DependentsRecreated is a foreground deletion that waits for dependents made after it began. It names the owner.
const DependentsRecreated Reason = "DependentsRecreated"

func init() {
	register(definition{reason: DependentsRecreated, Traits: Traits{Stays, MayPass}, ofObject: (*walk).checkRecreated})
}

func (w *walk) checkRecreated(n *Node) {
	if len(n.recreated) == 0 {
		return
	}
	remedy := advise("Delete it again in the background. It then waits for no dependent, and the garbage collector takes them after it.",
		w.kubectlOn(n.Object, "delete", "--cascade=background", "--wait=false"))
	message := fmt.Sprintf("It waits for its dependents to go, and something makes new ones: %s came after its deletion began.",
		safetext.Some(namesOf(n.recreated), fewFacts))
	// An owner that has a finalizer of the operator's would not go while that is stopped.
	if maker := w.makerOf(n.recreated[0]); maker != nil && len(n.Finalizers) == 1 {
		message += fmt.Sprintf(" That looks like the work of %s.", maker)
		// Whoever makes a dependent chooses its field manager's name, so pasting must stop nothing.
		remedy.Advice += " Or, if that is its operator, stop it until the owner has gone."
		remedy = remedy.or(w.kubectlOn(maker.Object, "scale", "--replicas=0")).
			or(w.kubectlOn(n.Object, "wait", "--for=delete", "--timeout=5m")).
			or(w.kubectlOn(maker.Object, "scale", fmt.Sprint("--replicas=", maker.replicas)))
	}
	cause := newCause(DependentsRecreated, n.Object, metav1.FinalizerDeleteDependents, message, remedy)
	cause.alike = "recreated"
	w.blame(n, cause)
}

// makerOf is the one running workload that an object's field managers lead to, if it can be scaled.
func (w *walk) makerOf(object *kube.Object) *workload {
	all, err := w.workloads()
	w.couldNot("look for controllers among", "the cluster's workloads", err)
	for _, entry := range object.ManagedFields {
		running := slices.DeleteFunc(tracedTo(entry.Manager, all), func(w *workload) bool { return !w.ready || w.replicas == 0 })
		if len(running) == 1 {
			return running[0]
		}
	}
	return nil
}
