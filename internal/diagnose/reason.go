package diagnose

import (
	"cmp"
	"slices"
)

// Reason is the kind of a root cause.
type Reason string

// Traits are what the commands that act on a diagnosis go by. Each must be given.
type Traits struct {
	Handling Handling
	Outlook  Outlook
}

// Handling is what resolve does with an object that a cause stops.
type Handling int

// The handlings. An object's causes are checked, and so listed, in this order.
const (
	// StaysUnlessForced is left, unless a person names each finalizer that has users.
	StaysUnlessForced Handling = iota + 1
	// Stays is left, whatever may be done to its finalizers.
	Stays
	// Repairable takes --repair, and a line in resolve's table of repairs.
	Repairable
	// Abandoned has no controller that runs, so it takes a handler or a strip.
	Abandoned
	// Overdue takes the same, though its controller may be running.
	Overdue
	// Awaited goes as the plan finishes what it waits for.
	Awaited
)

// Outlook says whether waiting can help. A teardown stops once no cause may pass.
type Outlook int

// The outlooks.
const (
	MayPass Outlook = iota + 1
	Lasts
)

// definition is one root cause. It has at least one of the two checks, which
// call [walk.blame] or [walk.obstruct] on what they find.
type definition struct {
	reason Reason
	Traits

	// ofObject sees every object in the graph, live ones too, after its children.
	ofObject func(*walk, *Node)
	// ofFinalizer sees each finalizer that has a controller, on a terminating
	// object that nothing obstructs. It reports whether that is now explained.
	ofFinalizer func(*walk, *Node, Finalizer) bool

	// evidence, if set, gathers the facts that only explain pays for.
	evidence func(*walk, *Node, *Cause) []string
	// perFinalizer keeps the causes of one object's finalizers apart.
	perFinalizer bool
}

// definitions is written only while the package is initialised.
var definitions []definition

func register(d definition) {
	definitions = append(definitions, d)
	slices.SortFunc(definitions, func(a, b definition) int {
		return cmp.Or(cmp.Compare(a.Handling, b.Handling), cmp.Compare(a.reason, b.reason))
	})
}

func (r Reason) definition() definition {
	i := slices.IndexFunc(definitions, func(d definition) bool { return d.reason == r })
	if i < 0 {
		panic("the root cause " + r + " is not registered")
	}
	return definitions[i]
}

// Reasons lists every reason with its traits.
func Reasons() map[Reason]Traits {
	all := map[Reason]Traits{}
	for _, d := range definitions {
		all[d.reason] = d.Traits
	}
	return all
}
