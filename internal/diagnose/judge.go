package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
)

// judge finds the causes of one component: a single node, or a cycle.
func (w *walk) judge(members []*Node) {
	w.checkCycle(members)
	for _, n := range members {
		w.checkUsers(n)
		if n.Doomed {
			w.judgeObject(n)
		}
	}
	causes := causesUnder(members...)
	if first := members[0]; len(causes) == 0 && first.Object.Terminating() {
		w.blameWaiting(first)
		causes = first.Causes
	}
	for _, n := range members {
		n.RootCauses = causes
	}
}

func (w *walk) judgeObject(n *Node) {
	// Every check runs, since obstacles stack and each must be cleared.
	obstacles := []bool{w.checkHolds(n), w.checkNamespace(n), w.checkConversion(n), w.checkAdmission(n)}
	if !n.Object.Terminating() {
		return
	}
	obstructed := slices.Contains(obstacles, true)
	running := w.checkKubelet(n, obstructed)
	for i := range n.Finalizers {
		finalizer := &n.Finalizers[i]
		if finalizer.Name == metav1.FinalizerOrphanDependents {
			w.checkUnlinking(n)
		}
		if finalizer.Name == marks.GuardFinalizer && !obstructed {
			w.checkGuard(n)
		}
		if slices.Contains(followed, finalizer.Name) {
			continue
		}
		state := w.controllerOf(n.Object, *finalizer)
		finalizer.Controller = state.summary
		finalizer.unattended = state.health != ready && state.health != outOfSight
		// The Job controller keeps its finalizer for as long as the Pod runs.
		if !obstructed && (!running || finalizer.Name != jobFinalizer) {
			w.judgeFinalizer(n, *finalizer, state)
		}
	}
}

// followed are Kubernetes' own finalizers, and ours, which do nothing but wait for other objects.
var followed = []string{
	namespaceFinalizer, crdFinalizer, claimFinalizer, volumeFinalizer,
	metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents, marks.GuardFinalizer,
}

func (w *walk) judgeFinalizer(n *Node, finalizer Finalizer, state controllerState) {
	down := state.health == missing || state.health == unavailable
	if down {
		w.blameController(n, finalizer, state)
	}
	lacking, doubts := w.checkNeeds(n, finalizer.Name, down)
	if down || lacking || slices.Contains(n.waiting, finalizer.Name) {
		return
	}

	cause := newCause(FinalizerPending, n.Object.Reference(), finalizer.Name,
		fmt.Sprintf("The finalizer %s has not been removed, and nothing visible stops its controller.", finalizer.Name),
		w.pendingRemedy(n, finalizer, state))
	if state.health == unknown {
		cause.Message = fmt.Sprintf("The finalizer %s has not been removed, and its controller could not be found.", finalizer.Name)
	}
	cause.alike = state.summary
	cause.note(sentence(state.summary))
	cause.note(doubts...)
	if !slices.Contains(n.Object.Finalizers, finalizer.Name) {
		cause.note("It is in spec.finalizers, which a patch or an edit silently leaves as it is.")
	}
	w.blame(n, cause)
}

func (w *walk) pendingRemedy(n *Node, finalizer Finalizer, state controllerState) Remedy {
	if state.workload != nil {
		return w.finish(n, finalizer, "Read the controller's log; its retries can be 16 minutes apart.",
			w.kubectl(state.workload.Namespace, "logs", target(state.workload.Object), "--tail=50"))
	}
	return w.finish(n, finalizer, "Find the finalizer's controller and have it run.")
}

// blameWaiting is for an object that only waits, while nothing below it is stuck.
func (w *walk) blameWaiting(n *Node) {
	message := "Nothing that it waits for is left, so Kubernetes should finish it at its next retry."
	remedy := Remedy{"Wait a minute. If it stays, check that kube-controller-manager is running.",
		[]Command{w.kubectl(n.Object.Namespace, "describe", target(n.Object))}}
	if len(n.Children) > 0 {
		names := make([]string, len(n.Children))
		for i, child := range n.Children {
			names[i] = child.Object.String()
		}
		message = fmt.Sprintf("It waits for %s, which nothing has deleted yet.", some(names, 3))
		first := n.Children[0]
		remedy = Remedy{"Its controller should delete them. See why it has not.", []Command{w.kubectl(first.Object.Namespace, "describe", target(first.Object))}}
	} else if n.Incomplete {
		message = "It may wait for objects that could not be listed."
		remedy = Remedy{"Clear what the warnings name, or ask as a user who may list everything.", []Command{w.lastrites(n.Object, "explain")}}
	}
	finalizer := soleFinalizer(n)
	if len(n.waiting) > 0 {
		finalizer = n.waiting[0]
	}
	cause := newCause(FinalizerPending, n.Object.Reference(), finalizer, message, remedy)
	cause.alike = message
	w.blame(n, cause)
}

func (w *walk) namespaceOf(object *kube.Object) (*kube.Object, error) {
	if object.Namespace == "" {
		return nil, nil
	}
	namespace, err := w.find(w.ctx, kube.Namespaces.GroupKind(), "", object.Namespace)
	w.couldNot("read the namespace", object.Namespace, err)
	return namespace, err
}

func (w *walk) stranded(object *kube.Object) bool {
	_, err := w.namespaceOf(object)
	return errors.Is(err, kube.ErrNotFound)
}

func (w *walk) checkNamespace(n *Node) bool {
	if !w.stranded(n.Object) {
		return false
	}
	cause := newCause(NamespaceGone, n.Object.Reference(), soleFinalizer(n),
		fmt.Sprintf("The namespace %s was removed with this still inside, so every edit is refused.", n.Object.Namespace),
		w.repair(n, "Bring the namespace back for long enough to finish what is in it."))
	if !n.Object.Terminating() {
		cause.Steps = Remedy{"Delete it, or create the namespace again to keep it.", []Command{w.kubectl(n.Object.Namespace, "delete", target(n.Object), "--wait=false")}}
	}
	cause.alike = fmt.Sprint(n.Object.Namespace, n.Object.Terminating())
	w.blame(n, cause)
	return true
}

func (w *walk) checkHolds(n *Node) bool {
	if len(n.Finalizers) == 0 {
		return false
	}
	mark, err := marks.FindHold(w.ctx, n.Object, w.findCarrier)
	w.couldNot("look for a hold on", n.Object.String(), err)
	if mark == nil {
		return false
	}
	w.blame(n, w.paused(mark, soleFinalizer(n)))
	return true
}

// findCarrier warns of what it cannot read and passes over it, so that a user
// who may not read a namespace still learns of a Cluster's pause.
func (w *walk) findCarrier(ctx context.Context, kind schema.GroupKind, namespace, name string) (*kube.Object, error) {
	carrier, err := w.find(ctx, kind, namespace, name)
	if err != nil {
		w.couldNot("look for a hold on", kind.Kind+" "+name, err)
		return nil, kube.ErrNotFound
	}
	return carrier, nil
}

func (w *walk) clustersOf(object *kube.Object) []*kube.Object {
	var clusters []*kube.Object
	for _, name := range marks.ClusterNames(object) {
		cluster, err := w.find(w.ctx, marks.Clusters, object.Namespace, name)
		w.couldNot("read the Cluster", name, err)
		clusters = appendNew(clusters, cluster)
	}
	return clusters
}

func (w *walk) paused(mark *marks.Hold, finalizer string) *Cause {
	on := mark.On
	effect := "so Cluster API leaves it and all that belongs to it alone"
	remedy := Remedy{"Find out why: a pause can mean a move to another management cluster. If the deletion is meant, resume it.",
		[]Command{w.kubectl(on.Namespace, "annotate", target(on), mark.Annotation+"-")}}
	switch mark.Annotation {
	case "":
		remedy.Commands = []Command{w.kubectl(on.Namespace, "patch", target(on), "--type=merge", `--patch={"spec":{"paused":false}}`)}
	case marks.HoldAnnotation:
		effect = "so lastrites neither cleans up nor removes a finalizer"
		remedy.Advice = "Ask whoever set the hold. If the deletion is meant, lift it."
	case marks.DeleteForMove:
		effect = "so clusterctl move was interrupted, and its servers are live and belong to the target cluster"
		remedy = Remedy{"Run no cleanup. Check that the target cluster has the object, then finish the move.",
			[]Command{w.kubectl(on.Namespace, "describe", target(on))}}
	}
	cause := newCause(Paused, on.Reference(), finalizer, fmt.Sprintf("%s, %s.", mark, effect), remedy)
	cause.Hold = mark
	return cause
}

// entryOf is never nil, so that an unknown finalizer needs no case of its own.
func (s *snapshot) entryOf(finalizer string) *catalog.Entry {
	if entry := s.Catalog.Lookup(finalizer); entry != nil {
		return entry
	}
	return &catalog.Entry{}
}

// sentence finishes a clause. A name keeps its case.
func sentence(clause string) string {
	if clause == "" {
		return ""
	}
	for _, word := range []string{"the ", "no ", "its ", "workloads "} {
		if strings.HasPrefix(clause, word) {
			clause = strings.ToUpper(clause[:1]) + clause[1:]
		}
	}
	return clause + "."
}
