package view

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/workers"
)

// Scan is what scan prints as JSON.
type Scan struct {
	Items    []Stuck  `json:"items"`
	Warnings []string `json:"warnings"`
	Causes   []Group  `json:"causes"`
	// Recent counts the deletions that are too young to be items, and Hidden those that the selector left out.
	Recent int `json:"recent"`
	Hidden int `json:"hidden"`
}

// Stuck is one object of a [Scan].
type Stuck struct {
	Object events.ObjectReference `json:"object"`
	// DeletionTimestamp is null for a stranded object that nothing has deleted.
	DeletionTimestamp *metav1.Time         `json:"deletionTimestamp"`
	Finalizers        []string             `json:"finalizers"`
	RootCauses        []diagnose.RootCause `json:"rootCauses"`
	AtStake           summary.Stake        `json:"atStake"`
	LeftBehind        []workers.Resource   `json:"leftBehind,omitempty"`
}

// Group is one entry of a scan's summary.
type Group struct {
	Reason diagnose.Reason `json:"reason"`
	// Object and Message are those of the cause that speaks for the rest.
	Object  events.ObjectReference `json:"object"`
	Message string                 `json:"message"`
	// Controller is set if it is missing.
	Controller string         `json:"controller,omitempty"`
	Holds      int            `json:"holds"`
	AtStake    summary.Stakes `json:"atStake"`
	Next       string         `json:"next"`
}

// ScanOf describes a scan.
func ScanOf(scan *summary.Scan) Scan {
	return Scan{Each(scan.Roots, stuckOf), NonNil(scan.Warnings), Each(scan.Groups, groupOf), scan.Recent, scan.Hidden}
}

func stuckOf(n *diagnose.Node) Stuck {
	return Stuck{
		Object: n.Object.Reference(), DeletionTimestamp: n.Object.DeletionTimestamp, Finalizers: NonNil(n.Object.AllFinalizers()),
		RootCauses: diagnose.RootCauses(n.RootCauses), AtStake: summary.StakeOf(n), LeftBehind: summary.LeftBehind(n),
	}
}

func groupOf(g *summary.Group) Group {
	lead := g.Lead()
	return Group{lead.Reason, lead.Object, lead.Message, g.Controller, len(g.Held), g.Stakes, strings.Join(g.Next, " ")}
}
