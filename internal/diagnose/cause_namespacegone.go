package diagnose

import "fmt"

// NamespaceGone is a namespace that was removed with objects inside. It names the stranded object.
const NamespaceGone Reason = "NamespaceGone"

func init() {
	register(definition{reason: NamespaceGone, Traits: Traits{Repairable, Lasts}, ofObject: (*walk).checkStranded})
}

func (w *walk) checkStranded(n *Node) {
	if !n.Doomed || !w.stranded(n.Object) {
		return
	}
	remedy := w.repair(n, "Bring the namespace back for long enough to finish what is in it.")
	if !n.Object.Terminating() {
		remedy = advise("Delete it, or create the namespace again to keep it.", w.kubectlOn(n.Object, "delete", "--wait=false"))
	}
	cause := newCause(NamespaceGone, n.Object, n.soleFinalizer(),
		fmt.Sprintf("The namespace %s was removed with this still inside, so every edit is refused.", n.Object.Namespace), remedy)
	cause.alike = fmt.Sprint(n.Object.Namespace, n.Object.Terminating())
	w.obstruct(n, cause)
}
