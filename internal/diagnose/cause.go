package diagnose

import (
	"slices"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
)

// RootCause is a cause as it is printed and stored. Its text quotes the
// cluster, so it must be escaped on its way to a terminal.
type RootCause struct {
	Reason Reason                 `json:"reason"`
	Object events.ObjectReference `json:"object"`
	// Finalizer is empty unless the cause concerns exactly one.
	Finalizer string `json:"finalizer"`
	Message   string `json:"message"`
	// Remedy can be pasted into a shell: a comment, then commands.
	Remedy   string   `json:"remedy"`
	Evidence []string `json:"evidence,omitempty"`
	// Forcing is what it would cost to remove the finalizers regardless.
	Forcing []string `json:"forcing,omitempty"`
}

// Cause is one independent reason why objects stay. All that it blocks share it.
type Cause struct {
	RootCause
	// Traits start as those of the reason.
	Traits `json:"-"`
	// Steps is Remedy before it is written out.
	Steps Remedy `json:"-"`
	// Wholesale, if set, applies the remedy to everything under the graph's root.
	Wholesale Command `json:"-"`
	// Blocks are the objects that it stops directly.
	Blocks []*kube.Object `json:"-"`
	// Broken is what a repair changes, with its body. It is nil if none may be made.
	Broken *kube.Object `json:"-"`
	// Calls are those of a dead admission webhook.
	Calls []BlockedCall `json:"-"`

	// stopped is the workload that is down, if one is behind the cause.
	stopped *workload
	// alike is shared by causes that differ only in the object that they block.
	alike string
}

func newCause(reason Reason, object *kube.Object, finalizer, message string, remedy Remedy) *Cause {
	root := RootCause{Reason: reason, Object: object.Reference(), Finalizer: finalizer, Message: message}
	return &Cause{RootCause: root, Traits: reason.definition().Traits, Steps: remedy}
}

// Finding is causes that a reader takes as one, such as the same missing
// controller on a thousand objects.
type Finding []*Cause

// Findings groups causes, in the order in which each group first appears.
func Findings(causes []*Cause) []Finding {
	var findings []Finding
	position := map[string]int{}
	for _, cause := range causes {
		at, seen := position[cause.alike]
		if !seen {
			at = len(findings)
			position[cause.alike] = at
			findings = append(findings, nil)
		}
		findings[at] = append(findings[at], cause)
	}
	return findings
}

// RootCauses strips causes down to what is printed and stored. It is never nil.
func RootCauses(causes []*Cause) []RootCause {
	roots := make([]RootCause, len(causes))
	for i, cause := range causes {
		roots[i] = cause.RootCause
	}
	return roots
}

func (c *Cause) concerns(finalizer Finalizer) bool {
	return c.Finalizer == "" || c.Finalizer == finalizer.Name
}

func (c *Cause) note(evidence ...string) { c.Evidence = appendNew(c.Evidence, evidence...) }

// appendNew adds the items that are neither zero nor there already.
func appendNew[T comparable](list []T, items ...T) []T {
	var zero T
	for _, item := range items {
		if item != zero && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
