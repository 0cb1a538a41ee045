package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/catalog"
)

// ControllerMissing is a finalizer whose controller no workload looks like. It names the blocked object.
const ControllerMissing Reason = "ControllerMissing"

func init() {
	register(definition{
		reason: ControllerMissing,
		// The service may stand in for the controller.
		Traits:       Traits{Abandoned, MayPass},
		ofFinalizer:  (*walk).checkControllerMissing,
		evidence:     (*walk).statusEvidence,
		perFinalizer: true,
	})
}

func (w *walk) checkControllerMissing(n *Node, finalizer Finalizer) bool {
	if finalizer.state.health != missing {
		return false
	}
	controller := finalizer.state.controller
	alike := "without " + controller.Name
	sameController := func(below *Cause) bool {
		return strings.HasPrefix(below.alike, string(ControllerMissing)+" "+alike+" ")
	}
	if slices.Contains(n.waiting, finalizer.Name) && slices.ContainsFunc(causesUnder(n), sameController) {
		// It is blamed further down, and this object only waits.
		return true
	}

	message := fmt.Sprintf("Only %s removes %s, and it is not in this cluster.", controller.Name, finalizer.Name)
	cause := newCause(ControllerMissing, n.Object, finalizer.Name, message, w.reinstall(n, finalizer))
	cause.alike = alike
	if other := finalizer.state.workload; other != nil {
		cause.Message = "No controller is set to remove " + finalizer.Name + " here. " + sentence(finalizer.state.summary)
		cause.Steps = w.finish(n, finalizer, "Have the controller's settings cover this object, or start one that does.",
			w.kubectlOn(other.Object, "describe"))
		cause.alike += " but for " + other.String()
	} else {
		cause.note("No Deployment, StatefulSet or DaemonSet looks like it.")
	}
	if controller.Runs == catalog.Anywhere {
		cause.note("It can also be hosted outside the cluster, where it cannot be seen from here.")
	}
	w.blame(n, cause)
	return true
}

// reinstall offers the controller's return only where that can work.
func (w *walk) reinstall(n *Node, finalizer Finalizer) Remedy {
	controller := finalizer.state.controller
	home := strings.ReplaceAll(controller.Namespace, catalog.Beside, n.Object.Namespace)
	switch closed := w.closed(n.Object.Namespace); {
	case w.closed(home):
		return w.deadEnd(n, finalizer, "The namespace in which "+controller.Name+" runs is being deleted, and takes nothing new.")
	case closed && finalizer.entry.Creates != "":
		return w.deadEnd(n, finalizer, "Even "+controller.Name+" could not finish, since the namespace takes nothing new.")
	case closed && home == "":
		return w.finish(n, finalizer, "Install "+controller.Name+" again, outside this namespace, and it finishes the deletion.")
	}
	return w.finish(n, finalizer, "Install "+controller.Name+" again, and it finishes the deletion.")
}
