package resolve

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/ops/repair"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

// Removal is a finalizer that the session removed.
type Removal struct {
	Object    events.ObjectReference `json:"object"`
	Finalizer string                 `json:"finalizer"`
	// Ledger is the ID of the act and, after a strip, of the orphan.
	Ledger string `json:"ledger"`
	// Message is the handler's evidence or, after a strip, its error or the root cause.
	Message   string             `json:"message"`
	Remaining []workers.Resource `json:"remaining,omitempty"`
}

// Result is how a session ended.
type Result struct {
	// Gone is set only on proof that every target is.
	Gone               bool
	Released, Stripped []Removal
	Repaired           []*repair.Repair
	// Left is what is still there, leaves first, each with why.
	Left []*Item
	// Offers would clean up some of that.
	Offers []Offer
}

func (r *run) removed(t *task.Task, action ledger.Action, act string) {
	r.resultMu.Lock()
	defer r.resultMu.Unlock()
	if r.reported[act] {
		return
	}
	r.reported[act] = true
	r.user.Status(len(r.reported), r.confirmed)
	removal := Removal{Object: t.Object(), Finalizer: t.Finalizer, Ledger: act, Message: t.Message, Remaining: t.Left()}
	if action == ledger.Release {
		r.result.Released = append(r.result.Released, removal)
		r.user.Progress(fmt.Sprintf("released %s on %s", t.Finalizer, t.Object()))
		return
	}
	if t.Dead != nil {
		removal.Message = t.Dead.Message
		if t.Dead.Reason == deadletter.NoHandler {
			removal.Message = cmp.Or(t.Dead.RootCause(), t.Dead.Message)
		}
	}
	r.result.Stripped = append(r.result.Stripped, removal)
	r.user.Progress(fmt.Sprintf("stripped %s on %s", t.Finalizer, t.Object()))
}

// whyLeft gives the reason for what was expected to go and has not.
func (r *run) whyLeft(item *Item) string {
	var reasons []string
	for _, step := range item.Steps {
		if why := r.whyUnfinished(step); why != "" {
			reasons = append(reasons, step.Finalizer+": "+why)
		}
	}
	switch {
	case len(reasons) > 0:
		return strings.Join(reasons, "; ")
	case !item.Object.Terminating():
		return "nothing has deleted it yet"
	case item.waits:
		return "what it waits for has not gone yet"
	}
	return "it has not gone yet"
}

// whyUnfinished names the rule beside its handler, since several rules can use one handler on different backends.
func (r *run) whyUnfinished(step *Step) string {
	s := r.started[step.target.ID()]
	if s == nil || s.finished.Load() {
		return ""
	}
	t := s.latest.Load()
	handler := fmt.Sprintf("handler %s of rule %s", step.Handler, step.Rule)
	switch {
	case t == nil:
		return "it was never tried"
	case t.Wait != nil:
		return t.Wait.Message
	case t.State.Working():
		return "another lastrites is working on it"
	case step.Action != Clean:
		return ""
	case t.Started.IsZero():
		return "it was never tried, because " + handler + " was busy with others"
	case t.Message == "":
		return handler + " has not answered"
	}
	return handler + " has not finished the cleanup: " + t.Message
}
