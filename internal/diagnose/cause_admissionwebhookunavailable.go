package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/lastrites/lastrites/internal/kube"
)

// AdmissionWebhookUnavailable is a webhook that fails closed, cannot be called,
// and covers a write that the deletion needs. It names the webhook's configuration.
const AdmissionWebhookUnavailable Reason = "AdmissionWebhookUnavailable"

func init() {
	register(definition{reason: AdmissionWebhookUnavailable, Traits: Traits{Repairable, Lasts}, ofObject: (*walk).checkWebhooks})
}

// BlockedCall is one operation that one webhook stops.
type BlockedCall struct {
	Webhook   string
	Operation admissionv1.OperationType
	Objects   []*kube.Object
}

func (w *walk) checkWebhooks(n *Node) {
	for _, answer := range w.admissionOf(n) {
		for _, hook := range answer.dead {
			cause := w.blameWrite(n, answer.Write, w.deadWebhook(n, answer.Write, hook))
			w.addCall(cause, answer.Write, hook)
		}
	}
}

func (w *walk) deadWebhook(n *Node, write kube.Write, hook *webhook) *Cause {
	configuration := hook.configuration
	remedy := w.repair(n, "Get the webhook running, or delete its configuration if it is gone for good. Or bypass it for just these objects.")
	if configuration == nil {
		// All that is known is the webhook's own name.
		configuration = named(kube.Kind{Group: admissionv1.GroupName, Version: "v1", Kind: "WebhookConfiguration"}, "", hook.Name)
		remedy = advise("Have an administrator find the webhook's configuration.",
			w.kubectl("get", "mutatingwebhookconfigurations,validatingwebhookconfigurations"))
	}
	cause := newCause(AdmissionWebhookUnavailable, configuration, n.soleFinalizer(),
		fmt.Sprintf("The webhook %s cannot be called and fails closed, so every %s that it covers is refused.", hook.Name, write), remedy)
	cause.Broken = hook.configuration
	cause.stopped = w.stoppedBehind(hook.ClientConfig.Service)
	return cause
}

func (w *walk) addCall(cause *Cause, write kube.Write, hook *webhook) {
	i := slices.IndexFunc(cause.Calls, func(call BlockedCall) bool { return call.Webhook == hook.Name && call.Operation == write.Operation })
	if i >= 0 {
		cause.Calls[i].Objects = append(cause.Calls[i].Objects, write.Object)
		return
	}
	cause.Calls = append(cause.Calls, BlockedCall{hook.Name, write.Operation, []*kube.Object{write.Object}})
	trouble := cmp.Or(w.service(hook.ClientConfig.Service).trouble, hook.failure)
	cause.note(fmt.Sprintf("%s covers the %s of %s.", hook.Name, write, write.Object), trouble)
}
