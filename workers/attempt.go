package workers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/workers/internal/wire"
)

// attempt is a request that came from lastrites in another process.
type attempt struct {
	Request
	deadline time.Time
}

// decodeAttempt turns away every other event: those announce a deletion that
// may be held, or still its own controller's business.
func decodeAttempt(body []byte) (attempt, error) {
	var (
		received event.Event
		data     events.Data
	)
	if err := received.UnmarshalJSON(body); err != nil {
		return attempt{}, fmt.Errorf("the request is not a structured CloudEvent: %.200s", err.Error())
	}
	if received.Type() != string(events.CleanupRequested) {
		return attempt{}, fmt.Errorf("the request has type %.100q, not %s", received.Type(), events.CleanupRequested)
	}
	if err := json.Unmarshal(received.Data(), &data); err != nil {
		return attempt{}, fmt.Errorf("read the event's data: %w", err)
	}
	if data.Object.UID == "" || data.Finalizer == "" || data.Deadline.IsZero() {
		return attempt{}, errors.New("the event's data needs object.uid, finalizer and deadline")
	}
	return attempt{deadline: data.Deadline, Request: Request{
		Task: data.Task, Cluster: data.Cluster, Object: data.Object, Finalizer: data.Finalizer,
		Attempt: data.Attempt, Body: data.Body, Config: data.Config,
	}}, nil
}

// run calls the handler, and has a reply whatever becomes of it.
func (a attempt) run(ctx context.Context, handler Handler, log *slog.Logger) (reply wire.Reply) {
	log = log.With("object", a.Object.String(), "finalizer", a.Finalizer, "attempt", a.Attempt)
	defer func() {
		if value := recover(); value != nil {
			log.Error("the handler panicked", "panic", value, "stack", string(debug.Stack()))
			reply = wire.Reply{Outcome: wire.Retry, Reason: wire.Crashed, Message: fmt.Sprint("panic: ", value)}
		}
		log.Info("answered", "outcome", reply.Outcome)
	}()
	// The safety checks behind a request are only as fresh as its deadline.
	if late := time.Since(a.deadline); late >= 0 {
		message := fmt.Sprintf("the request came %s after its deadline: check both clocks", late.Round(time.Millisecond))
		return wire.Reply{Outcome: wire.Retry, Message: message}
	}
	ctx, cancel := context.WithDeadline(ctx, a.deadline)
	defer cancel()
	return replyFor(handler.Clean(ctx, a.Request))
}

func replyFor(result Result, err error) wire.Reply {
	reply := wire.Reply{
		Outcome: wire.Retry, Message: result.Message, RetryAfter: wire.Delay(result.RetryAfter),
		Resources: onWire(result.Remaining), Deleted: onWire(result.Deleted),
	}
	switch {
	case err != nil:
		reply.Message = err.Error()
		if !strings.Contains(reply.Message, result.Message) {
			reply.Message += "; " + result.Message
		}
		if failure, ok := errors.AsType[*Error](err); ok {
			reply.Reason = string(failure.Reason)
			if failure.Terminal {
				reply.Outcome = wire.Refused
			}
		}
	case result.Outcome == Cleaned:
		reply.Outcome = wire.Cleaned
		reply.Resources, reply.Deleted = reply.Deleted, nil
		// A cleaned reply has no field for what remains.
		if len(result.Remaining) > 0 {
			reply.Message = strings.TrimSpace(fmt.Sprintf("(also reported as remaining: %v) %s", result.Remaining, result.Message))
		}
	case result.Outcome == Pending:
		reply.Outcome = wire.Pending
	default:
		reply.Message = fmt.Sprintf("the handler returned outcome %q and no error", result.Outcome)
	}
	return reply
}

func onWire(resources []Resource) []wire.Resource {
	converted := make([]wire.Resource, len(resources))
	for i, resource := range resources {
		converted[i] = wire.Resource(resource)
	}
	return converted
}
