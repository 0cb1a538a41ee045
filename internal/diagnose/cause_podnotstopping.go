package diagnose

import "fmt"

// PodNotStopping is a Pod past its grace period, on a Node that is ready. It names the Pod.
const PodNotStopping Reason = "PodNotStopping"

func init() {
	register(definition{reason: PodNotStopping, Traits: Traits{Awaited, MayPass}, ofObject: (*walk).checkStopping})
}

func (w *walk) notStopping(n *Node) bool {
	name := w.awaitedNode(n)
	if name == "" || n.obstructed || Graceful(n.Object, w.Now()) {
		return false
	}
	node, err := w.find(nodes, "", name)
	return err == nil && nodeTrouble(node) == ""
}

func (w *walk) checkStopping(n *Node) {
	if !w.notStopping(n) {
		return
	}
	node := w.awaitedNode(n)
	message := fmt.Sprintf("Its grace period is over, and the kubelet of %s, which is ready, has not confirmed that it stopped.", node)
	cause := newCause(PodNotStopping, n.Object, "", message,
		advise("Waiting is unlikely to help. Mend what the kubelet reports, in the Pod's Events or its own log: "+
			"often the network plugin, a volume that does not unmount, or the container runtime.", w.kubectlOn(n.Object, "describe")))
	cause.alike = node
	if said := w.complaintsOf(n); len(said) > 0 {
		cause.Message += " " + said[0].text
	}
	cause.Forcing = []string{costOfForcingPod}
	w.blame(n, cause)
}
