package diagnose

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube/marks"
)

// followGuard leads from a guarded object to the users whose cleanup still needs it.
func (w *walk) followGuard(n *Node) {
	for _, user := range marks.GuardUsers(n.Object) {
		object, err := w.find(w.ctx, schema.GroupKind{Group: user.Group, Kind: user.Kind}, n.Object.Namespace, user.Name)
		w.couldNot("look for", user.Kind+" "+user.Name, err)
		if err == nil && slices.Contains(object.Finalizers, user.Finalizer) {
			w.link(n, marks.GuardFinalizer, NeededBy, object)
		}
	}
}

// checkGuard blames the guard where no user is on its way out.
func (w *walk) checkGuard(n *Node) {
	var live []string
	for _, child := range n.Children {
		if child.Relation == NeededBy && !child.Doomed {
			live = append(live, child.Object.String())
		}
	}
	release := []Command{w.command(w.Command, n.Object.Namespace, "guard", "release", target(n.Object))}
	message := "Nothing needs it any more, and the credential guard has not let go of it."
	remedy := Remedy{"Get lastrites running, or take the guard off yourself.", release}
	if len(live) > 0 {
		message = fmt.Sprintf("The credential guard keeps it for the cleanup of %s.", some(live, 3))
		remedy.Advice = "It goes when they do, or name another. To delete it regardless, take the guard off."
	} else if slices.Contains(n.waiting, marks.GuardFinalizer) {
		return
	}
	cause := newCause(FinalizerPending, n.Object.Reference(), marks.GuardFinalizer, message, remedy)
	cause.alike = message
	w.blame(n, cause)
}
