package summary

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

// Scope is what a scan was asked for.
type Scope struct {
	// Namespace is empty for the whole cluster.
	Namespace string
	OlderThan time.Duration
	Selector  string
}

// Explains is the object that has the most at stake. What nothing has deleted yet cannot be explained, but what waits for it can.
func (g *Group) Explains() *kube.Object {
	if at := slices.IndexFunc(g.Blocked, func(n *diagnose.Node) bool { return n.Object.Terminating() }); at >= 0 {
		return g.Blocked[at].Object
	}
	return g.Held[0].Object
}

// SuggestExplain has each group's next command explain the object that has the most at stake.
func (s *Summary) SuggestExplain(d diagnose.Diagnoser) {
	for _, g := range s.Groups {
		object := g.Explains()
		g.Next = d.Suggest(object.Namespace, "explain", object.Kind.String()+"/"+object.Name)
	}
}

// SuggestResolve replaces a group's next command where no controller runs, resolve can finish some objects without
// a strip, and its filters can be made to cover nothing outside the group. The graph is the scan's, with all its roots.
func (s *Summary) SuggestResolve(d diagnose.Diagnoser, graph *diagnose.Graph, scope Scope) {
	// What the scan could not see, the command might.
	if len(graph.Warnings) > 0 {
		return
	}
	all := s.coverage(cmp.Or(d.Catalog, catalog.Builtin()), graph, scope)
	best := map[*Group]*coverage{}
	for _, c := range all {
		if c.exceeds || c.finishes == 0 || c.group.Lead().Handling != diagnose.Abandoned {
			continue
		}
		if rival := best[c.group]; rival == nil || cmp.Or(c.finishes-rival.finishes, c.objects-rival.objects) > 0 {
			best[c.group] = c
		}
	}
	for g, c := range best {
		g.Next = d.Suggest(c.namespace, c.args(scope)...)
	}
}

// selection is a set of resolve's filters.
type selection struct {
	finalizer, namespace string
	reason               diagnose.Reason
	// resource leaves out the API group, as a core kind's name does in --kind.
	resource string
	labelled bool
}

// coverage is what a selection would take in.
type coverage struct {
	selection
	kind  kube.Kind
	group *Group
	// exceeds means that something in it is held by more than the one group, or was not asked about.
	exceeds           bool
	objects, finishes int
}

// coverage tries every selection that any root would fall under. Each root's simpler ones come first.
func (s *Summary) coverage(known *catalog.Catalog, graph *diagnose.Graph, scope Scope) (all []*coverage) {
	shown := map[*diagnose.Node]bool{}
	for _, n := range s.Roots {
		shown[n] = true
	}
	// An invalid selector never gets as far as a scan.
	selector, _ := labels.Parse(scope.Selector)
	found := map[selection]*coverage{}
	for _, n := range graph.Roots {
		group := s.soleGroup(n)
		finishes := finishable(known, n)
		labelled := scope.Selector != "" && (shown[n] || selector.Matches(labels.Set(n.Object.Labels)))
		for _, each := range selectionsOf(n, scope, labelled) {
			c := found[each]
			if c == nil {
				c = &coverage{selection: each, kind: n.Object.Kind, group: group}
				found[each] = c
				all = append(all, c)
			}
			c.exceeds = c.exceeds || !shown[n] || group == nil || group != c.group
			c.objects++
			if finishes {
				c.finishes++
			}
		}
	}
	return all
}

// soleGroup is nil unless one group has every cause of an object, and of all that it waits for.
func (s *Summary) soleGroup(n *diagnose.Node) (sole *Group) {
	for i, cause := range n.RootCauses {
		if i > 0 && s.groupOf[cause] != sole {
			return nil
		}
		sole = s.groupOf[cause]
	}
	return sole
}

func finishable(known *catalog.Catalog, n *diagnose.Node) bool {
	// The filters might leave out what it waits for.
	return len(n.Children) == 0 && !slices.ContainsFunc(n.Finalizers, func(finalizer diagnose.Finalizer) bool {
		handled := finalizer.NothingToClean != "" || known.Lookup(n.Object.Kind, finalizer.Name).Handler != ""
		return !diagnose.OnlyWaits(finalizer.Name) && (finalizer.Protected || !handled)
	})
}

// selectionsOf always has a reason, so that a command that is pasted late leaves what is no longer stuck for it.
func selectionsOf(n *diagnose.Node, scope Scope, labelled bool) (all []selection) {
	own := n.Object.Namespace
	if n.Object.Kind.Is(kube.Namespaces) {
		own = n.Object.Name
	}
	namespaces := slices.Compact([]string{scope.Namespace, cmp.Or(own, scope.Namespace)})
	var reasons []diagnose.Reason
	for _, cause := range n.RootCauses {
		if !slices.Contains(reasons, cause.Reason) {
			reasons = append(reasons, cause.Reason)
		}
	}
	for _, finalizer := range n.Finalizers {
		for _, reason := range reasons {
			for _, resource := range []string{"", n.Object.Kind.Resource} {
				for _, namespace := range namespaces {
					all = append(all, selection{finalizer.Name, namespace, reason, resource, false})
				}
			}
		}
	}
	if labelled {
		for _, each := range slices.Clone(all) {
			each.labelled = true
			all = append(all, each)
		}
	}
	return all
}

func (c *coverage) args(scope Scope) []string {
	args := []string{"resolve", "--all"}
	if c.namespace == "" {
		args = append(args, "-A")
	}
	args = append(args, "--reason="+string(c.reason), "--finalizer="+c.finalizer)
	if c.resource != "" {
		args = append(args, "--kind="+c.kind.String())
	}
	if c.labelled {
		args = append(args, "--selector="+scope.Selector)
	}
	if scope.OlderThan > 0 {
		args = append(args, "--older-than="+strings.Replace(scope.OlderThan.String(), "m0s", "m", 1))
	}
	return args
}
