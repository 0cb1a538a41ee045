package diagnose

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/lastrites/lastrites/internal/kube"
)

// putPodsFirst marks what a namespace does not delete while it has Pods.
func (w *walk) putPodsFirst(namespace *Node) {
	var first, rest []*Node
	for _, child := range namespace.Children {
		if child.Object.Kind.GroupKind() == pods {
			first = append(first, child.Node)
		} else if !child.Object.Terminating() {
			rest = append(rest, child.Node)
		}
	}
	if len(first) == 0 || len(rest) == 0 || !w.deletesPodsFirst() {
		return
	}
	for _, n := range rest {
		n.AfterPods = first
	}
}

// deletesPodsFirst reports whether the cluster is Kubernetes 1.33 or later.
func (w *walk) deletesPodsFirst() bool {
	return w.podsFirst.get(struct{}{}, func() bool {
		server, err := w.serverVersion()
		w.couldNot("read", "the server's version", err)
		return err == nil && server.AtLeast(version.MajorMinor(1, 33))
	})
}

func (w *walk) serverVersion() (*version.Version, error) {
	ctx, cancel := context.WithTimeout(w.ctx, w.Timeout)
	defer cancel()
	body, err := kube.Do(ctx, w.Client.REST.Get().AbsPath("/version"))
	if err != nil {
		return nil, err
	}
	var server struct {
		GitVersion string `json:"gitVersion"`
	}
	if err := json.Unmarshal(body, &server); err != nil {
		return nil, err
	}
	return version.ParseGeneric(server.GitVersion)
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
