package resolve

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/ops/repair"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
)

// Removal is a finalizer that the session removed.
type Removal struct {
	Object    events.ObjectReference `json:"object"`
	Finalizer string                 `json:"finalizer"`
	// Ledger is the ID of the act and, after a strip, of the orphan.
	Ledger string `json:"ledger"`
	// Message is the handler's evidence or, after a strip, its error.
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
}

func (r *run) removed(t *task.Task, action ledger.Action, act string) {
	r.resultMu.Lock()
	defer r.resultMu.Unlock()
	if r.reported[act] {
		return
	}
	r.reported[act] = true
	removal := Removal{Object: t.Object(), Finalizer: t.Finalizer, Ledger: act, Message: t.Message, Remaining: t.Remaining}
	if action == ledger.Release {
		r.result.Released = append(r.result.Released, removal)
		r.user.Progress(fmt.Sprintf("released %s on %s", t.Finalizer, t.Object()))
		return
	}
	if t.Dead != nil {
		removal.Message = t.Dead.Message
	}
	r.result.Stripped = append(r.result.Stripped, removal)
	r.user.Progress(fmt.Sprintf("stripped %s on %s", t.Finalizer, t.Object()))
}

// whyLeft gives the reason for what was expected to go and has not.
func (r *run) whyLeft(ctx context.Context, item *Item) string {
	var reasons []string
	for _, step := range item.Steps {
		if why := r.whyUnfinished(ctx, step); why != "" {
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

func (r *run) whyUnfinished(ctx context.Context, step *Step) string {
	if r.started[step.target.ID()] == nil {
		return ""
	}
	t, err := r.pipeline.Tasks.Get(context.WithoutCancel(ctx), step.target.ID())
	switch {
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return ""
	case t != nil && t.Wait != nil:
		return t.Wait.Message
	case t != nil && t.Message != "":
		return "the cleanup has not finished: " + t.Message
	case step.Action != Clean:
		return ""
	case t != nil && !t.Started.IsZero():
		return "handler " + step.Handler + " has not answered"
	}
	return "it was never tried, because handler " + step.Handler + " was busy with others"
}
