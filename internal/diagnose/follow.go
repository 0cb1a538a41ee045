package diagnose

import (
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
)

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

// mayLackChildren records a failure to look for a node's children.
func (w *walk) mayLackChildren(n *Node, action, subject string, err error) {
	n.Incomplete = n.Incomplete || err != nil
	w.couldNot(action, subject, err)
}

// childrenIn returns a listing's objects, and accounts for any that it lacks.
func (w *walk) childrenIn(n *Node, list *listing) []*kube.Object {
	w.mayLackChildren(n, "list", list.kind.String(), list.err)
	n.lists = append(n.lists, list)
	return list.objects
}

func (w *walk) followContents(n *Node) {
	for _, list := range w.inventoryOf(n.Object.Name).lists {
		for _, object := range w.childrenIn(n, list) {
			w.link(n, namespaceFinalizer, Contains, object)
		}
	}
	w.putPodsFirst(n)
	w.undiscovered(w.discovery)
	n.Incomplete = n.Incomplete || len(w.discovery.Failed) > 0
}

func (w *walk) followInstances(n *Node) {
	kind, served := w.discovery.FindResource(schema.ParseGroupResource(n.Object.Name))
	if !served {
		w.mayLackChildren(n, "list", n.Object.Name, errors.New("no version is served"))
		return
	}
	for _, object := range w.childrenIn(n, w.list(kind, "", false)) {
		w.link(n, crdFinalizer, Defines, object)
	}
}

func (w *walk) followOwned(n *Node) {
	blocks := func(owner metav1.OwnerReference) bool {
		return owner.UID == n.Object.UID && owner.BlockOwnerDeletion != nil && *owner.BlockOwnerDeletion
	}
	for _, object := range w.dependentsOf(n) {
		if marks.OnlyGuarded(object) || !slices.ContainsFunc(object.OwnerReferences, blocks) {
			continue
		}
		if object.CreationTimestamp.After(n.Object.DeletionTimestamp.Time) {
			n.recreated = append(n.recreated, object)
			// One that is only passing through is not to blame.
			if !object.Terminating() || w.Now().Sub(object.DeletionTimestamp.Time) < time.Minute {
				continue
			}
		}
		w.link(n, metav1.FinalizerDeleteDependents, Owns, object)
	}
}

func (w *walk) dependentsOf(n *Node) []*kube.Object {
	all := w.inventoryOf(n.Object.Namespace)
	for _, list := range all.lists {
		w.unlisted(list)
	}
	w.undiscovered(w.discovery)
	n.Incomplete = n.Incomplete || len(all.Gaps) > 0
	return all.OwnedBy(n.Object.UID)
}

func (w *walk) followDependents(n *Node, finalizer string) {
	for _, dependents := range w.Catalog.Lookup(n.Object.Kind, finalizer).WaitsFor {
		if dependents.Reference != "" && !w.loadBody(n) {
			n.Incomplete = true
			continue
		}
		selection, err := dependents.Of(n.Object)
		w.mayLackChildren(n, "find the dependents of", n.Object.String(), err)
		if selection == nil {
			continue
		}
		for _, object := range w.childrenIn(n, w.listKind(selection.Kind, n.Object.Namespace, false)) {
			if selection.Includes(object) {
				w.link(n, finalizer, WaitsFor, object)
			}
		}
	}
}

// managedBy lists what a controller that is not down would delete for an object.
func (w *walk) managedBy(n *Node, finalizer Finalizer) []catalog.Needed {
	if finalizer.entry.Manages == nil || w.controllerOf(n.Object, finalizer).down() || !w.loadBody(n) {
		return nil
	}
	namespace, _ := w.namespaceOf(n.Object)
	if finalizer.entry.Stakes(n.Object, namespace).NothingToClean != "" {
		return nil
	}
	// A list that does not fit the catalog's expression leads nowhere.
	members, _ := finalizer.entry.Manages.Of(n.Object)
	return members
}

// followManaged leads to the objects that a controller has deleted and waits for. The
// owner's list only nominates them: each must carry the owner's mark.
func (w *walk) followManaged(n *Node, finalizer Finalizer) {
	for _, member := range w.managedBy(n, finalizer) {
		list := w.listKind(member.Kind, member.Namespace, false)
		w.unlisted(list)
		for _, object := range list.byKey()[keyOf(named(list.kind.Kind, member.Namespace, member.Name))] {
			if !object.Terminating() || object.UID == n.Object.UID {
				continue
			}
			full, err := w.forExpression(object)
			w.couldNot("read", object.Kind.String(), err)
			if err == nil && finalizer.entry.Manages.Awaits(n.Object, full) {
				w.link(n, finalizer.Name, WaitsFor, object)
			}
		}
	}
}

// followUsers leads to the objects for whose sake a finalizer stays.
func (w *walk) followUsers(n *Node, finalizer *Finalizer) {
	uses := w.Catalog.UsesOf(n.Object, finalizer.Name)
	if len(uses) == 0 {
		return
	}
	if !w.loadBody(n) {
		n.Incomplete = true
		finalizer.inUse = true
		return
	}
	users, err := w.users.Users(w.ctx, n.Object, uses)
	w.mayLackChildren(n, "find the users of", n.Object.Kind.String(), err)
	finalizer.Users = users
	finalizer.inUse = len(users) > 0 || err != nil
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

// followGuard leads from a guarded object to the users whose cleanup still needs it.
func (w *walk) followGuard(n *Node) {
	for _, user := range marks.GuardUsers(n.Object) {
		object, err := w.find(schema.GroupKind{Group: user.Group, Kind: user.Kind}, n.Object.Namespace, user.Name)
		w.couldNot("look for", user.Kind+" "+user.Name, err)
		if err == nil && slices.Contains(object.Finalizers, user.Finalizer) {
			w.link(n, marks.GuardFinalizer, NeededBy, object)
		}
	}
}
