package notify

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lastrites/lastrites/internal/monitor/backlog"
)

// route is the part of a cluster that a sink hears of. The zero value is all of it.
type route struct {
	name     string
	selector labels.Selector
}

// share keeps the entries that are the route's own, and nothing in them of anybody else's. It changes entries.
func (r route) share(entries []backlog.Entry) []backlog.Entry {
	if r.selector == nil {
		return entries
	}
	// A namespace that was never seen is nobody's, even under a selector such as NotIn.
	entries = slices.DeleteFunc(entries, func(entry backlog.Entry) bool {
		return entry.Home == nil || !r.selector.Matches(labels.Set(entry.Home.Labels))
	})
	for i, entry := range entries {
		if entry.Cause != nil && entry.Cause.Object.Namespace != entry.HomeName() {
			entries[i].Cause = nil
		}
	}
	return entries
}
