package diagnose

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/internal/kube"
)

const (
	jobFinalizer     = "batch.kubernetes.io/job-tracking"
	costOfForcingPod = "A force-deleted Pod may go on running and writing while its replacement starts on the same data."
)

// Graceful reports whether an object is a Pod that is still within its grace period.
func Graceful(object *kube.Object, now time.Time) bool {
	return stopping(object) && now.Before(object.DeletionTimestamp.Time)
}

// stopping reports whether an object is a Pod whose deletion waits for its kubelet.
func stopping(object *kube.Object) bool {
	return object.Kind.GroupKind() == pods && object.Terminating() && ptr.Deref(object.DeletionGracePeriodSeconds, 0) > 0
}

// awaitedNode names the Node whose kubelet has yet to confirm that a Pod stopped, if there is one.
func (w *walk) awaitedNode(n *Node) string {
	if !stopping(n.Object) || !w.loadBody(n) {
		return ""
	}
	var pod corev1.Pod
	w.couldNot("read", n.Object.Kind.String(), n.Object.Decode(&pod))
	return pod.Spec.NodeName
}

// putPodsFirst marks what a namespace does not delete while it has Pods, as from Kubernetes 1.33.
func (w *walk) putPodsFirst(namespace *Node) {
	var first, rest []*Node
	for _, child := range namespace.Children {
		if child.Object.Kind.GroupKind() == pods {
			first = append(first, child.Node)
		} else if !child.Object.Terminating() {
			rest = append(rest, child.Node)
		}
	}
	if len(first) == 0 || len(rest) == 0 || !w.podsGoFirst() {
		return
	}
	for _, n := range rest {
		n.AfterPods = first
	}
}

func (w *walk) podsGoFirst() bool {
	server, err := w.version()
	w.couldNot("read", "the server's version", err)
	return err == nil && server.AtLeast(version.MajorMinor(1, 33))
}

// heldBack says that the rest of a namespace waits for this Pod, if it does.
func (w *walk) heldBack(pod *kube.Object) string {
	namespace := w.nodes[keyOf(named(kube.Namespaces, "", pod.Namespace))]
	if pod.Kind.GroupKind() != pods || namespace == nil {
		return ""
	}
	if !slices.ContainsFunc(namespace.Children, func(child Edge) bool { return len(child.AfterPods) > 0 }) {
		return ""
	}
	return fmt.Sprintf("The namespace %s deletes nothing else until its Pods have gone.", pod.Namespace)
}
