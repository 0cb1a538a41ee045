package diagnose

import (
	"fmt"
	"strings"
)

// UpdateRejected is a working webhook, a policy or a schema that refuses a write. It names the blocked object.
const UpdateRejected Reason = "UpdateRejected"

func init() {
	register(definition{reason: UpdateRejected, Traits: Traits{Stays, Lasts}, ofObject: (*walk).checkRefusals})
}

func (w *walk) checkRefusals(n *Node) {
	for _, answer := range w.admissionOf(n) {
		if answer.refusal == "" {
			continue
		}
		what := "its " + answer.String()
		if answer.Unfinalizes {
			what = "the removal of its finalizers"
		}
		cause := newCause(UpdateRejected, answer.Object, n.soleFinalizer(),
			fmt.Sprintf("The API server refuses %s: %s", what, quote(answer.refusal)),
			advise("Do what the refusal asks, or ask its owner for an exception. lastrites never bypasses a working webhook or policy.",
				w.kubectlOn(answer.Object, "edit")))
		cause.alike = strings.ReplaceAll(answer.refusal, `"`+answer.tried.Name+`"`, "")
		if answer.tried.UID != answer.Object.UID {
			cause.note(fmt.Sprintf("The dry run was of %s, which the same admission rules cover.", answer.tried))
		}
		w.blameWrite(n, answer.Write, cause)
	}
}
