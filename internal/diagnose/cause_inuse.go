package diagnose

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
)

// InUse is an object that nothing is deleting, and for whose sake a finalizer stays. It names that user.
const InUse Reason = "InUse"

func init() {
	register(definition{reason: InUse, Traits: Traits{StaysUnlessForced, Lasts}, ofObject: (*walk).checkUsers, perFinalizer: true})
}

func (w *walk) checkUsers(n *Node) {
	blamed := map[*Node]bool{}
	for _, finalizer := range n.Finalizers {
		for _, object := range finalizer.Users {
			user := w.nodes[keyOf(object)]
			passesOn := n.Object.Kind.GroupKind() == volumes && len(user.Causes) > 0
			if !user.Doomed && !passesOn && !blamed[user] {
				blamed[user] = true
				w.blameUser(n, finalizer.Name, object)
			}
		}
	}
}

func (w *walk) blameUser(n *Node, finalizer string, user *kube.Object) {
	cause := newCause(InUse, user, finalizer,
		fmt.Sprintf("%s uses the %s, and is not being deleted.", user, n.Object.Kind.Kind),
		advise("If the deletion is meant, have it use another, or delete it. The finalizer is doing its job until then.",
			w.kubectlOn(user, "describe")))
	var pod corev1.Pod
	isPod := user.Kind.GroupKind() == pods && user.Decode(&pod) == nil

	switch used := n.Object.Kind.GroupKind(); {
	case isPod && used == nodes:
		w.explainDrain(cause, user)
	case isPod && used == claims:
		cause.note(fmt.Sprintf("It is %s on Node %s and mounts the claim %s.", pod.Status.Phase, pod.Spec.NodeName, n.Object.Name))
		cause.Steps = advise("If the deletion is meant, stop the Pod. The claim then goes, and its data can go with it for good: "+
			"copy it out first.", w.kubectlOn(user, "delete"))
		if !n.Object.Terminating() {
			cause.Steps = advise("If the deletion is meant, stop the Pod and delete the claim. Its data can go for good: copy it out first.",
				w.kubectlOn(user, "delete"), w.kubectlOn(n.Object, "delete"))
		}
	case used == volumes:
		cause.Steps = advise("Delete the claim, if its data is no longer needed. That cannot be undone.", w.kubectlOn(user, "delete"))
	}
	if owner := metav1.GetControllerOf(user); owner != nil {
		cause.note(quote(fmt.Sprintf("%s %s owns the %s, and may create it again.", owner.Kind, owner.Name, user.Kind.Kind)))
	}
	w.offerRescue(n, finalizer, w.blame(n, cause))
}

// explainDrain says what keeps a Pod on a Node that is being deleted. It never
// offers to delete the Pod, which would go round its budget.
func (w *walk) explainDrain(cause *Cause, pod *kube.Object) {
	cause.Message = fmt.Sprintf("%s is still on the Node, which has to be drained first.", pod)
	cause.Steps.Advice = "See why it has not been evicted. The Node's deletion goes on once its Pods have moved."

	list := w.listKind(schema.GroupKind{Group: policyv1.GroupName, Kind: "PodDisruptionBudget"}, pod.Namespace, true)
	w.unlisted(list)
	for _, object := range list.objects {
		var budget policyv1.PodDisruptionBudget
		if object.Decode(&budget) != nil || budget.Status.DisruptionsAllowed > 0 {
			continue
		}
		if budget.Spec.Selector == nil || selectorMatches(budget.Spec.Selector, pod.Labels) != yes {
			continue
		}
		cause.Message += fmt.Sprintf(" %s allows no eviction.", object)
		cause.note(fmt.Sprintf("%s wants %d healthy Pods, and has %d.", object, budget.Status.DesiredHealthy, budget.Status.CurrentHealthy))
		cause.Steps = advise("Make room in the disruption budget: run another replica, or relax it if the Pod may stop.",
			w.kubectlOn(object, "describe"))
	}
}
