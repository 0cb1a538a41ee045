package render

import (
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/diagnose"
)

const (
	// fewSiblings is how many alike siblings are shown one by one.
	fewSiblings = 3
	// drawnDepth is as deep as a tree can be and still fit 80 columns.
	drawnDepth = 10
)

// branch is one line of a folded tree.
type branch struct {
	diagnose.Edge
	// alike counts the siblings that this one also stands for.
	alike int
	// repeated means that the node is drawn elsewhere, and cut that its children are too deep to draw.
	repeated, cut bool
	// causes has one cause for each group that is drawn here.
	causes   []*diagnose.Cause
	children []*branch
}

// folder turns a graph into a tree in which alike siblings are one branch.
type folder struct {
	groups numbered
	told   detail
	drawn  map[*diagnose.Node]bool
	shapes map[*diagnose.Node]int
	known  map[string]int
}

func fold(root *diagnose.Node, groups numbered, told detail) *branch {
	folder := folder{groups, told, map[*diagnose.Node]bool{}, map[*diagnose.Node]int{}, map[string]int{}}
	return folder.branch(diagnose.Edge{Node: root}, 0)
}

func (f *folder) branch(edge diagnose.Edge, depth int) *branch {
	b := &branch{Edge: edge, repeated: f.drawn[edge.Node]}
	if b.repeated {
		return b
	}
	f.drawn[edge.Node] = true
	b.cut = depth == drawnDepth && len(edge.Children) > 0
	if b.cut {
		b.causes = f.oneOfEach(edge.RootCauses)
		return b
	}
	b.causes = f.oneOfEach(edge.Causes)
	for _, group := range f.siblings(edge.Node) {
		shown := group
		if f.told == brief || (f.told == full && len(group) > fewSiblings) {
			shown = group[:1]
		}
		for _, sibling := range shown {
			child := f.branch(sibling, depth+1)
			child.alike = len(group) - len(shown)
			b.children = append(b.children, child)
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
		causes = append(causes, f.groups.of(cause))
	}
	for _, child := range n.Children {
		children = append(children, f.shape(child.Node))
	}
	var finalizers []string
	for _, finalizer := range n.Finalizers {
		finalizers = append(finalizers, fmt.Sprint(finalizer.Name, finalizer.NothingToClean, len(finalizer.LeftBehind) > 0))
	}
	key := fmt.Sprint(n.Object.Terminating(), n.Incomplete, distinct(causes), distinct(children))
	if f.told != brief {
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
		again := seen[f.groups.of(cause)]
		seen[f.groups.of(cause)] = true
		return again
	})
}

var verbs = map[diagnose.Relation]string{
	diagnose.Contains: "contains", diagnose.Defines: "defines", diagnose.Owns: "owns",
	diagnose.WaitsFor: "waits for", diagnose.UsedBy: "used by", diagnose.NeededBy: "needed by",
}
