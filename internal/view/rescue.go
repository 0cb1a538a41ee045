package view

import (
	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/ops/rescue"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// RescuePlan is what a rescue would do.
type RescuePlan struct {
	Object     events.ObjectReference   `json:"object"`
	Stage      rescue.Stage             `json:"stage"`
	Finalizers []string                 `json:"finalizers"`
	Volume     *ledger.Volume           `json:"volume,omitempty"`
	Dependents []events.ObjectReference `json:"dependents"`
	// Cleanups have begun, and Controllers may have begun theirs.
	Cleanups    []string `json:"cleanups"`
	Controllers []string `json:"controllers"`
	Warnings    []string `json:"warnings"`
}

// RescuePlanOf describes a rescue's plan.
func RescuePlanOf(plan *rescue.Plan) RescuePlan {
	return RescuePlan{
		Object: plan.Object.Reference(), Stage: plan.Stage, Finalizers: NonNil(plan.Saved.Finalizers), Volume: plan.Saved.Volume,
		Dependents:  Each(plan.Saved.Dependents, func(d ledger.Dependent) events.ObjectReference { return d.Object().Reference() }),
		Controllers: Each(plan.Controllers, diagnose.Attended.String),
		Cleanups:    NonNil(plan.Cleanups), Warnings: NonNil(plan.Warnings),
	}
}

// Rescue is how a rescue ended. Its object is the copy.
type Rescue struct {
	Object     events.ObjectReference `json:"object"`
	Act        string                 `json:"act"`
	Shortfalls []string               `json:"shortfalls"`
	Warnings   []string               `json:"warnings"`
}

// RescueOf describes a rescue's result.
func RescueOf(result *rescue.Result) Rescue {
	return Rescue{result.Object.Reference(), result.Act, NonNil(result.Shortfalls), NonNil(result.Notes)}
}
