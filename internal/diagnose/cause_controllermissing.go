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

	cause := newCause(ControllerMissing, n.Object, finalizer.Name,
		fmt.Sprintf("Only %s removes %s, and it is not in this cluster.", controller.Name, finalizer.Name),
		w.finish(n, finalizer, "Install "+controller.Name+" again, and it finishes the deletion."))
	cause.alike = alike
	cause.note("No Deployment, StatefulSet or DaemonSet looks like it.")
	if controller.Runs == catalog.Anywhere {
		cause.note("It can also be hosted outside the cluster, where it cannot be seen from here.")
	}
	w.blame(n, cause)
	return true
}
