package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/lastrites/lastrites/internal/kube"
)

// checkAdmission reports whether admission stops a write that the object's deletion needs.
func (w *walk) checkAdmission(n *Node) bool {
	object := n.Object
	var writes []write
	if n.awaitsDelete || object.Terminating() && object.Kind.GroupKind() == pods && !shutDown(object.ObjectMeta) {
		writes = append(writes, write{object: object, operation: admissionv1.Delete})
	}
	if object.Terminating() && slices.Equal(object.Finalizers, []string{crdFinalizer}) && w.loadBody(n) {
		// The API server drops this finalizer as it writes the CRD's status.
		writes = append(writes, write{object: n.Object, operation: admissionv1.Update, subresource: "status"})
	} else if object.Terminating() && len(object.Finalizers) > 0 {
		writes = append(writes, write{object: object, operation: admissionv1.Update, unfinalizes: true})
	}
	if object.Terminating() && len(object.SpecFinalizers()) > 0 {
		writes = append(writes, write{object: object, operation: admissionv1.Update, subresource: "finalize"})
	}
	stopped := false
	for _, r := range writes {
		stopped = w.checkWrite(n, r) || stopped
	}
	return stopped
}

// checkUnlinking covers the orphan finalizer, which stays until every
// dependent has been edited.
func (w *walk) checkUnlinking(n *Node) {
	for _, dependent := range w.dependentsOf(n) {
		w.checkWrite(n, write{object: dependent, operation: admissionv1.Update})
	}
}

// gauntlet is what the configuration puts in one write's way.
type gauntlet struct {
	// hooks may be called, and those in certain are.
	hooks, certain []*webhook
	// denier certainly refuses, with the message denial. doubtful may.
	denier   *policy
	denial   string
	doubtful []string
	// class is the same for writes that meet the same.
	class string
}

func (w *walk) gauntletOf(r write, configuration *admission) gauntlet {
	var g gauntlet
	class := []byte(strings.Join(append([]string{
		r.object.Kind.String(), string(r.operation), r.subresource, strconv.FormatBool(r.unfinalizes),
	}, r.object.Finalizers...), " "))
	// Admission never applies to its own configuration.
	if r.object.Kind.Group != admissionv1.GroupName {
		in := w.inputsOf(r)
		for i, hook := range configuration.webhooks {
			if called := w.calls(hook, r, in); called != no {
				class = fmt.Append(class, " webhook", i, called)
				g.hooks = append(g.hooks, hook)
				if called == yes {
					g.certain = append(g.certain, hook)
				}
			}
		}
		for i, p := range configuration.policies {
			denies, message := w.denies(p, r, in)
			if denies == yes && g.denier == nil {
				g.denier, g.denial = p, message
			} else if denies == maybe {
				g.doubtful = append(g.doubtful, p.Name)
			}
			if denies != no {
				class = fmt.Append(class, " policy", i, denies)
			}
		}
	}
	g.class = string(class)
	return g
}

// checkWrite takes a dry run's word where there is one. A dry run stops at its
// first failure, so the configuration answers for whatever is behind that.
func (w *walk) checkWrite(n *Node, r write) bool {
	configuration := w.admissionConfiguration(w.ctx)
	for _, list := range configuration.failed {
		w.unlisted(list)
	}
	g := w.gauntletOf(r, configuration)
	// Without admission, only a schema can refuse, and only a change.
	if len(g.hooks)+len(g.doubtful)+len(configuration.failed) == 0 && g.denier == nil && !r.unfinalizes {
		return false
	}

	var t trial
	if r.operation == admissionv1.Update && w.stranded(r.object) {
		t.err = errors.New("the namespace is gone")
	} else if !slices.ContainsFunc(g.certain, func(hook *webhook) bool { return hook.failure != "" }) {
		t = w.try(r, g.class, g.hooks)
	}
	if t.outcome == accepted {
		return false
	}

	stopped := t.outcome == refused || g.denier != nil
	culprit := g.culprit(t)
	if culprit != nil {
		configuration.markDead(culprit, t.err)
	} else if t.outcome == uncallable {
		stopped = true
		w.blameWebhook(n, r, &webhook{ValidatingWebhook: admissionv1.ValidatingWebhook{Name: t.webhook}, failure: "A dry run fails: " + excuse(t.err)})
	}
	for _, hook := range g.hooks {
		applies := hook == culprit || slices.Contains(g.certain, hook)
		switch {
		case !hook.failsClosed() || t.outcome == refused && t.webhook == hook.Name:
		case applies && (hook.failure != "" || w.webhookTrouble(hook) != ""):
			stopped = true
			w.blameWebhook(n, r, hook)
		case t.outcome != refused:
			w.couldNot("test the webhook", hook.Name, untestable(t))
		}
	}

	switch {
	case t.outcome == refused:
		w.blameRefusal(n, r, t.err.Error(), t.object)
	case g.denier != nil:
		w.blameRefusal(n, r, fmt.Sprintf("ValidatingAdmissionPolicy '%s' with binding '%s' denies it: %s", g.denier.Name, g.denier.binding.Name, g.denial), r.object)
	case !stopped && !w.stranded(r.object) && !conversionFailed(t.err):
		w.couldNot("dry-run the "+r.String()+" of", r.object.Kind.String(), t.err)
		for _, name := range g.doubtful {
			w.couldNot("evaluate the admission policy", name, errors.New("it needs a dry run"))
		}
	}
	return stopped
}

func untestable(t trial) error {
	if t.outcome == untried && t.err != nil {
		return fmt.Errorf("no dry run: %s", excuse(t.err))
	}
	return errors.New("a dry run does not get that far")
}

// culprit is the webhook that a dry run could not call. Names are unique only
// within a configuration, so the address tells namesakes apart.
func (g gauntlet) culprit(t trial) *webhook {
	suspects := slices.DeleteFunc(slices.Clone(g.hooks), func(hook *webhook) bool { return !hook.failsClosed() })
	if timedOut(t.err) && t.outcome == untried && len(g.hooks) == 1 && len(suspects) == 1 && *cmp.Or(suspects[0].TimeoutSeconds, new(int32)) > usualWebhookSeconds {
		return suspects[0]
	}
	suspects = slices.DeleteFunc(suspects, func(hook *webhook) bool { return t.outcome != uncallable || hook.Name != t.webhook })
	if len(suspects) > 1 {
		suspects = slices.DeleteFunc(suspects, func(hook *webhook) bool { return !strings.Contains(t.err.Error(), hook.address()) })
	}
	if len(suspects) == 0 {
		return nil
	}
	return suspects[0]
}

func (w *walk) webhookTrouble(hook *webhook) string {
	if service := hook.ClientConfig.Service; service != nil {
		return w.service(service.Namespace, service.Name).trouble
	}
	return ""
}

func (w *walk) blameWebhook(n *Node, r write, hook *webhook) {
	configuration := hook.configuration
	remedy := w.repair(n, "Get the webhook running, or delete its configuration if it is gone for good. Or bypass it for just these objects.")
	if configuration == nil {
		// All that is known is the webhook's own name.
		configuration = named(kube.Kind{Group: admissionv1.GroupName, Version: "v1", Kind: "WebhookConfiguration"}, "", hook.Name)
		remedy = Remedy{"Have an administrator find the webhook's configuration.",
			[]Command{w.kubectl("", "get", "mutatingwebhookconfigurations,validatingwebhookconfigurations")}}
	}
	cause := newCause(AdmissionWebhookUnavailable, configuration.Reference(), soleFinalizer(n),
		fmt.Sprintf("The webhook %s cannot be called and fails closed, so every %s that it covers is refused.", hook.Name, r), remedy)
	cause.Webhooks = &DeadWebhooks{Configuration: hook.configuration}
	cause = w.blame(n, cause)

	calls := &cause.Webhooks.Calls
	i := slices.IndexFunc(*calls, func(call *BlockedCall) bool { return call.Webhook == hook.Name && call.Operation == r.operation })
	if i < 0 {
		i, *calls = len(*calls), append(*calls, &BlockedCall{Webhook: hook.Name, Operation: r.operation})
		cause.note(fmt.Sprintf("%s covers the %s of %s.", hook.Name, r, r.object), cmp.Or(w.webhookTrouble(hook), hook.failure))
	}
	if call := (*calls)[i]; len(call.Objects) == 0 || call.Objects[len(call.Objects)-1] != r.object {
		call.Objects = append(call.Objects, r.object)
	}
}

func (w *walk) blameRefusal(n *Node, r write, refusal string, tried *kube.Object) {
	what := "the removal of its finalizers"
	if !r.unfinalizes {
		what = "its " + r.String()
	}
	cause := newCause(UpdateRejected, r.object.Reference(), soleFinalizer(n),
		fmt.Sprintf("The API server refuses %s: %s", what, quote(refusal)),
		Remedy{"Do what the refusal asks, or ask its owner for an exception. lastrites never bypasses a working webhook or policy.",
			[]Command{w.kubectl(r.object.Namespace, "edit", target(r.object))}})
	cause.alike = strings.ReplaceAll(refusal, `"`+tried.Name+`"`, "")
	if tried.UID != r.object.UID {
		cause.note(fmt.Sprintf("The dry run was of %s, which the same admission rules cover.", tried))
	}
	w.blame(n, cause)
}
