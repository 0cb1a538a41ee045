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

func union(known, reported []workers.Resource) []workers.Resource {
	all := slices.Concat(ledger.Without(known, reported), reported)
	size := 0
	for i, resource := range all {
		encoded, _ := json.Marshal(resource)
		if size += len(encoded); size > maxResourceBytes {
			return append(all[:i], workers.Resource{Type: omitted, ID: fmt.Sprintf("%d more", len(all)-i)})
		}
	}
	return all
}

// Fail adds an error to the history.
func (t *Task) Fail(reason workers.Reason, err error, now time.Time) {
	failure := Failure{Time: now.UTC(), Attempt: t.Attempts, Handler: t.Handler, Reason: reason, Message: safetext.Clip(err.Error(), maxMessage)}
	t.Failures = append(t.Failures[max(0, len(t.Failures)-maxFailures+1):], failure)
}

// GiveUp makes the task a dead letter.
func (t *Task) GiveUp(reason workers.Reason, message string, now time.Time) {
	t.EndWait(now)
	t.State = DeadLettered
	t.Dead = &DeadLetter{Reason: reason, Message: safetext.Clip(message, maxMessage), Time: now.UTC()}
}

// Replay returns a dead letter to the workers with fresh attempts. It keeps the
// history, and what the budgets have already been charged.
func (t *Task) Replay() {
	t.State, t.Dead, t.Wait, t.NotBefore = Waiting, nil, nil, time.Time{}
	t.Attempts, t.Crashes, t.Started = 0, 0, time.Time{}
	t.Round++
}
