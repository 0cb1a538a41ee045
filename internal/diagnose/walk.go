package diagnose

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
)

const (
	namespaceFinalizer = "kubernetes"
	crdFinalizer       = "customresourcecleanup.apiextensions.k8s.io"
)

// walk is one diagnosis. It first finds what waits for what, then judges each
// object, leaves first.
type walk struct {
	*snapshot
	warnings
	ctx   context.Context
	depth depth
	// removing means that lastrites is to remove the finalizers, and it takes no
	// namespace's last one off while an API cannot be listed.
	removing bool

	nodes  map[objectKey]*Node
	edges  map[[2]*Node]bool
	causes map[causeKey]*Cause
	graph  Graph
}

type causeKey struct {
	reason    Reason
	object    events.ObjectReference
	finalizer string
}

func newWalk(ctx context.Context, cluster *snapshot, depth depth) *walk {
	return &walk{
		snapshot: cluster, warnings: warnings{}, ctx: ctx, depth: depth,
		nodes: map[objectKey]*Node{}, edges: map[[2]*Node]bool{}, causes: map[causeKey]*Cause{},
	}
}

func (w *walk) from(roots []*kube.Object) (*Graph, error) {
	for _, root := range roots {
		n := w.node(root)
		n.Doomed = true
		w.graph.Roots = append(w.graph.Roots, n)
	}
	for _, members := range components(w.graph.Roots) {
		w.judge(members)
		w.graph.order = append(w.graph.order, members...)
	}
	for _, cause := range w.graph.Causes {
		w.complete(cause)
	}
	w.graph.Warnings = w.lines()
	// A copy lets the snapshot go while the graph is kept.
	graph := w.graph
	return &graph, w.ctx.Err()
}

func keyOf(object *kube.Object) objectKey {
	return objectKey{object.Kind.GroupKind(), types.NamespacedName{Namespace: object.Namespace, Name: object.Name}}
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
		n.Finalizers = append(n.Finalizers, Finalizer{Name: name, Protected: w.Catalog.Protected(name), Manager: managerOf(object, name)})
		if entry := w.Catalog.Lookup(name); entry != nil {
			w.followDependents(n, name, entry.WaitsFor)
		}
		if object.Terminating() {
			w.followBuiltIn(n, name)
			w.followUsers(n, &n.Finalizers[len(n.Finalizers)-1])
		}
	}
	return n
}

func (w *walk) followBuiltIn(n *Node, finalizer string) {
	switch {
	case finalizer == metav1.FinalizerDeleteDependents:
		w.followOwned(n)
	case finalizer == crdFinalizer && n.Object.Kind.Is(kube.CRDs):
		w.followInstances(n)
	case finalizer == marks.GuardFinalizer:
		w.followGuard(n)
	}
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
	if n.Object, err = w.withBody(w.ctx, n.Object); !errors.Is(err, errSecret) {
		w.couldNot("read", n.Object.Kind.String(), err)
	}
	return err == nil
}

// decode fills a struct from the node's object, and reports whether it could.
func (w *walk) decode(n *Node, into any) bool {
	if !w.loadBody(n) {
		return false
	}
	err := n.Object.Decode(into)
	w.couldNot("read", n.Object.Kind.String(), err)
	return err == nil
}

// childrenIn returns a listing's objects, and accounts for any that it lacks.
func (w *walk) childrenIn(n *Node, list *listing) []*kube.Object {
	if list.err != nil {
		n.Incomplete = true
		w.unlisted(list)
	}
	w.checkListable(n, list)
	return list.objects
}

func (w *walk) followContents(n *Node) {
	lists := w.inventoryOf(w.ctx, n.Object.Name).lists
	for _, list := range lists {
		for _, object := range w.childrenIn(n, list) {
			w.link(n, namespaceFinalizer, Contains, object)
		}
	}
	w.putPodsFirst(n)
	w.undiscovered(w.discovery)
	n.Incomplete = n.Incomplete || len(w.discovery.Failed) > 0
	if w.removing || n.Object.Body == nil || slices.Contains(n.Object.SpecFinalizers(), namespaceFinalizer) {
		w.checkAPIServices(n, lists)
		w.checkCaches(n, lists)
	}
}

func (w *walk) followInstances(n *Node) {
	resource := schema.ParseGroupResource(n.Object.Name)
	i := slices.IndexFunc(w.discovery.Kinds, func(kind kube.Served) bool { return kind.GVR().GroupResource() == resource })
	if i < 0 {
		n.Incomplete = true
		w.couldNot("list", n.Object.Name, errors.New("no version is served"))
		return
	}
	for _, object := range w.childrenIn(n, w.list(w.ctx, w.discovery.Kinds[i], "", false)) {
		w.link(n, crdFinalizer, Defines, object)
	}
}

func (w *walk) followOwned(n *Node) {
	for _, object := range w.dependentsOf(n) {
		if !marks.OnlyGuarded(object) && slices.ContainsFunc(object.OwnerReferences, func(owner metav1.OwnerReference) bool {
			return owner.UID == n.Object.UID && owner.BlockOwnerDeletion != nil && *owner.BlockOwnerDeletion
		}) {
			w.link(n, metav1.FinalizerDeleteDependents, Owns, object)
		}
	}
}

func (w *walk) dependentsOf(n *Node) []*kube.Object {
	all := w.inventoryOf(w.ctx, n.Object.Namespace)
	for _, list := range all.lists {
		w.unlisted(list)
	}
	w.undiscovered(w.discovery)
	n.Incomplete = n.Incomplete || len(all.Gaps) > 0
	return all.OwnedBy(n.Object.UID)
}

func (w *walk) followDependents(n *Node, finalizer string, all []catalog.Dependents) {
	for _, dependents := range all {
		if dependents.Reference != "" && !w.loadBody(n) {
			n.Incomplete = true
			continue
		}
		selection, err := dependents.Of(n.Object)
		if err != nil {
			n.Incomplete = true
			w.couldNot("find the dependents of", n.Object.String(), err)
		}
		if selection == nil {
			continue
		}
		for _, object := range w.childrenIn(n, w.listKind(w.ctx, selection.Kind, n.Object.Namespace, false)) {
			if selection.Includes(object) {
				w.link(n, finalizer, WaitsFor, object)
			}
		}
	}
}

// blame records that a cause stops a node. Where the graph has that cause
// already, it is shared. It returns the one that the graph keeps.
func (w *walk) blame(n *Node, cause *Cause) *Cause {
	key := causeKey{reason: cause.Reason, object: cause.Object}
	own := cause.Object == n.Object.Reference()
	if cause.Reason == ControllerMissing || cause.Reason == FinalizerPending || cause.Reason == InUse {
		key.finalizer = cause.Finalizer
	}
	kept, seen := w.causes[key]
	if !seen {
		kept = cause
		w.causes[key] = cause
		w.graph.Causes = append(w.graph.Causes, cause)
		if cause.alike == "" {
			cause.alike = cause.Object.String()
		} else if own {
			cause.alike += " " + n.Object.Kind.String() + " " + cause.Finalizer
		}
		cause.alike = string(cause.Reason) + " " + cause.alike
	}
	if kept.Finalizer != cause.Finalizer {
		kept.Finalizer = ""
	}
	if !slices.Contains(n.Causes, kept) {
		n.Causes = append(n.Causes, kept)
		kept.Blocks = append(kept.Blocks, n.Object)
	}
	return kept
}

func newCause(reason Reason, object events.ObjectReference, finalizer, message string, remedy Remedy) *Cause {
	return &Cause{RootCause: RootCause{Reason: reason, Object: object, Finalizer: finalizer, Message: message}, Steps: remedy}
}

// named is a reference to an object that is missing or cannot be read.
func named(kind kube.Kind, namespace, name string) *kube.Object {
	return &kube.Object{Kind: kind, ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// soleFinalizer is the object's finalizer if it has exactly one.
func soleFinalizer(n *Node) string {
	if len(n.Finalizers) == 1 {
		return n.Finalizers[0].Name
	}
	return ""
}
