package view

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/diagnose"
)

// dataDepth keeps a tree within the nesting that JSON parsers allow.
const dataDepth = 40

// Explanation is what explain prints as JSON.
type Explanation struct {
	Object     events.ObjectReference `json:"object"`
	RootCauses []diagnose.RootCause   `json:"rootCauses"`
	Tree       Node                   `json:"tree"`
	Warnings   []string               `json:"warnings"`
}

// Node is one object of an [Explanation]. Nothing is folded.
type Node struct {
	Object            events.ObjectReference `json:"object"`
	Relation          diagnose.Relation      `json:"relation,omitempty"`
	DeletionTimestamp *metav1.Time           `json:"deletionTimestamp,omitempty"`
	Finalizers        []diagnose.Finalizer   `json:"finalizers,omitempty"`
	// Causes are positions in the explanation's RootCauses.
	Causes []int `json:"causes,omitempty"`
	// Repeated means that the object's causes and children are given elsewhere.
	Repeated bool `json:"repeated,omitempty"`
	// Incomplete means that it may have more children than are given.
	Incomplete bool   `json:"incomplete,omitempty"`
	Children   []Node `json:"children,omitempty"`
}

// ExplanationOf describes a graph's first root.
func ExplanationOf(graph *diagnose.Graph) Explanation {
	position := map[*diagnose.Cause]int{}
	for i, cause := range graph.Causes {
		position[cause] = i
	}
	seen := map[*diagnose.Node]bool{}
	var describe func(diagnose.Edge, int) Node
	describe = func(edge diagnose.Edge, depth int) Node {
		n := Node{
			Object: edge.Object.Reference(), Relation: edge.Relation, DeletionTimestamp: edge.Object.DeletionTimestamp,
			Finalizers: edge.Finalizers, Repeated: seen[edge.Node], Incomplete: edge.Incomplete,
		}
		if n.Repeated {
			return n
		}
		seen[edge.Node] = true
		for _, cause := range edge.Causes {
			n.Causes = append(n.Causes, position[cause])
		}
		if depth == dataDepth {
			n.Incomplete = n.Incomplete || len(edge.Children) > 0
			return n
		}
		for _, child := range edge.Children {
			n.Children = append(n.Children, describe(child, depth+1))
		}
		return n
	}
	root := graph.Roots[0]
	return Explanation{root.Object.Reference(), diagnose.RootCauses(graph.Causes), describe(diagnose.Edge{Node: root}, 0), graph.Warnings}
}
