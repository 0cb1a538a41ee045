package task

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/workers"
)

// A record must fit one NATS message whatever a handler says, and JSON can
// make text six times as long.
const (
	maxMessage       = 2 << 10
	maxFailures      = 24
	maxResourceBytes = 256 << 10
)

// omitted is the type of the resource that stands for those past the limit.
const omitted = "lastrites/omitted"

// Note adds a handler's report to what earlier attempts reported. A resource
// remains until it is reported deleted or the cleanup is confirmed.
func (t *Task) Note(result workers.Result, confirmed bool) {
	t.Message = safetext.Clip(result.Message, maxMessage)
	t.Deleted = union(t.Deleted, result.Deleted)
	if confirmed {
		t.Remaining = nil
	}
	t.Remaining = union(ledger.Without(t.Remaining, result.Deleted), result.Remaining)
}

// NoteStakes keeps with a dead letter what the catalog says that a strip would leave.
func (t *Task) NoteStakes(leftBehind []workers.Resource, nothingToClean string) {
	t.Dead.LeftBehind = nil
	t.Dead.NothingToClean = ""
	if len(t.Remaining) == 0 {
		t.Dead.LeftBehind = union(nil, ledger.Without(leftBehind, t.Deleted))
		t.Dead.NothingToClean = nothingToClean
	}
}

// Left is what a strip would leave: by the handler's word, or else by the catalog's.
func (t *Task) Left() []workers.Resource {
	if len(t.Remaining) > 0 || t.Dead == nil {
		return t.Remaining
	}
	return t.Dead.LeftBehind
}

func union(known, reported []workers.Resource) []workers.Resource {
	all := slices.Concat(ledger.Without(known, reported), reported)
	size := 0
	for i, resource := range all {
		encoded, _ := json.Marshal(resource)
		size += len(encoded)
		if size > maxResourceBytes {
			return append(all[:i], workers.Resource{Type: omitted, ID: fmt.Sprintf("%d more", len(all)-i)})
		}
	}
	return all
}

func (t *Task) addFailure(reason workers.Reason, err error, now time.Time) {
	message := safetext.Clip(err.Error(), maxMessage)
	failure := Failure{Time: now.UTC(), Attempt: t.Attempts, Handler: t.Handler, Reason: reason, Message: message}
	t.Failures = append(t.Failures[max(0, len(t.Failures)-maxFailures+1):], failure)
}

// LastFailure is zero if there has been none.
func (t *Task) LastFailure() Failure {
	if len(t.Failures) == 0 {
		return Failure{}
	}
	return t.Failures[len(t.Failures)-1]
}

// Describe puts what is known of the task into an act.
func (t *Task) Describe(act *ledger.Act) {
	act.Task = t.ID()
	act.Finalizer = t.Finalizer
	act.Rule = t.Rule
	act.Handler = t.Handler
	act.Message = t.Message
	act.Deleted = t.Deleted
	act.Remaining = t.Remaining
}

// Foresee notes what the task's rule would do. Empty text clears that.
func (t *Task) Foresee(would string) { t.Would = safetext.Clip(would, maxMessage) }
