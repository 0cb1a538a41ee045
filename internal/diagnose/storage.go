package diagnose

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
)

const (
	claimFinalizer  = "kubernetes.io/pvc-protection"
	volumeFinalizer = "kubernetes.io/pv-protection"
)

// followClaim leads from a bound volume to its claim, and on to the claim's Pods.
func (w *walk) followClaim(n *Node) {
	var volume corev1.PersistentVolume
	if !w.decode(n, &volume) {
		n.Incomplete = true
		return
	}
	bound := volume.Spec.ClaimRef
	if bound == nil || volume.Status.Phase != corev1.VolumeBound {
		return
	}
	claim, err := w.find(w.ctx, claims, bound.Namespace, bound.Name)
	w.couldNot("read the claim", bound.Namespace+"/"+bound.Name, err)
	if err != nil || bound.UID != "" && bound.UID != claim.UID {
		n.Incomplete = err != nil && !kube.Absent(err)
		return
	}
	w.followUsers(w.link(n, volumeFinalizer, UsedBy, claim))
	// A disk is neither detached nor deleted while its volume is bound.
	for _, finalizer := range n.Object.Finalizers {
		if finalizer == "kubernetes.io/pv-controller" || strings.HasPrefix(finalizer, "external-provisioner.") || strings.HasPrefix(finalizer, "external-attacher/") {
			n.waiting = append(n.waiting, finalizer)
		}
	}
}

func (w *walk) followUsers(n *Node) {
	users := w.users.get(n.Object.Namespace, func() result[map[string][]*kube.Object] {
		list := w.listKind(w.ctx, pods, n.Object.Namespace, true)
		byClaim := map[string][]*kube.Object{}
		for _, object := range list.objects {
			var pod corev1.Pod
			if err := object.Decode(&pod); err != nil {
				return resultOf(byClaim, err)
			}
			for _, claim := range claimsOf(&pod) {
				byClaim[claim] = append(byClaim[claim], object)
			}
		}
		return resultOf(byClaim, list.err)
	})
	w.couldNot("list", "pods", users.err)
	n.Incomplete = n.Incomplete || users.err != nil
	for _, pod := range users.value[n.Object.Name] {
		w.link(n, claimFinalizer, UsedBy, pod)
	}
}

// claimsOf follows the claim protection controller: a scheduled Pod holds its
// claims even after it has finished, and its ephemeral ones until it is shut down.
func claimsOf(pod *corev1.Pod) []string {
	if pod.Spec.NodeName == "" {
		return nil
	}
	var names []string
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		} else if volume.Ephemeral != nil && !shutDown(pod.ObjectMeta) {
			names = append(names, pod.Name+"-"+volume.Name)
		}
	}
	return names
}

// shutDown reports whether a Pod's deletion no longer waits for its kubelet.
func shutDown(pod metav1.ObjectMeta) bool {
	return pod.DeletionTimestamp != nil && (pod.DeletionGracePeriodSeconds == nil || *pod.DeletionGracePeriodSeconds == 0)
}

// checkUsers blames the Pods that hold a claim and that nothing is deleting.
func (w *walk) checkUsers(n *Node) {
	for _, child := range n.Children {
		var pod corev1.Pod
		if child.Doomed || child.Object.Kind.GroupKind() != pods || !w.decode(child.Node, &pod) {
			continue
		}
		remedy := Remedy{"If the deletion is meant, stop the Pod; the claim then goes by itself. If not, copy the data out first.",
			[]Command{w.kubectl(pod.Namespace, "delete", target(child.Object))}}
		if !n.Object.Terminating() {
			remedy.Advice = "If the deletion is meant, stop the Pod and delete the claim. If not, copy the data out first."
			remedy.Commands = append(remedy.Commands, w.kubectl(pod.Namespace, "delete", target(n.Object)))
		}
		cause := w.blame(n, newCause(InUse, child.Object.Reference(), claimFinalizer,
			fmt.Sprintf("%s uses the claim, and is not being deleted.", child.Object), remedy))
		cause.note(fmt.Sprintf("It is %s on Node %s and mounts the claim %s.", pod.Status.Phase, pod.Spec.NodeName, n.Object.Name))
		if owner := metav1.GetControllerOf(&pod); owner != nil {
			cause.note(quote(fmt.Sprintf("%s %s owns the Pod, and may start it again.", owner.Kind, owner.Name)))
		}
	}
}
