// Package remote asks a handler in another process, over HTTP or NATS. It is
// the calling end of [workers.HTTPHandler] and [workers.Serve].
package remote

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
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/wire"
)

// question is one cleanup.requested event, ready to send.
type question struct {
	id   string
	body []byte
}

// ask takes the event's deadline from ctx.
func ask(ctx context.Context, handler string, req workers.Request, config json.RawMessage) (question, error) {
	deadline, _ := ctx.Deadline()
	// A call after a pending answer repeats the attempt's number, and a receiver
	// may drop an ID that it has seen.
	id := rand.Text()
	event, err := events.New(events.CleanupRequested, id, events.Data{
		Cluster: req.Cluster, Object: req.Object, Finalizer: req.Finalizer, Task: req.Task,
		Handler: handler, Attempt: req.Attempt, Deadline: deadline.UTC(), Body: req.Body, Config: config,
	})
	if err != nil {
		return question{}, err
	}
	// json.Marshal would scan and copy the object's body once more.
	body, err := event.MarshalJSON()
	return question{id: id, body: body}, err
}

// backendReasons are those that a reply may give. It cannot claim the ones that
// lastrites observes for itself.
var backendReasons = []workers.Reason{
	workers.CleanupFailed, workers.Unreachable, workers.Refused, workers.CredentialsMissing, workers.CredentialsRejected,
}

// answer is what a reply means. A failure is worded as failure.
func answer(reply wire.Reply, failure string) (workers.Result, error) {
	result := workers.Result{Message: reply.Message, Deleted: resources(reply.Deleted)}
	if reply.Outcome == wire.Cleaned {
		result.Outcome, result.Deleted = workers.Cleaned, append(result.Deleted, resources(reply.Resources)...)
		return result, nil
	}
	result.Remaining = resources(reply.Resources)

	reason := workers.Reason(reply.Reason)
	if !slices.Contains(backendReasons, reason) {
		reason = ""
	}
	switch reply.Outcome {
	case wire.Pending:
		result.Outcome, result.RetryAfter = workers.Pending, time.Duration(reply.RetryAfter)
		return result, nil
	case wire.Retry:
		result.RetryAfter = time.Duration(reply.RetryAfter)
		return result, workers.Retryable(cmp.Or(reason, workers.CleanupFailed), errors.New(failure))
	case wire.Refused:
		return result, workers.Terminal(cmp.Or(reason, workers.Refused), errors.New(failure))
	}
	return workers.Result{}, fmt.Errorf("%s; an outcome is cleaned, pending, retry or refused", failure)
}

func resources(named []wire.Resource) []workers.Resource {
	var converted []workers.Resource
	for _, resource := range named {
		converted = append(converted, workers.Resource(resource))
	}
	return converted
}

// quoting adds a handler's own words, if it gave any.
func quoting(text, message string) string {
	if message == "" {
		return text
	}
	return fmt.Sprintf("%s: %.2000s", text, message)
}
