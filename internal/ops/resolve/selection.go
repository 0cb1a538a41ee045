package resolve

import (
	"context"
	"slices"
	"time"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/store/task"
)

const filteredOut = "the filters leave it out"

// Selection is the finalizers that a session may act on. It is for one goroutine.
type Selection struct {
	sieve  *query.Sieve
	reason diagnose.Reason
	// answers last for the session, since the work itself changes an object's root causes.
	answers map[string]bool
}

// Select goes by a filter's kind, finalizer, selector and reason, which is a root cause.
func Select(ctx context.Context, client *kube.Client, filter query.Filter) (*Selection, error) {
	sieve, err := query.Filter{Kind: filter.Kind, Finalizer: filter.Finalizer, Selector: filter.Selector}.Sieve(ctx, client)
	if err != nil {
		return nil, err
	}
	return &Selection{sieve: sieve, reason: diagnose.Reason(filter.Reason), answers: map[string]bool{}}, sieve.CheckKind()
}

func (s *Selection) has(n *diagnose.Node, finalizer string) bool {
	id := task.On(n.Object, finalizer).ID()
	selected, asked := s.answers[id]
	if !asked {
		selected = (s.reason == "" || n.StuckFor(s.reason, finalizer)) && s.sieve.KeepsLive(n.Object, finalizer)
	}
	// What has yet to be deleted has no causes yet.
	if selected || n.Object.Terminating() {
		s.answers[id] = selected
	}
	return selected
}

// hasAny reports whether any of an object's finalizers is selected or, if it has none, the object itself.
func (s *Selection) hasAny(n *diagnose.Node) bool {
	return slices.ContainsFunc(finalizersOrNone(n.Object), func(finalizer string) bool { return s.has(n, finalizer) })
}

// mayDelete reports whether a live object may be deleted along with what is selected. Having no causes, it passes any reason.
func (s *Selection) mayDelete(object *kube.Object) bool {
	return slices.ContainsFunc(finalizersOrNone(object), func(finalizer string) bool { return s.sieve.KeepsLive(object, finalizer) })
}

func finalizersOrNone(object *kube.Object) []string {
	if finalizers := object.AllFinalizers(); len(finalizers) > 0 {
		return finalizers
	}
	return []string{""}
}

// Found is the deletions of a scope that are selected, and what that leaves out.
type Found struct {
	Targets []*kube.Object
	// Warnings say what could not be seen.
	Warnings []string
	// Recent counts the deletions that are too young, and Hidden those that are not selected.
	Recent, Hidden int
}

// Find looks in a namespace, or everywhere if that is empty.
func (s *Selection) Find(ctx context.Context, d diagnose.Diagnoser, namespace string, olderThan time.Duration) (Found, error) {
	scan := d.Scan
	if s.reason == "" {
		scan = d.Stuck
	}
	graph, err := scan(ctx, namespace, olderThan)
	if err != nil {
		return Found{}, err
	}
	found := Found{Recent: graph.Recent}
	for _, root := range graph.Roots {
		if s.hasAny(root) {
			found.Targets = append(found.Targets, root.Object)
		}
	}
	found.Hidden = len(graph.Roots) - len(found.Targets)
	found.Warnings = slices.Concat(graph.Warnings, s.sieve.Warnings())
	// A plan looks closer than a scan, and judges afresh.
	clear(s.answers)
	return found, nil
}
