package view

import (
	"slices"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/preview"
	"github.com/lastrites/lastrites/workers"
)

// Preview is what preview prints as JSON.
type Preview struct {
	Deletes  []events.ObjectReference `json:"deletes"`
	Destroys []Loss                   `json:"destroys"`
	Stuck    []Foreseen               `json:"stuck"`
	// Unknown may stick, for all that can be seen.
	Unknown []Foreseen                 `json:"unknown"`
	Order   [][]events.ObjectReference `json:"order"`
	// StuckInOrder is what would stick in a teardown too.
	StuckInOrder []Foreseen `json:"stuckInOrder"`
	Warnings     []string   `json:"warnings"`
}

// Loss is what goes for good with an object.
type Loss struct {
	Object    events.ObjectReference `json:"object"`
	Message   string                 `json:"message"`
	Resources []workers.Resource     `json:"resources"`
}

// Foreseen is an object that would stay, and one root cause.
type Foreseen struct {
	Object    events.ObjectReference `json:"object"`
	Finalizer string                 `json:"finalizer"`
	Reason    diagnose.Reason        `json:"reason"`
	// Cause is the object that explain would name.
	Cause   events.ObjectReference `json:"cause,omitzero"`
	Message string                 `json:"message"`
}

// PreviewOf describes a plain deletion.
func PreviewOf(p *preview.Preview) Preview {
	references := func(objects []*kube.Object) []events.ObjectReference { return Each(objects, (*kube.Object).Reference) }
	stuck := func(s preview.Stuck) Foreseen {
		return Foreseen{s.Object.Reference(), s.Finalizer, s.Reason, s.Cause, s.Message}
	}
	return Preview{
		Deletes:      references(p.Deletes),
		Destroys:     Each(p.Destroys, func(l preview.Loss) Loss { return Loss{l.Object.Reference(), l.Message, NonNil(l.Resources)} }),
		Stuck:        Each(p.AtOnce.Stuck, stuck),
		Unknown:      Each(p.AtOnce.Unknown, stuck),
		Order:        Each(p.Order, func(wave preview.Wave) []events.ObjectReference { return references(wave.Objects()) }),
		StuckInOrder: Each(p.InOrder.Stuck, stuck),
		Warnings:     NonNil(slices.Concat(p.AtOnce.Leaks, p.Warnings)),
	}
}
