package resolve

import (
	"slices"

	"github.com/lastrites/lastrites/internal/diagnose"
)

// drained reports whether the item's cleanup itself ends the use that a finalizer waits for.
func drained(item *Item, finalizer string) bool {
	return slices.ContainsFunc(item.Steps, func(step *Step) bool { return step.Finalizer == finalizer && step.Action == Clean && step.drains })
}

// leaveBlocked is [Item.leave], but keeps the offer of a handler that would drain all that is in the way.
func (p *planner) leaveBlocked(item *Item, n *diagnose.Node, why string) {
	offered := map[*Step]string{}
	if _, otherwise := p.obstaclesOf(n, true); otherwise == "" && item.unattended {
		for _, step := range item.Steps {
			if step.drains {
				offered[step] = step.OptionalHandler
			}
		}
	}
	item.leave(why)
	for step, handler := range offered {
		step.OptionalHandler = handler
	}
}
