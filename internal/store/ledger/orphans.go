package ledger

import (
	"context"
	"slices"

	"github.com/lastrites/lastrites/workers"
)

// Orphans returns the strips that nobody has reclaimed or dismissed, each with
// what still remains. A strip that is open counts, since it may have happened.
func (l *Ledger) Orphans(ctx context.Context) ([]*Act, error) {
	acts, err := l.List(ctx, func(act *Act) bool { return act.Action == Strip || act.Orphan != "" })
	deleted := map[string][]workers.Resource{}
	for _, act := range acts {
		deleted[act.Orphan] = append(deleted[act.Orphan], act.Deleted...)
	}
	orphans := openOrphans(acts)
	for _, orphan := range orphans {
		orphan.Remaining = Without(orphan.Remaining, deleted[orphan.ID])
	}
	return orphans, err
}

// openOrphans needs every act that follows one of the strips up.
func openOrphans(acts []*Act) []*Act {
	closed := map[string]bool{}
	for _, act := range acts {
		closed[act.Orphan] = closed[act.Orphan] || act.Outcome == Done
	}
	return slices.DeleteFunc(slices.Clone(acts), func(act *Act) bool {
		return act.Action != Strip || act.Outcome == Failed || closed[act.ID]
	})
}

// Without returns the resources that are not among gone.
func Without(resources, gone []workers.Resource) []workers.Resource {
	isGone := map[workers.Resource]bool{}
	for _, resource := range gone {
		isGone[identity(resource)] = true
	}
	return slices.DeleteFunc(slices.Clone(resources), func(resource workers.Resource) bool { return isGone[identity(resource)] })
}

// identity leaves out what a handler may know on one attempt and not on the next.
func identity(resource workers.Resource) workers.Resource {
	if resource.ID == "" {
		return resource
	}
	return workers.Resource{Type: resource.Type, ID: resource.ID}
}

// FollowUp starts a person's act on an orphan.
func FollowUp(action Action, orphan *Act, actor string) *Act {
	return &Act{
		Action: action, Orphan: orphan.ID, Actor: actor,
		Object: orphan.Object, Kind: orphan.Kind, Finalizer: orphan.Finalizer, Task: orphan.Task,
	}
}
