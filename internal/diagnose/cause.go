package diagnose

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
)

// Reason is the kind of a root cause.
type Reason string

// The reasons, each with what its cause's Object is.
const (
	ControllerMissing            Reason = "ControllerMissing"            // the blocked object
	ControllerUnavailable        Reason = "ControllerUnavailable"        // the workload
	ReferenceMissing             Reason = "ReferenceMissing"             // the missing object
	Paused                       Reason = "Paused"                       // the object with the hold
	APIServiceUnavailable        Reason = "APIServiceUnavailable"        // the APIService
	AdmissionWebhookUnavailable  Reason = "AdmissionWebhookUnavailable"  // the webhook configuration
	ConversionWebhookUnavailable Reason = "ConversionWebhookUnavailable" // the CRD
	UpdateRejected               Reason = "UpdateRejected"               // the blocked object
	NamespaceGone                Reason = "NamespaceGone"                // the stranded object
	OwnershipCycle               Reason = "OwnershipCycle"               // a member
	InUse                        Reason = "InUse"                        // the user
	NodeUnreachable              Reason = "NodeUnreachable"              // the Node
	FinalizerPending             Reason = "FinalizerPending"             // the blocked object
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
	// Steps is Remedy before it is written out.
	Steps Remedy `json:"-"`
	// Wholesale, if set, applies the remedy to everything under the graph's root.
	Wholesale Command `json:"-"`
	// Blocks are the objects that it stops directly.
	Blocks []*kube.Object `json:"-"`

	// At most one of these is set, by the reason of the same name.
	Webhooks   *DeadWebhooks   `json:"-"`
	APIService *DeadAPIService `json:"-"`
	Conversion *DeadConversion `json:"-"`
	Cycle      []Link          `json:"-"`
	Hold       *marks.Hold     `json:"-"`

	// alike is shared by causes that differ only in the object that they block.
	alike string
}

// DeadWebhooks are the webhooks of one configuration that fail closed and
// cannot be called.
type DeadWebhooks struct {
	// Configuration has its body. It is nil if configurations cannot be read.
	Configuration *kube.Object
	Calls         []*BlockedCall
}

// BlockedCall is one operation that one webhook stops.
type BlockedCall struct {
	Webhook string
	// Operation is UPDATE or DELETE.
	Operation admissionv1.OperationType
	Objects   []*kube.Object
}

// DeadAPIService is an aggregated API that does not answer.
type DeadAPIService struct {
	// Object has its body. It is nil if it cannot be read.
	Object *kube.Object
	// Service is "namespace/name".
	Service string
	// ServiceGone is true only on proof that the Service does not exist.
	ServiceGone bool
}

// DeadConversion is a CRD whose conversion webhook cannot be called.
type DeadConversion struct {
	// CRD has its body. It is nil if it cannot be read.
	CRD            *kube.Object
	StorageVersion string
	// Readable are the versions in which blocked objects could be read. It is
	// empty if they are stored in several, so that no list works.
	Readable []string
}

// Link is one edge of a cycle. Where Relation is [Owns], Dependent has an
// owner reference to Owner that blocks its deletion.
type Link struct {
	Owner, Dependent *kube.Object
	Relation         Relation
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
