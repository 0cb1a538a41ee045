package diagnose

import (
	"fmt"
	"strings"
)

// UpdateRejected is a working webhook, a policy or a schema that refuses a write, or undoes it. It names the blocked object.
const UpdateRejected Reason = "UpdateRejected"

func init() {
	register(definition{reason: UpdateRejected, Traits: Traits{Stays, Lasts}, ofObject: (*walk).checkRefusals})
}

func (w *walk) checkRefusals(n *Node) {
	for _, answer := range w.admissionOf(n) {
		if answer.refusal == "" {
			continue
		}
		cause := w.refused(n, answer)
		if answer.undone {
			cause = w.undone(n, answer)
		}
		cause.alike = strings.ReplaceAll(answer.refusal, `"`+answer.tried.Name+`"`, "")
		if answer.tried.UID != answer.Object.UID {
			cause.note(fmt.Sprintf("The dry run was of %s, which the same admission rules cover.", answer.tried))
		}
		w.blameWrite(n, answer.Write, cause)
	}
}

func (w *walk) refused(n *Node, answer answer) *Cause {
	what := "its " + answer.String()
	if answer.Unfinalizes {
		what = "the removal of its finalizers"
	}
	cause := newCause(UpdateRejected, answer.Object, n.soleFinalizer(),
		fmt.Sprintf("The API server refuses %s: %s", what, quote(answer.refusal)),
		advise("Do what the refusal asks, or ask its owner for an exception. lastrites never bypasses a working webhook or policy.",
			w.kubectlOn(answer.Object, "edit")))
	for _, absent := range w.saidMissing(answer.refusal, answer.Object, nil) {
		if !w.closed(absent.Namespace) {
			cause.Message += fmt.Sprintf(". %s does not exist.", absent)
			cause.Steps = advise("Create the "+absent.Kind.Kind+" that the refusal names again, and the deletion goes on.",
				w.kubectlOn(absent, "get"))
			break
		}
	}
	return cause
}

func (w *walk) undone(n *Node, answer answer) *Cause {
	const advice = "Have its owner limit it to new objects, or leave out those that are being deleted. Until then no strip can work."
	culprit := "an admission policy or webhook"
	command := w.kubectl("get", "mutatingwebhookconfigurations")
	var names []string
	for _, hook := range answer.mutators {
		names = append(names, fmt.Sprintf("the webhook %s of %s", hook.Name, hook.configuration))
		culprit = strings.Join(names, " or ")
		command = w.kubectlOn(answer.mutators[0].configuration, "edit")
	}
	message := "The removal of its finalizers is accepted and changes nothing: a dry run shows that " + culprit + " puts one back."
	return newCause(UpdateRejected, answer.Object, n.soleFinalizer(), message, advise(advice, command))
}
