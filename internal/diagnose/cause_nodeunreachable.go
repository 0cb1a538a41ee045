package diagnose

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastrites/lastrites/internal/kube"
)

// NodeUnreachable is a Pod whose Node is not ready, or gone. It names the Node.
const NodeUnreachable Reason = "NodeUnreachable"

func init() {
	register(definition{reason: NodeUnreachable, Traits: Traits{Stays, MayPass}, ofObject: (*walk).checkNode})
}

func (w *walk) checkNode(n *Node) {
	name := w.awaitedNode(n)
	if name == "" {
		return
	}
	node, err := w.find(nodes, "", name)
	w.couldNot("read the Node", name, err)
	if kube.Absent(err) {
		w.blame(n, newCause(NodeUnreachable, named(w.served[nodes].Kind, "", name), "",
			fmt.Sprintf("The Node %s no longer exists, so no kubelet can confirm that its Pods have stopped.", name),
			advise("Kubernetes removes such Pods within about a minute. If it does not, check that kube-controller-manager is running.",
				w.kubectl("get", "pods", "--all-namespaces", "--field-selector=spec.nodeName="+name))))
		return
	}
	trouble := nodeTrouble(node)
	if trouble == "" {
		return
	}
	remedy := advise("Bring the Node back. Or, only once the machine is known to be off, mark it out of service, "+
		"which force-deletes its Pods.", w.kubectlOn(node, "describe"))
	fence := w.kubectl("taint", "node", name, corev1.TaintNodeOutOfService+"=nodeshutdown:NoExecute")
	cause := newCause(NodeUnreachable, node, "",
		fmt.Sprintf("The kubelet of %s does not confirm that its Pods have stopped. They may still be running.", name), remedy.or(fence))
	cause.note(trouble)
	cause.Forcing = []string{costOfForcingPod}
	w.blame(n, cause)
}

// nodeTrouble is empty for a Node that is ready, or of which nothing is known.
func nodeTrouble(object *kube.Object) string {
	var node corev1.Node
	if object == nil || object.Decode(&node) != nil {
		return ""
	}
	for _, c := range node.Status.Conditions {
		if c.Type != corev1.NodeReady {
			continue
		}
		if c.Status == corev1.ConditionTrue {
			return ""
		}
		return condition{Type: string(c.Type), Status: string(c.Status), Reason: c.Reason, Message: c.Message}.String()
	}
	return "The Node has never reported that it is ready."
}
