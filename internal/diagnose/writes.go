package diagnose

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/internal/kube"
)

// answer is what admission does to one write.
type answer struct {
	kube.Write
	// dead are the webhooks in its way that cannot be called.
	dead []*webhook
	// refusal, if any, is the one given to tried, which is this object or one like it.
	refusal string
	tried   *kube.Object
	// undone means that the write is accepted and changed back, by one of the mutators if there are any.
	undone   bool
	mutators []*webhook
}

// admissionOf answers for every write that an object's deletion still needs.
func (w *walk) admissionOf(n *Node) []answer {
	if n.answers == nil {
		for _, write := range w.writesOf(n) {
			n.answers = append(n.answers, w.admit(write))
		}
		for _, write := range w.laterWrites(n) {
			// A refusal may not apply once the object is being deleted. A dead webhook will.
			if len(w.chainOf(write).hooks) > 0 {
				n.answers = append(n.answers, answer{Write: write, dead: w.admit(write).dead})
			}
		}
	}
	return n.answers
}

// foresees reports whether an object is live, and a plan is to take it. One plan then covers what is in its way.
func (w *walk) foresees(n *Node) bool { return w.removing && n.Doomed && !n.Object.Terminating() }

// laterWrites are those that a live object needs once its turn comes.
func (w *walk) laterWrites(n *Node) (writes []kube.Write) {
	if !w.foresees(n) {
		return nil
	}
	if !n.due {
		writes = append(writes, kube.Write{Object: n.Object, Operation: admissionv1.Delete})
	}
	if len(n.Object.Finalizers) > 0 {
		writes = append(writes, kube.Write{Object: n.Object, Operation: admissionv1.Update, Unfinalizes: true})
	}
	return writes
}

func (w *walk) writesOf(n *Node) (writes []kube.Write) {
	if n.awaitsDelete || stopping(n.Object) {
		writes = append(writes, kube.Write{Object: n.Object, Operation: admissionv1.Delete})
	}
	if !n.Object.Terminating() {
		return writes
	}
	if slices.Equal(n.Object.Finalizers, []string{crdFinalizer}) && w.loadBody(n) {
		// The API server drops this finalizer as it writes the CRD's status.
		writes = append(writes, kube.Write{Object: n.Object, Operation: admissionv1.Update, Subresource: "status"})
	} else if len(n.Object.Finalizers) > 0 {
		writes = append(writes, kube.Write{Object: n.Object, Operation: admissionv1.Update, Unfinalizes: true})
	}
	if len(n.Object.SpecFinalizers()) > 0 {
		writes = append(writes, kube.Write{Object: n.Object, Operation: admissionv1.Update, Subresource: "finalize"})
	}
	// This finalizer stays until every dependent has been edited.
	if slices.Contains(n.Object.Finalizers, metav1.FinalizerOrphanDependents) {
		for _, dependent := range w.dependentsOf(n) {
			writes = append(writes, kube.Write{Object: dependent, Operation: admissionv1.Update})
		}
	}
	return writes
}

// blameWrite takes a stopped write for an obstacle only if it is to the object itself.
func (w *walk) blameWrite(n *Node, write kube.Write, cause *Cause) *Cause {
	if write.Object.UID == n.Object.UID {
		return w.obstruct(n, cause)
	}
	return w.blame(n, cause)
}

// admissionChain is what the configuration puts in one write's way.
type admissionChain struct {
	// hooks may be called, and those in certain are.
	hooks, certain []*webhook
	// denial is that of a policy that certainly refuses. The doubtful policies may.
	denial   string
	doubtful []string
	// class is the same for writes that meet the same.
	class string
}

func (w *walk) chainOf(write kube.Write) admissionChain {
	object := write.Object
	chain := admissionChain{class: fmt.Sprintln(object.Kind, write.Operation, write.Subresource, write.Unfinalizes, object.Finalizers)}
	// Admission never applies to its own configuration.
	if object.Kind.Group == admissionv1.GroupName {
		return chain
	}
	in := w.inputsOf(write)
	for i, hook := range w.admission().webhooks {
		called := w.calls(hook, write, in)
		if called != no {
			chain.class += fmt.Sprintln("webhook", i, called)
			chain.hooks = append(chain.hooks, hook)
		}
		if called == yes {
			chain.certain = append(chain.certain, hook)
		}
	}
	for i, p := range w.admission().policies {
		denies, message := w.denies(p, write, in)
		if denies != no {
			chain.class += fmt.Sprintln("policy", i, denies)
		}
		if denies == maybe {
			chain.doubtful = append(chain.doubtful, p.Name)
		}
		if denies == yes && chain.denial == "" {
			chain.denial = fmt.Sprintf("ValidatingAdmissionPolicy '%s' with binding '%s' denies it: %s", p.Name, p.binding.Name, message)
		}
	}
	return chain
}

// admit takes a dry run's word where there is one. A dry run stops at its first
// failure, so the configuration answers for whatever is behind that.
func (w *walk) admit(write kube.Write) answer {
	unread := w.admission().failed
	for _, list := range unread {
		w.unlisted(list)
	}
	chain := w.chainOf(write)
	// Without admission, only a schema can refuse, and only a change.
	if len(chain.hooks)+len(chain.doubtful)+len(unread) == 0 && chain.denial == "" && !write.Unfinalizes {
		return answer{}
	}
	t := w.try(write, chain)
	if t.outcome == accepted || w.stoppedByHookThatGoes(chain, t) {
		spared := func(hook *webhook) bool { return hook.failsOpen() || w.wouldNotAnswer(hook.ClientConfig.Service) == "" }
		return answer{Write: write, dead: slices.DeleteFunc(chain.certain, spared)}
	}

	found := answer{Write: write, dead: w.deadHooks(chain, t), refusal: chain.denial, tried: write.Object}
	if t.outcome == refused {
		found.refusal = t.err.Error()
		found.tried = t.object
		found.undone = errors.Is(t.err, kube.ErrFinalizersPutBack)
		found.mutators = slices.DeleteFunc(slices.Clone(chain.hooks), func(hook *webhook) bool { return !hook.mutates() })
	}
	if found.refusal == "" && len(found.dead) == 0 && !w.stranded(write.Object) && !kube.ConversionFailed(t.err) {
		w.couldNot("dry-run the "+write.String()+" of", write.Object.Kind.String(), t.err)
		for _, name := range chain.doubtful {
			w.couldNot("evaluate the admission policy", name, errors.New("it needs a dry run"))
		}
	}
	return found
}

// stoppedByHookThatGoes reports whether a dry run failed at a webhook whose configuration an imagined deletion takes.
func (w *walk) stoppedByHookThatGoes(chain admissionChain, t trial) bool {
	isIt := func(hook *webhook) bool { return hook.Name == t.webhook }
	return w.future != nil && !slices.ContainsFunc(chain.hooks, isIt) && slices.ContainsFunc(w.future.present.admission().webhooks, isIt)
}

// deadHooks warns of those that are neither proved dead nor seen to work.
func (w *walk) deadHooks(chain admissionChain, t trial) (dead []*webhook) {
	culprit := chain.culprit(t)
	if culprit != nil {
		w.admission().markDead(culprit, t.err)
	} else if t.outcome == uncallable {
		unlisted := admissionv1.ValidatingWebhook{Name: t.webhook}
		dead = append(dead, &webhook{ValidatingWebhook: unlisted, failure: "A dry run fails: " + excuse(t.err)})
	}
	for _, hook := range chain.hooks {
		works := t.outcome == refused && (t.webhook == hook.Name || errors.Is(t.err, kube.ErrFinalizersPutBack))
		applies := hook == culprit || slices.Contains(chain.certain, hook)
		switch {
		case hook.failsOpen() || works:
		case applies && (hook.failure != "" || w.service(hook.ClientConfig.Service).trouble != ""):
			dead = append(dead, hook)
		case t.outcome == untried && t.err != nil:
			w.couldNot("test the webhook", hook.Name, errors.New("no dry run: "+excuse(t.err)))
		case t.outcome != refused:
			w.couldNot("test the webhook", hook.Name, errors.New("a dry run does not get that far"))
		}
	}
	return dead
}

// culprit is the webhook that a dry run could not call. Names are unique only
// within a configuration, so the address tells namesakes apart.
func (c admissionChain) culprit(t trial) *webhook {
	suspects := slices.DeleteFunc(slices.Clone(c.hooks), (*webhook).failsOpen)
	alone := len(c.hooks) == 1 && len(suspects) == 1
	if alone && t.outcome == untried && timedOut(t.err) && ptr.Deref(suspects[0].TimeoutSeconds, 0) > usualWebhookSeconds {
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
