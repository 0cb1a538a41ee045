package diagnose

import (
	"fmt"
	"regexp"

	"github.com/lastrites/lastrites/internal/kube"
)

// NamespaceTerminating is a cleanup that has to create something in a namespace that is being deleted. It names the blocked object.
const NamespaceTerminating Reason = "NamespaceTerminating"

func init() {
	register(definition{
		reason:       NamespaceTerminating,
		Traits:       Traits{Overdue, Lasts},
		ofFinalizer:  (*walk).checkCreation,
		evidence:     (*walk).statusEvidence,
		perFinalizer: true,
	})
}

// refusedCreation is the API server's own wording.
var refusedCreation = regexp.MustCompile(`unable to create new content in namespace ([a-z0-9-]+) because it is being terminated`)

func (w *walk) checkCreation(n *Node, finalizer Finalizer) bool {
	if finalizer.state.down() {
		return false
	}
	message := w.whatCannotBeCreated(n, finalizer)
	if message == "" {
		return false
	}
	cause := newCause(NamespaceTerminating, n.Object, finalizer.Name, message,
		w.deadEnd(n, finalizer, "No retry can succeed, since a namespace's deletion cannot be taken back."))
	cause.alike = n.Object.Namespace
	w.blame(n, cause)
	return true
}

func (w *walk) whatCannotBeCreated(n *Node, finalizer Finalizer) string {
	const message = "Its cleanup has to create %s in the namespace %s, which is being deleted and takes nothing new."
	for _, said := range w.complaintsOf(n) {
		if match := refusedCreation.FindStringSubmatch(said.message); match != nil && w.closed(match[1]) {
			return fmt.Sprintf(message, "something", match[1]) + " " + said.text
		}
	}
	if finalizer.entry.Creates != "" && finalizer.NothingToClean == "" && w.closed(n.Object.Namespace) {
		return fmt.Sprintf(message, finalizer.entry.Creates, n.Object.Namespace)
	}
	return ""
}

// closed reports whether a namespace is being deleted, and so takes no new objects.
func (w *walk) closed(name string) bool {
	namespace, _ := w.namespaceOf(named(kube.Secrets, name, ""))
	return namespace != nil && namespace.Terminating()
}
