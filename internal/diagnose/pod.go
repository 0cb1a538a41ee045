package diagnose

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
)

const jobFinalizer = "batch.kubernetes.io/job-tracking"

// Graceful reports whether an object is a Pod that is still within its grace period.
func Graceful(object *kube.Object, now time.Time) bool {
	return object.Kind.GroupKind() == pods && object.Terminating() && !shutDown(object.ObjectMeta) && now.Before(object.DeletionTimestamp.Time)
}

// shutDown reports whether a Pod's deletion no longer waits for its kubelet.
func shutDown(pod metav1.ObjectMeta) bool {
	return pod.DeletionTimestamp != nil && (pod.DeletionGracePeriodSeconds == nil || *pod.DeletionGracePeriodSeconds == 0)
}

// checkKubelet reports whether the object is a Pod whose kubelet has yet to
// confirm that it stopped, and says why.
func (w *walk) checkKubelet(n *Node, obstructed bool) bool {
	var pod corev1.Pod
	if n.Object.Kind.GroupKind() != pods || shutDown(n.Object.ObjectMeta) || !w.decode(n, &pod) || pod.Spec.NodeName == "" {
		return false
	}
	name := pod.Spec.NodeName
	node, err := w.find(w.ctx, nodes, "", name)
	w.couldNot("read the Node", name, err)
	if kube.Absent(err) {
		w.blame(n, newCause(NodeUnreachable, named(w.served[nodes].Kind, "", name).Reference(), "",
			fmt.Sprintf("The Node %s no longer exists, so no kubelet can confirm that its Pods have stopped.", name),
			Remedy{"Kubernetes removes such Pods within about a minute. If it does not, check that kube-controller-manager is running.",
				[]Command{w.kubectl("", "get", "pods", "--all-namespaces", "--field-selector=spec.nodeName="+name)}}))
		return true
	}
	if trouble := nodeTrouble(node); trouble != "" {
		cause := w.blame(n, newCause(NodeUnreachable, node.Reference(), "",
			fmt.Sprintf("The kubelet of %s does not confirm that its Pods have stopped. They may still be running.", name),
			Remedy{"Bring the Node back. Or, only once the machine is known to be off, mark it out of service, which force-deletes its Pods.",
				[]Command{w.kubectl("", "describe", target(node))}}.
				or(w.kubectl("", "taint", "node", name, corev1.TaintNodeOutOfService+"=nodeshutdown:NoExecute"))))
		cause.note(trouble)
		cause.Forcing = []string{"A force-deleted Pod may go on running and writing while its replacement starts on the same data."}
		return true
	}
	if !obstructed {
		message := fmt.Sprintf("Its grace period is over, and the kubelet of %s has not confirmed that it stopped.", name)
		if Graceful(n.Object, time.Now()) {
			message = "It is still within its grace period."
		}
		cause := newCause(FinalizerPending, n.Object.Reference(), "", message,
			Remedy{"Wait for its containers to stop. If they do not, read its Events and the kubelet's log.", []Command{w.kubectl(pod.Namespace, "describe", target(n.Object))}})
		cause.alike = message
		w.blame(n, cause)
	}
	return true
}

// nodeTrouble is empty for a Node that is ready, or of which nothing is known.
func nodeTrouble(object *kube.Object) string {
	var node struct {
		Status struct {
			Conditions []condition `json:"conditions"`
		} `json:"status"`
	}
	if object == nil || object.Decode(&node) != nil {
		return ""
	}
	for _, c := range node.Status.Conditions {
		if c.Type == string(corev1.NodeReady) {
			if c.Status == "True" {
				return ""
			}
			return c.String()
		}
	}
	return "The Node has never reported that it is ready."
}
