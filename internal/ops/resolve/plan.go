// Package resolve finishes the deletions that a person names. It plans, has the
// plan confirmed, and runs it through the same pipeline as the service.
package resolve

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/repair"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
)

// Plan is what would finish some deletions, as the cluster is now.
type Plan struct {
	// Repairs are those that are still to be made, in order.
	Repairs []*Repair
	// Items are leaves first.
	Items    []*Item
	Warnings []string
	// Offers would clean up what it leaves or strips.
	Offers []Offer

	// unwritable has the objects that an obstacle other than a cycle still stops.
	unwritable map[types.UID]bool
	// took is how long it took to make.
	took time.Duration
}

// Item is one object that has to go.
type Item struct {
	Object *kube.Object
	Steps  []*Step
	// Stays says why the plan cannot finish it, and is empty if it can.
	Stays string

	// waits means that something below it, or an obstacle, has to go first.
	waits, obstructed bool
	// moving means that it can be expected to change without our help.
	moving bool
	// unattended means that its controller is known not to run.
	unattended bool
	causes     []*diagnose.Cause
}

// leave withdraws the item's steps, and their ways out, which would not free it.
func (item *Item) leave(why string) {
	item.Stays = why
	for _, step := range item.Steps {
		step.WaysOut = nil
		step.OptionalHandler = ""
		if step.Action != Leave {
			step.withdraw("the object has to stay")
		}
	}
}

// Action is what is done about one finalizer.
type Action string

// The actions.
const (
	// Clean runs a handler, and releases the finalizer if that succeeds.
	Clean Action = "Clean"
	// Strip removes it with no cleanup.
	Strip Action = "Strip"
	// Await leaves it to Kubernetes or to its own controller.
	Await Action = "Await"
	// Leave leaves it where it is.
	Leave Action = "Leave"
)

// Step is what is done about one finalizer on one object.
type Step struct {
	Finalizer string `json:"finalizer"`
	Action    Action `json:"action"`
	Message   string `json:"message"`
	Handler   string `json:"handler,omitempty"`
	Rule      string `json:"rule,omitempty"`
	// OptionalHandler would clean up, had it been chosen.
	OptionalHandler string `json:"optionalHandler,omitempty"`
	// GivenConfig has the keys that the handler gets from --handler-config, and MissingConfig those that it lacks.
	GivenConfig   []string     `json:"givenConfig,omitempty"`
	MissingConfig []MissingKey `json:"missingConfig,omitempty"`
	// Deletes is what the handler would delete, where it was asked and can say.
	Deletes []workers.Resource `json:"deletes,omitempty"`
	// Stakes are what a strip would cost, by the catalog.
	catalog.Stakes
	// Notes are the cost of a strip, and whatever else a person should weigh.
	Notes []string `json:"notes,omitempty"`
	// WaysOut is set where the cleanup cannot go on.
	WaysOut *WaysOut `json:"waysOut,omitempty"`

	target task.Target
	// badConfig is why the handler rejects what the person gave it.
	badConfig error
	// deletesDependents means that the handler need not wait for them.
	deletesDependents bool
	// drains means that the handler, or the one on offer, need not wait for the object's users.
	drains bool
	// stripsOnFailure means that the finalizer may be stripped if its cleanup fails, or turns out to be needed.
	stripsOnFailure bool
	// unread means that its object could not be read, so the next plan decides again.
	unread bool
}

func (s *Step) set(action Action, message string) {
	s.Action = action
	s.Message = message
}

func (s *Step) withdraw(why string) {
	*s = Step{Finalizer: s.Finalizer, Action: Leave, Message: why, Stakes: s.Stakes}
}

// Acts reports whether the step changes anything.
func (s *Step) Acts() bool { return s.Action == Clean || s.Action == Strip }

// Repair is a repair with the obstacles that it clears.
type Repair struct {
	*repair.Repair
	clears []obstacle
}

func (p *Plan) steps(yield func(*Item, *Step) bool) {
	for _, item := range p.Items {
		for _, step := range item.Steps {
			if step.Acts() && !yield(item, step) {
				return
			}
		}
	}
}

// Acts reports whether the plan changes anything.
func (p *Plan) Acts() bool {
	for range p.steps {
		return true
	}
	return len(p.Repairs) > 0
}

// MayStrip reports whether the plan strips any finalizer, at once or if its cleanup fails.
func (p *Plan) MayStrip() bool {
	for _, step := range p.steps {
		if step.Action == Strip || step.stripsOnFailure {
			return true
		}
	}
	return false
}

// hasGaps reports whether anything could not be read.
func (p *Plan) hasGaps() bool {
	return len(p.Warnings) > 0 || slices.ContainsFunc(p.Items, func(item *Item) bool {
		return slices.ContainsFunc(item.Steps, func(step *Step) bool { return step.unread })
	})
}
