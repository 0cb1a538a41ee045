package view

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/summary"
)

const (
	// FewSiblings is how many alike siblings are shown one by one.
	FewSiblings = 3
	// drawnDepth is as deep as a tree can be and still fit 80 columns.
	drawnDepth = 10
)

// Detail is how much of a diagnosis is told.
type Detail int

// The degrees of detail.
const (
	// Brief has a few lines for each cause, and one for all the siblings that it stops.
	Brief Detail = iota
	// Full has evidence, remedies and stakes, and folds only siblings that differ in nothing but their names.
	Full
	// Wide folds nothing.
	Wide
)

// Branch is one line of a folded tree.
type Branch struct {
	diagnose.Edge
	// Alike counts the siblings that this one also stands for.
	Alike int
	// Repeated means that the node is drawn elsewhere, and Cut that its children are too deep to draw.
	Repeated, Cut bool
	// Leaves has one cause for each group that is drawn here.
	Leaves   []*diagnose.Cause
	Branches []*Branch
}

// folder turns a graph into a tree in which alike siblings are one branch.
type folder struct {
	groups *summary.Summary
	told   Detail
	drawn  map[*diagnose.Node]bool
	shapes map[*diagnose.Node]int
	known  map[string]int
}

// TreeOf folds the graph under a summary's one root.
func TreeOf(s *summary.Summary, told Detail) *Branch {
	folder := folder{s, told, map[*diagnose.Node]bool{}, map[*diagnose.Node]int{}, map[string]int{}}
	return folder.branch(diagnose.Edge{Node: s.Roots[0]}, 0)
}

func (f *folder) branch(edge diagnose.Edge, depth int) *Branch {
	b := &Branch{Edge: edge, Repeated: f.drawn[edge.Node]}
	if b.Repeated {
		return b
	}
	f.drawn[edge.Node] = true
	b.Cut = depth == drawnDepth && len(edge.Children) > 0
	if b.Cut {
		b.Leaves = f.oneOfEach(edge.RootCauses)
		return b
	}
	b.Leaves = f.oneOfEach(edge.Causes)
	for _, group := range f.siblings(edge.Node) {
		shown := group
		if f.told == Brief || (f.told == Full && len(group) > FewSiblings) {
			shown = group[:1]
		}
		for _, sibling := range shown {
			child := f.branch(sibling, depth+1)
			child.Alike = len(group) - len(shown)
			b.Branches = append(b.Branches, child)
		}
	}
	return b
}

// siblings groups children by shape, those that are stuck first. It leaves out
// a child that another leads to, as a namespace's Cluster does to its Machines.
func (f *folder) siblings(parent *diagnose.Node) [][]diagnose.Edge {
	children := slices.Clone(parent.Children)
	below := map[*diagnose.Node]bool{}
	for _, child := range children {
		for _, grandchild := range child.Children {
			below[grandchild.Node] = true
		}
	}
	rank := func(child diagnose.Edge) int {
		switch {
		case below[child.Node]:
			return 2
		case len(child.RootCauses) == 0:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(children, func(a, b diagnose.Edge) int { return rank(a) - rank(b) })

	covered := map[*diagnose.Node]bool{}
	var groups [][]diagnose.Edge
	position := map[int]int{}
	for _, child := range children {
		if covered[child.Node] {
			continue
		}
		f.cover(child.Node, covered)
		at, seen := position[f.shape(child.Node)]
		if !seen {
			at = len(groups)
			groups = append(groups, nil)
			position[f.shape(child.Node)] = at
		}
		groups[at] = append(groups[at], child)
	}
	return groups
}

// cover marks all that drawing a node would draw.
func (f *folder) cover(n *diagnose.Node, covered map[*diagnose.Node]bool) {
	if !covered[n] && !f.drawn[n] {
		covered[n] = true
		for _, child := range n.Children {
			f.cover(child.Node, covered)
		}
	}
}

// shape is the same for nodes that differ in nothing but their names, all the way down. In brief, the same causes suffice.
func (f *folder) shape(n *diagnose.Node) int {
	if shape, seen := f.shapes[n]; seen {
		return shape
	}
	// On a cycle, the way back up has the shape zero.
	f.shapes[n] = 0
	var causes, children []int
	for _, cause := range n.Causes {
		causes = append(causes, f.groups.GroupOf(cause).Number)
	}
	for _, child := range n.Children {
		children = append(children, f.shape(child.Node))
	}
	var finalizers []string
	for _, finalizer := range n.Finalizers {
		finalizers = append(finalizers, fmt.Sprint(finalizer.Name, finalizer.NothingToClean, len(finalizer.LeftBehind) > 0))
	}
	key := fmt.Sprint(n.Object.Terminating(), n.Incomplete, distinct(causes), distinct(children))
	if f.told != Brief {
		key += fmt.Sprint(n.Object.Kind, finalizers)
	}
	if f.known[key] == 0 {
		f.known[key] = len(f.known) + 1
	}
	f.shapes[n] = f.known[key]
	return f.shapes[n]
}

func distinct(numbers []int) []int {
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func (f *folder) oneOfEach(causes []*diagnose.Cause) []*diagnose.Cause {
	seen := map[int]bool{}
	return slices.DeleteFunc(slices.Clone(causes), func(cause *diagnose.Cause) bool {
		again := seen[f.groups.GroupOf(cause).Number]
		seen[f.groups.GroupOf(cause).Number] = true
		return again
	})
}

var verbs = map[diagnose.Relation]string{
	diagnose.Contains: "contains", diagnose.Defines: "defines", diagnose.Owns: "owns",
	diagnose.WaitsFor: "waits for", diagnose.UsedBy: "used by", diagnose.NeededBy: "needed by",
}

// Verb is how the parent is related to it, and empty for the root.
func (b *Branch) Verb() string { return verbs[b.Relation] }

// State says how far its deletion is.
func (b *Branch) State() string {
	if b.Repeated {
		return "see above"
	}
	if len(b.AfterPods) > 0 {
		return "not deleted until the Pods have gone"
	}
	return stateOf(b.Object)
}

func stateOf(object *kube.Object) string {
	switch {
	case !object.Terminating():
		return "not deleted"
	case diagnose.Graceful(object, time.Now()):
		return "in its grace period"
	}
	return "terminating " + duration.HumanDuration(max(0, time.Since(object.DeletionTimestamp.Time)))
}

// NameUnder leaves out a namespace that the parent already gives.
func NameUnder(parent, object *kube.Object) string {
	if parent != nil && (parent.Namespace == object.Namespace || (parent.Kind.Is(kube.Namespaces) && parent.Name == object.Namespace)) {
		return object.Kind.Kind + " " + object.Name
	}
	return object.String()
}
