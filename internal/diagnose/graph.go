package diagnose

import (
	"math"
	"slices"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

// Graph is what waits for what. It can have cycles, and a node can have
// several parents.
type Graph struct {
	Roots []*Node
	// Causes is every root cause, once.
	Causes []*Cause
	// Warnings say what could not be checked.
	Warnings []string
	// Recent counts the deletions that a scan left out as too young.
	Recent int

	order []*Node
}

// Node is one object.
type Node struct {
	// Object has its body only if the diagnosis needed it, and always for a
	// Namespace. Its Kind has a version in which it could be read.
	Object     *kube.Object
	Finalizers []Finalizer
	Children   []Edge
	// Causes stop this very object. RootCauses adds all those below it.
	Causes, RootCauses []*Cause
	// Doomed means that the object is being deleted, or that its parent's
	// deletion deletes it. A running Pod that holds a claim is not.
	Doomed bool
	// Incomplete means that the object may have children that could not be listed.
	Incomplete bool
	// AfterPods are the Pods that must go before the object's namespace deletes
	// it. They are the namespace's children, and not its own.
	AfterPods []*Node

	// due means that a terminating parent has yet to delete the object, and
	// awaitsDelete that it does so with a request, which admission sees.
	due, awaitsDelete bool
	// recreated are the dependents that were made after its deletion began.
	recreated []*kube.Object
	// waiting holds the finalizers that have children to wait for.
	waiting []string
	// lists are those that its children were looked for in.
	lists []*listing
	// component is set on the first of the nodes that all lead to each other.
	component []*Node
	// obstructed means that a cause keeps every controller from the object.
	obstructed bool
	answers    []answer
	blames     []blame
	// symptoms were its Causes, until a stopped workload was found behind them.
	symptoms []*Cause
	// complaints are set once they have been read.
	complaints []complaint
	// doubts are evidence for a finalizer that no root cause explains.
	doubts []string
}

func (n *Node) String() string { return n.Object.String() }

// Obstacles are the causes that a plan has to get past: a stopped server's symptoms, in place of that server.
func (n *Node) Obstacles() []*Cause {
	if n.symptoms != nil {
		return n.symptoms
	}
	return n.Causes
}

// blame is a cause as it was found for one object. A shared cause no longer says which finalizer it concerns.
type blame struct {
	reason Reason
	// finalizer is empty if it concerns them all.
	finalizer string
}

// StuckFor reports whether a reason keeps a finalizer on the object. One by
// which Kubernetes only waits has the reasons of what it waits for too.
func (n *Node) StuckFor(reason Reason, finalizer string) bool {
	if slices.Contains(n.blames, blame{reason, finalizer}) || slices.Contains(n.blames, blame{reason, ""}) {
		return true
	}
	return OnlyWaits(finalizer) && slices.ContainsFunc(n.RootCauses, func(cause *Cause) bool { return cause.Reason == reason })
}

// soleFinalizer is the object's finalizer if it has exactly one.
func (n *Node) soleFinalizer() string {
	if len(n.Finalizers) == 1 {
		return n.Finalizers[0].Name
	}
	return ""
}

// finalizer is the zero value for a name that the object lacks.
func (n *Node) finalizer(name string) Finalizer {
	for _, finalizer := range n.Finalizers {
		if finalizer.Name == name {
			return finalizer
		}
	}
	return Finalizer{}
}

// Finalizer is what is known of one finalizer on one object.
type Finalizer struct {
	Name      string `json:"name"`
	Protected bool   `json:"protected"`
	// Manager is the field manager that set it, if recorded.
	Manager string `json:"manager,omitempty"`
	// Controller is the state of its controller, in words.
	Controller string `json:"controller,omitempty"`
	// Stakes are known for an object that is doomed.
	catalog.Stakes
	// Working says how its controller shows that it is at work on the object.
	Working string `json:"working,omitempty"`
	// Users are those for whose sake it stays, whether or not they are being deleted.
	Users []*kube.Object `json:"-"`

	// inUse means that it has users, or may have.
	inUse bool
	entry *catalog.Entry
	state controllerState
}

// Edge leads to an object that its parent waits for.
type Edge struct {
	Relation Relation
	*Node
}

// Relation is why a parent waits for a child.
type Relation string

// The relations.
const (
	Contains Relation = "Contains" // a namespace and its contents
	Defines  Relation = "Defines"  // a CRD and its objects
	Owns     Relation = "Owns"     // a foreground owner and a blocking dependent
	WaitsFor Relation = "WaitsFor" // an object and the dependents or members that the catalog gives it
	NeededBy Relation = "NeededBy" // a guarded Secret and an object whose cleanup needs it
	UsedBy   Relation = "UsedBy"   // an object and one of its users
)

// LeavesFirst lists the doomed nodes, each after all that it waits for. The
// members of a cycle are adjacent.
func (g *Graph) LeavesFirst() []*Node {
	return slices.DeleteFunc(slices.Clone(g.order), func(n *Node) bool { return !n.Doomed })
}

// components returns the strongly connected components among some nodes, leaves
// first, by Tarjan's algorithm. Each starts with the member that was reached first.
func components(roots []*Node, among func(*Node) bool) [][]*Node {
	var (
		all   [][]*Node
		stack []*Node
		low   = map[*Node]int{}
		visit func(*Node) int
	)
	visit = func(n *Node) int {
		if !among(n) {
			return math.MaxInt
		}
		if at, seen := low[n]; seen {
			return at
		}
		at := len(stack)
		low[n] = at
		stack = append(stack, n)
		for _, child := range n.Children {
			low[n] = min(low[n], visit(child.Node))
		}
		if low[n] == at {
			all = append(all, slices.Clone(stack[at:]))
			for _, member := range stack[at:] {
				low[member] = math.MaxInt
			}
			stack = stack[:at]
		}
		return low[n]
	}
	for _, root := range roots {
		visit(root)
	}
	return all
}

// causesUnder gathers the causes of some nodes and of their children.
func causesUnder(nodes ...*Node) []*Cause {
	var causes []*Cause
	seen := map[*Cause]bool{}
	add := func(more []*Cause) {
		for _, cause := range more {
			if !seen[cause] {
				seen[cause] = true
				causes = append(causes, cause)
			}
		}
	}
	for _, n := range nodes {
		add(n.Causes)
		for _, child := range n.Children {
			add(child.RootCauses)
		}
	}
	return causes
}
