// Package call puts a request to code in another process, and reads its reply.
package call

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/wire"
)

// Question is one cleanup.requested event, ready to send.
type Question struct {
	ID   string
	Body []byte
}

// ReplyBy is a little before ctx ends, so that a handler which runs out of time
// can still say so. Silence would be Unreachable, on which policy may strip.
func ReplyBy(ctx context.Context) time.Time {
	deadline, _ := ctx.Deadline()
	return deadline.Add(-min(time.Until(deadline)/10, time.Second))
}

// Ask builds the event for one call of the named handler.
func Ask(deadline time.Time, handler string, req workers.Request, config json.RawMessage) (Question, error) {
	// A call after a pending answer repeats the attempt's number, and a receiver
	// may drop an ID that it has seen.
	id := rand.Text()
	event, err := events.New(events.CleanupRequested, id, events.Data{
		Cluster: req.Cluster, Object: req.Object, Finalizer: req.Finalizer, Task: req.Task,
		Handler: handler, Attempt: req.Attempt, Deadline: deadline.UTC(), Body: req.Body, Config: config,
	})
	if err != nil {
		return Question{}, err
	}
	// json.Marshal would scan and copy the object's body once more.
	body, err := event.MarshalJSON()
	return Question{ID: id, Body: body}, err
}

// reasons are those that a reply may give. The rest are lastrites' own findings.
var reasons = []workers.Reason{
	workers.CleanupFailed, workers.Unreachable, workers.Refused, workers.CredentialsMissing, workers.CredentialsRejected, wire.Crashed,
}

// Answer is what a reply means. Its error, if any, has the text failure.
func Answer(reply wire.Reply, failure string) (workers.Result, error) {
	result := workers.Result{Message: reply.Message, Deleted: resources(reply.Deleted)}
	if reply.Outcome == wire.Cleaned {
		result.Outcome = workers.Cleaned
		result.Deleted = append(result.Deleted, resources(reply.Resources)...)
		return result, nil
	}
	result.Remaining = resources(reply.Resources)
	result.RetryAfter = time.Duration(reply.RetryAfter)

	reason := workers.Reason(reply.Reason)
	if !slices.Contains(reasons, reason) {
		reason = ""
	}
	switch reply.Outcome {
	case wire.Pending:
		result.Outcome = workers.Pending
		return result, nil
	case wire.Retry:
		return result, workers.Retryable(cmp.Or(reason, workers.CleanupFailed), errors.New(failure))
	case wire.Refused:
		return result, workers.Terminal(cmp.Or(reason, workers.Refused), errors.New(failure))
	}
	return result, fmt.Errorf("%s; an outcome is cleaned, pending, retry or refused", failure)
}

func resources(named []wire.Resource) []workers.Resource {
	return backend.Resources(named, func(resource wire.Resource) workers.Resource { return workers.Resource(resource) })
}

// Quoting adds a handler's own words, if it gave any.
func Quoting(text, message string) string {
	if message == "" {
		return text
	}
	return text + ": " + safetext.Clip(message, 2000)
}
