package summary

import (
	"context"
	"slices"
	"time"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/query"
)

// StuckAfter is how long a deletion is taken for a recent one, unless a person says otherwise.
const StuckAfter = 5 * time.Minute

// Scan is what is stuck in a scope, and what that leaves out.
type Scan struct {
	*Summary
	// Warnings say what could not be seen.
	Warnings []string
	// Recent counts the deletions that are too young, whatever their labels, and Hidden those that the selector left out.
	Recent, Hidden int

	graph *diagnose.Graph
}

// Survey scans, and sums up what the scope's selector keeps.
func Survey(ctx context.Context, d diagnose.Diagnoser, client *kube.Client, scope Scope) (*Scan, error) {
	only, err := query.Filter{Selector: scope.Selector}.Sieve(ctx, client)
	if err != nil {
		return nil, err
	}
	graph, err := d.Scan(ctx, scope.Namespace, scope.OlderThan)
	if err != nil {
		return nil, err
	}
	roots := slices.DeleteFunc(slices.Clone(graph.Roots), func(n *diagnose.Node) bool { return !only.Selects(n.Object) })
	graph.Warnings = append(graph.Warnings, only.Warnings()...)
	s := Of(graph, roots)
	s.SuggestExplain(d)
	s.SuggestResolve(d, graph, scope)
	return &Scan{Summary: s, Warnings: graph.Warnings, Recent: graph.Recent, Hidden: only.Hidden(), graph: graph}, nil
}

// Only sums up the scan's objects that are of a kind and stuck for a reason, under that reason alone. An empty one keeps all.
func (s *Scan) Only(kind string, reason diagnose.Reason) *Summary {
	if kind == "" && reason == "" {
		return s.Summary
	}
	meant := func(cause *diagnose.Cause) bool { return reason == "" || cause.Reason == reason }
	narrowed := Of(s.graph, slices.DeleteFunc(slices.Clone(s.Roots), func(n *diagnose.Node) bool {
		ofKind := kind == "" || query.NamesKind(kind, n.Object.Kind)
		return !ofKind || (reason != "" && !slices.ContainsFunc(n.RootCauses, meant))
	}))
	narrowed.Groups = slices.DeleteFunc(narrowed.Groups, func(g *Group) bool { return !meant(g.Lead()) })
	return narrowed
}
