package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

// fewCosts is how many objects have their own cost given.
const fewCosts = 5

var riskWords = map[catalog.Risk]string{catalog.None: "risks little", catalog.Leaks: "leaks", catalog.LosesData: "can lose data"}

// forcing says what it would cost to strip the finalizers that a cause holds up.
func (w *walk) forcing(cause *Cause) []string {
	// What is not terminating cannot be stripped, so one would force what waits for it.
	only := cause.Finalizer
	forced := slices.DeleteFunc(slices.Clone(cause.Blocks), func(object *kube.Object) bool { return !object.Terminating() })
	if len(forced) == 0 {
		forced = []*kube.Object{w.graph.Roots[0].Object}
		only = ""
	}
	finalizers := appendNew(nil, only)
	for _, object := range forced {
		if only == "" && len(finalizers) < fewFacts {
			finalizers = appendNew(finalizers, object.AllFinalizers()...)
		}
	}
	var costs []string
	for _, finalizer := range finalizers {
		costs = append(costs, w.costs(forced, finalizer)...)
	}
	if len(costs) > 0 {
		costs = append(costs, w.collateral(forced))
	}
	return costs
}

// costs is for one finalizer on those of some objects that have it. Where the costs differ, it names the objects.
func (w *walk) costs(objects []*kube.Object, name string) (costs []string) {
	var named []string
	for _, object := range objects {
		n := w.nodes[keyOf(object)]
		finalizer := n.finalizer(name)
		if finalizer.entry == nil {
			continue
		}
		risk := cmp.Or(riskWords[finalizer.entry.Risk], "has an unknown risk")
		if finalizer.NothingToClean != "" {
			risk = riskWords[catalog.None]
		}
		cost := fmt.Sprintf("%s: %s.", risk, finalizer.entry.Cost(finalizer.Stakes))
		namespace, _ := w.namespaceOf(n.Object)
		for _, effect := range w.Catalog.SetsOff(n.Object, namespace, name) {
			cost += " It sets off " + effect + "."
		}
		if len(costs) < 2 {
			costs = appendNew(costs, fmt.Sprintf("Stripping %s %s", name, cost))
		}
		named = append(named, fmt.Sprintf("Stripping %s from %s %s", name, object, cost))
	}
	switch {
	case len(costs) < 2:
		return costs
	case len(named) > fewCosts:
		return append(named[:fewCosts], fmt.Sprintf("The tree has the stakes of %d more.", len(named)-fewCosts))
	}
	return named
}

// collateral says what garbage collection takes once some objects are gone: each
// dependent that is left with no owner, the Pods of a Node, and then their own.
func (w *walk) collateral(objects []*kube.Object) string {
	gone := map[types.UID]bool{}
	for _, object := range objects {
		gone[object.UID] = true
	}
	remains := func(owner metav1.OwnerReference) bool { return !gone[owner.UID] }
	var taken []*kube.Object
	partial := false
	for queue := slices.Clone(objects); len(queue) > 0; queue = queue[1:] {
		all := w.inventoryOf(queue[0].Namespace)
		partial = partial || len(all.Gaps) > 0
		next := slices.DeleteFunc(all.OwnedBy(queue[0].UID), func(dependent *kube.Object) bool {
			return slices.ContainsFunc(dependent.OwnerReferences, remains)
		})
		if queue[0].Kind.GroupKind() == nodes {
			stranded, err := w.listUsers(w.ctx, w.served[pods], kube.Query{Fields: "spec.nodeName=" + queue[0].Name})
			partial = partial || err != nil
			next = append(next, stranded...)
		}
		for _, object := range next {
			if !gone[object.UID] {
				gone[object.UID] = true
				taken = append(taken, object)
				queue = append(queue, object)
			}
		}
	}

	text := "Garbage collection then takes " + summarise(taken)
	if partial {
		text += ", as far as could be listed"
	}
	return text + "."
}

// summarise names a few objects, or counts many by kind.
func summarise(objects []*kube.Object) string {
	var parts []string
	counts := map[string]int{}
	for _, object := range objects {
		counts[object.Kind.Kind]++
		parts = append(parts, object.Kind.Kind+" "+object.Name)
	}
	if len(objects) > fewFacts {
		parts = nil
		for _, kind := range slices.Sorted(maps.Keys(counts)) {
			parts = append(parts, fmt.Sprintf("%d × %s", counts[kind], kind))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing else")
}
