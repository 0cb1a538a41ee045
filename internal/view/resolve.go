package view

import (
	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/ops/repair"
	"github.com/lastrites/lastrites/internal/ops/resolve"
)

// Plan is what resolve would do.
type Plan struct {
	Repairs  []Repair        `json:"repairs"`
	Items    []Item          `json:"items"`
	Warnings []string        `json:"warnings"`
	Offers   []resolve.Offer `json:"offers,omitempty"`
}

// Result is what resolve did.
type Result struct {
	Gone     bool              `json:"gone"`
	Released []resolve.Removal `json:"released"`
	Stripped []resolve.Removal `json:"stripped"`
	Repairs  []Repair          `json:"repairs"`
	Left     []Item            `json:"left"`
	Offers   []resolve.Offer   `json:"offers,omitempty"`
}

// Repair is one change that clears an obstacle.
type Repair struct {
	Repair  repair.Kind            `json:"repair"`
	Object  events.ObjectReference `json:"object"`
	Message string                 `json:"message"`
	Risk    string                 `json:"risk"`
}

// Item is one object of a [Plan] or a [Result].
type Item struct {
	Object events.ObjectReference `json:"object"`
	Steps  []*resolve.Step        `json:"steps"`
	Stays  string                 `json:"stays,omitempty"`
}

// PlanOf describes a plan.
func PlanOf(plan *resolve.Plan) Plan {
	out := Plan{Repairs: []Repair{}, Items: Each(plan.Items, itemOf), Warnings: NonNil(plan.Warnings), Offers: plan.Offers}
	for _, planned := range plan.Repairs {
		out.Repairs = append(out.Repairs, repairOf(planned.Repair))
	}
	return out
}

// ResultOf describes a result.
func ResultOf(result *resolve.Result) Result {
	return Result{
		result.Gone, NonNil(result.Released), NonNil(result.Stripped), Each(result.Repaired, repairOf), Each(result.Left, itemOf), result.Offers,
	}
}

func repairOf(r *repair.Repair) Repair {
	return Repair{r.Kind, r.Object.Reference(), r.Summary, r.Risk}
}

func itemOf(item *resolve.Item) Item {
	return Item{item.Object.Reference(), NonNil(item.Steps), item.Stays}
}
