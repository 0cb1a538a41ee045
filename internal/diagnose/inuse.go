package diagnose

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
)

const (
	claimFinalizer  = "kubernetes.io/pvc-protection"
	volumeFinalizer = "kubernetes.io/pv-protection"
)

var disruptionBudgets = schema.GroupKind{Group: "policy", Kind: "PodDisruptionBudget"}

// followUsers leads to the objects for whose sake a finalizer stays.
func (w *walk) followUsers(n *Node, finalizer *Finalizer) {
	uses := w.Catalog.UsesOf(n.Object, finalizer.Name)
	if len(uses) == 0 {
		return
	}
	if !w.loadBody(n) {
		n.Incomplete, finalizer.inUse = true, true
		return
	}
	users, err := w.users.Users(w.ctx, n.Object, uses)
	w.couldNot("find the users of", n.Object.Kind.String(), err)
	n.Incomplete = n.Incomplete || err != nil
	finalizer.Users, finalizer.inUse = users, len(users) > 0 || err != nil
	for _, user := range users {
		child := w.link(n, finalizer.Name, UsedBy, user)
		// What really uses a volume is the Pod behind its claim.
		if finalizer.Name == volumeFinalizer && !user.Terminating() {
			for i := range child.Finalizers {
				w.followUsers(child, &child.Finalizers[i])
			}
		}
	}
}

// listUsers shares the snapshot's lists, unless the server is to filter.
func (s *snapshot) listUsers(ctx context.Context, kind kube.Served, query kube.Query) ([]*kube.Object, error) {
	if query.Fields == "" {
		list := s.list(ctx, kind, query.Namespace, true)
		return list.objects, list.err
	}
	query.PageTimeout = s.Timeout
	return s.Client.List(ctx, kind.Kind, query)
}

// checkUsers blames the users that nothing is deleting.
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
	cause := newCause(InUse, user.Reference(), finalizer,
		fmt.Sprintf("%s uses the %s, and is not being deleted.", user, n.Object.Kind.Kind),
		Remedy{"If the deletion is meant, have it use another, or delete it. The finalizer is doing its job until then.",
			[]Command{w.kubectl(user.Namespace, "describe", target(user))}})
	var pod corev1.Pod
	isPod := user.Kind.GroupKind() == pods && user.Decode(&pod) == nil

	switch used := n.Object.Kind.GroupKind(); {
	case isPod && used == nodes:
		w.explainDrain(cause, user)
	case isPod && used == claims:
		cause.note(fmt.Sprintf("It is %s on Node %s and mounts the claim %s.", pod.Status.Phase, pod.Spec.NodeName, n.Object.Name))
		cause.Steps = Remedy{"If the deletion is meant, stop the Pod. The claim then goes, and its data can go with it for good: copy it out first.",
			[]Command{w.kubectl(user.Namespace, "delete", target(user))}}
		if !n.Object.Terminating() {
			cause.Steps.Advice = "If the deletion is meant, stop the Pod and delete the claim. Its data can go for good: copy it out first."
			cause.Steps.Commands = append(cause.Steps.Commands, w.kubectl(user.Namespace, "delete", target(n.Object)))
		}
	case used == volumes:
		cause.Steps = Remedy{"Delete the claim, if its data is no longer needed. That cannot be undone.",
			[]Command{w.kubectl(user.Namespace, "delete", target(user))}}
	}
	if owner := metav1.GetControllerOf(user); owner != nil {
		cause.note(quote(fmt.Sprintf("%s %s owns the %s, and may create it again.", owner.Kind, owner.Name, user.Kind.Kind)))
	}
	w.blame(n, cause)
}

// explainDrain says what keeps a Pod on a Node that is being deleted. It never
// offers to delete the Pod, which would go round its budget.
func (w *walk) explainDrain(cause *Cause, pod *kube.Object) {
	cause.Message = fmt.Sprintf("%s is still on the Node, which has to be drained first.", pod)
	cause.Steps.Advice = "See why it has not been evicted. The Node's deletion goes on once its Pods have moved."

	list := w.listKind(w.ctx, disruptionBudgets, pod.Namespace, true)
	w.unlisted(list)
	for _, object := range list.objects {
		var budget policyv1.PodDisruptionBudget
		if object.Decode(&budget) != nil || budget.Status.DisruptionsAllowed > 0 {
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil || !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		cause.Message += fmt.Sprintf(" %s allows no eviction.", object)
		cause.note(fmt.Sprintf("%s wants %d healthy Pods, and has %d.", object, budget.Status.DesiredHealthy, budget.Status.CurrentHealthy))
		cause.Steps = Remedy{"Make room in the disruption budget: run another replica, or relax it if the Pod may stop.",
			[]Command{w.kubectl(object.Namespace, "describe", target(object))}}
	}
}

// podsOn lists the Pods that Kubernetes force-deletes once a Node has gone.
func (w *walk) podsOn(node *kube.Object) ([]*kube.Object, error) {
	return w.listUsers(w.ctx, w.served[pods], kube.Query{Fields: "spec.nodeName=" + node.Name})
}
