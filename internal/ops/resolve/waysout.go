package resolve

import (
	"cmp"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

// WaysOut is what a person can do about a cleanup that cannot go on. Neither is a
// command to paste: this one's flags may hold credentials, and without them it would be another.
type WaysOut struct {
	// Fix leads to the cleanup.
	Fix string `json:"fix"`
	// Strip does without it, and says at what cost. It is empty for a protected finalizer.
	Strip string `json:"strip,omitempty"`
	// Leaves is what that strip would leave: by the handler's word, or else by the catalog's.
	Leaves []workers.Resource `json:"leaves,omitempty"`
}

var fixes = map[workers.Reason]string{
	workers.CredentialsRejected: "correct the login",
	workers.CredentialsMissing:  "restore the login",
	workers.Unreachable:         "make the backend reachable from here",
	workers.HandlerUnavailable:  "start the handler",
	deadletter.DeadlineExceeded: "see why the backend is slow",
}

func (s *Session) waysOut(target task.Target, fix string, stakes catalog.Stakes) *WaysOut {
	if s.Catalog.Protected(target.Kind, target.Finalizer) {
		return &WaysOut{Fix: fix}
	}
	cost := costOfStripping(s.Catalog.Lookup(target.Kind, target.Finalizer), stakes)
	return &WaysOut{Fix: fix, Strip: "Or add --strip, to do without the cleanup. " + cost, Leaves: stakes.LeftBehind}
}

// offerWaysOut is for the steps whose cleanup has failed, for good or until time was up.
func (r *run) offerWaysOut(item *Item) {
	for _, step := range item.Steps {
		t := r.latestTask(task.On(item.Object, step.Finalizer))
		reason := failureOf(t)
		if reason == "" || !policy.Strips(nil, policy.StripFailed, reason) {
			continue
		}
		stakes := step.Stakes
		if len(t.Left()) > 0 {
			stakes = catalog.Stakes{LeftBehind: t.Left()}
		}
		fix := "To clean up, " + cmp.Or(fixes[reason], "mend what the error names") + ", and run this command again."
		step.WaysOut = r.waysOut(t.Target, fix, stakes)
	}
}

// latestTask is nil for a step that has not started, or has finished.
func (r *run) latestTask(target task.Target) *task.Task {
	s := r.started[target.ID()]
	if s == nil || s.finished.Load() {
		return nil
	}
	return s.latest.Load()
}

// failureOf is empty unless a failed cleanup is all that keeps the task from ending.
func failureOf(t *task.Task) workers.Reason {
	switch {
	case t == nil || t.Wait != nil:
		return ""
	case t.State.Dead():
		return t.Dead.Reason
	case t.State == task.BackingOff:
		return t.LastFailure().Reason
	}
	return ""
}
