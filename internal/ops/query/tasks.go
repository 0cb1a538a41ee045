package query

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

// Tasks returns the tasks that keep accepts, oldest first, and tells warn of each malformed
// record. It still returns them with [store.ErrNewerFormat], which means that some may be missing.
func Tasks(ctx context.Context, tasks *task.Store, keep func(*task.Task) bool, warn func(error)) ([]*task.Task, error) {
	byID := map[string]*task.Task{}
	var newer error
	for t, err := range tasks.All(ctx) {
		switch {
		case errors.Is(err, store.ErrNewerFormat):
			newer = err
		case errors.Is(err, store.ErrMalformed):
			warn(err)
		case err != nil:
			return nil, err
		case keep(t):
			byID[t.ID()] = t
		default:
			// A task that changes during the scan comes twice.
			delete(byID, t.ID())
		}
	}
	return slices.SortedFunc(maps.Values(byID), olderFirst), newer
}

func olderFirst(a, b *task.Task) int {
	if order := Since(a).Compare(Since(b)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Object().String(), b.Object().String()), cmp.Compare(a.ID(), b.ID()))
}

// NotIgnored leaves out the tasks that a rule says to ignore.
func NotIgnored(t *task.Task) bool {
	return t.State.Dead() || t.Wait == nil || t.Wait.Reason != task.Ignored
}

// Reason is the dead letter's, or else why the task waits.
func Reason(t *task.Task) string {
	switch {
	case t.Dead != nil:
		return string(t.Dead.Reason)
	case t.Wait != nil:
		return string(t.Wait.Reason)
	}
	return ""
}

// Since is what a task's age counts from.
func Since(t *task.Task) time.Time {
	if t.Dead == nil {
		return t.DeletionTimestamp
	}
	return cmp.Or(t.Dead.Time, t.DeletionTimestamp)
}
