package diagnose

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
)

const (
	namespaceFinalizer = "kubernetes"
	crdFinalizer       = "customresourcecleanup.apiextensions.k8s.io"
	claimFinalizer     = "kubernetes.io/pvc-protection"
	volumeFinalizer    = "kubernetes.io/pv-protection"
)

// OnlyWaits reports whether a finalizer goes by itself as soon as the objects
// that it waits for are gone. Such are Kubernetes' own, and our guard.
func OnlyWaits(finalizer string) bool {
	return slices.Contains([]string{
		namespaceFinalizer, crdFinalizer, claimFinalizer, volumeFinalizer,
		metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents, marks.GuardFinalizer,
	}, finalizer)
}

// NeedsController reports whether an object has a finalizer that does more than wait.
func NeedsController(object *kube.Object) bool {
	return slices.ContainsFunc(object.AllFinalizers(), func(finalizer string) bool { return !OnlyWaits(finalizer) })
}

// walk is one diagnosis. It first finds what waits for what, then judges each
// object, leaves first.
type walk struct {
	*snapshot
	warnings
	// removing means that lastrites is to remove the finalizers, and it takes no
	// namespace's last one off while an API cannot be listed.
	removing bool

	nodes  map[objectKey]*Node
	edges  map[[2]*Node]bool
	causes map[causeKey]*Cause
	graph  Graph

	trials    map[string]*trials
	trialTime time.Duration
}

func (d Diagnoser) newWalk(ctx context.Context) (*walk, error) {
	cluster, err := d.newSnapshot(ctx)
	return &walk{
		snapshot: cluster, warnings: warnings{},
		nodes: map[objectKey]*Node{}, edges: map[[2]*Node]bool{}, causes: map[causeKey]*Cause{}, trials: map[string]*trials{},
	}, err
}

func (w *walk) from(roots []*kube.Object) (*Graph, error) {
	for _, root := range roots {
		n := w.node(root)
		n.Doomed = true
		if w.future != nil && !root.Terminating() {
			n.due = true
			n.awaitsDelete = true
		}
		w.graph.Roots = append(w.graph.Roots, n)
	}
	leavesFirst := components(w.graph.Roots, func(*Node) bool { return true })
	for _, members := range leavesFirst {
		w.judge(members)
		w.graph.order = append(w.graph.order, members...)
	}
	w.blameStoppedServers(leavesFirst)
	for _, cause := range w.graph.Causes {
		w.complete(cause)
	}
	w.graph.Warnings = w.lines()
	// A copy lets the snapshot go while the graph is kept.
	graph := w.graph
	return &graph, w.ctx.Err()
}

func keyOf(object *kube.Object) objectKey {
	return objectKey{object.Kind.GroupKind(), object.Namespace, object.Name}
}

// node returns an object's node, with all that is below it.
func (w *walk) node(object *kube.Object) *Node {
	if n, seen := w.nodes[keyOf(object)]; seen {
		return n
	}
	n := &Node{Object: object, Doomed: object.Terminating()}
	w.nodes[keyOf(object)] = n
	if object.Kind.Is(kube.Namespaces) {
		w.loadBody(n)
		if object.Terminating() {
			w.followContents(n)
		}
	}
	for _, name := range n.Object.AllFinalizers() {
		n.Finalizers = append(n.Finalizers, Finalizer{
			Name: name, Protected: w.Catalog.Protected(object.Kind, name), Manager: managerOf(object, name),
			entry: w.Catalog.Lookup(object.Kind, name),
		})
		w.followDependents(n, name)
		if object.Terminating() {
			w.followBuiltIn(n, name)
			w.followUsers(n, &n.Finalizers[len(n.Finalizers)-1])
			w.followManaged(n, n.Finalizers[len(n.Finalizers)-1])
		}
	}
	return n
}

func (w *walk) link(parent *Node, finalizer string, relation Relation, object *kube.Object) *Node {
	child := w.node(object)
	parent.waiting = appendNew(parent.waiting, finalizer)
	if edge := [2]*Node{parent, child}; !w.edges[edge] {
		w.edges[edge] = true
		parent.Children = append(parent.Children, Edge{relation, child})
	}
	if relation != UsedBy && relation != NeededBy {
		child.Doomed = true
		if parent.Object.Terminating() && !child.Object.Terminating() {
			child.due = true
			// A CRD's objects are deleted in storage.
			child.awaitsDelete = child.awaitsDelete || relation != Defines
		}
	}
	return child
}

// loadBody reports whether the node's object has its body.
func (w *walk) loadBody(n *Node) bool {
	var err error
	n.Object, err = w.withBody(n.Object)
	if !errors.Is(err, errSecret) {
		w.couldNot("read", n.Object.Kind.String(), err)
	}
	return err == nil
}

// awaitsEveryAPI reports whether an object is a namespace that stays until every API has said that it holds nothing.
func (w *walk) awaitsEveryAPI(n *Node) bool {
	if !n.Object.Kind.Is(kube.Namespaces) || !n.Object.Terminating() {
		return false
	}
	return w.removing || n.Object.Body == nil || slices.Contains(n.Object.SpecFinalizers(), namespaceFinalizer)
}

func (w *walk) namespaceOf(object *kube.Object) (*kube.Object, error) {
	if object.Namespace == "" {
		return nil, nil
	}
	namespace, err := w.find(kube.Namespaces.GroupKind(), "", object.Namespace)
	w.couldNot("read the namespace", object.Namespace, err)
	return namespace, err
}

// stranded reports whether an object's namespace is proved to be gone.
func (w *walk) stranded(object *kube.Object) bool {
	_, err := w.namespaceOf(object)
	return errors.Is(err, kube.ErrNotFound)
}

// named stands for an object that is missing or cannot be read.
func named(kind kube.Kind, namespace, name string) *kube.Object {
	if !kind.Namespaced {
		namespace = ""
	}
	return &kube.Object{Kind: kind, ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}
