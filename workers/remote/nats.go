package remote

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	kjson "sigs.k8s.io/json"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/call"
	"github.com/lastrites/lastrites/workers/internal/wire"
)

// NATS asks whoever serves the name, once for each attempt, and takes the first
// answer that arrives in time. It is for a server that only one cluster uses.
//
// The rule's config is passed on whole. Its "timeout", 30s by default, is also
// how long an answer may take. The handler is also a [capability.ConfigChecker],
// which needs no connection.
func NATS(conn *nats.Conn, name string) workers.Handler {
	return SharedNATS(conn, name, func(context.Context, string) (bool, error) { return false, nil })
}

// SharedNATS is [NATS] for a server that other clusters may use too. While
// shared says that one does, it asks only a handler that was told the request's
// cluster: another cluster's would find nothing to delete, and say "cleaned".
func SharedNATS(conn *nats.Conn, name string, shared func(ctx context.Context, cluster string) (bool, error)) workers.Handler {
	return natsHandler{conn: conn, name: name, shared: shared}
}

type natsHandler struct {
	conn   *nats.Conn
	name   string
	shared func(ctx context.Context, cluster string) (bool, error)
}

func (h natsHandler) CheckConfig(config json.RawMessage) error {
	_, err := h.timeout(config)
	return err
}

func (h natsHandler) timeout(raw json.RawMessage) (time.Duration, error) {
	if err := wire.CheckName(h.name); err != nil {
		return 0, err
	}
	var config struct {
		Timeout string `json:"timeout"`
	}
	if len(raw) > 0 && kjson.UnmarshalCaseSensitivePreserveInts(raw, &config) != nil {
		return 0, errors.New(`must be a map of settings, in which field "timeout" is a duration such as 30s`)
	}
	return backend.ParseDuration("timeout", config.Timeout, backend.DefaultTimeout)
}

func (h natsHandler) Clean(ctx context.Context, req workers.Request) (workers.Result, error) {
	timeout, err := h.timeout(req.Config)
	if err != nil {
		return workers.Result{}, backend.BadConfig(err)
	}
	shared, err := h.shared(ctx, req.Cluster)
	if err != nil {
		return workers.Result{}, fmt.Errorf("learn whether other clusters share the store, before asking handler %q: %w", h.name, err)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	question, err := call.Ask(call.ReplyBy(ctx), h.name, req, req.Config)
	if err != nil {
		return workers.Result{}, err
	}
	reconnects := h.conn.Stats().Reconnects
	text, err := h.ask(ctx, req.Cluster, shared, question.Body)
	switch {
	case err == nil:
		return h.answer(text)
	case errors.Is(err, nats.ErrNoResponders) && shared:
		return workers.Result{}, workers.Retryable(workers.HandlerUnavailable, fmt.Errorf(
			"nobody is subscribed to %s: the store holds several clusters, so start handler %q with --cluster-id %s, or ClusterID in Go",
			wire.Subject(h.name, req.Cluster), h.name, req.Cluster))
	case errors.Is(err, nats.ErrNoResponders):
		return workers.Result{}, workers.Retryable(workers.HandlerUnavailable,
			fmt.Errorf("nobody is subscribed to %s or %s: start handler %q, or correct its cluster ID or the rule's handler.name",
				wire.Subject(h.name, ""), wire.Subject(h.name, req.Cluster), h.name))
	case errors.Is(err, nats.ErrMaxPayload):
		return workers.Result{}, backend.Refuse("%s makes a request of %d bytes, and this NATS server carries at most %d: "+
			"raise its max_payload or use the http handler, then replay",
			req.Object, len(question.Body), h.conn.MaxPayload())
	// Policy may strip on Unreachable, and our own outage says nothing of the handler.
	case errors.Is(err, context.DeadlineExceeded) && h.conn.IsConnected() && h.conn.Stats().Reconnects == reconnects:
		return workers.Result{}, workers.Retryable(workers.Unreachable,
			fmt.Errorf("handler %q gave no answer in time: have it answer pending, or raise the rule's config.timeout from %s (%w)", h.name,
				timeout, err))
	}
	return workers.Result{}, fmt.Errorf("ask handler %q over NATS: %w", h.name, err)
}

// ask tries each subject that may be believed, until one has a subscriber.
func (h natsHandler) ask(ctx context.Context, cluster string, shared bool, body []byte) ([]byte, error) {
	if !shared {
		text, err := h.request(ctx, wire.Subject(h.name, ""), body)
		if !errors.Is(err, nats.ErrNoResponders) {
			return text, err
		}
	}
	return h.request(ctx, wire.Subject(h.name, cluster), body)
}

// request listens on an inbox that nobody can guess from an earlier one, and
// that ends with this call: a late or second answer has nowhere to go.
func (h natsHandler) request(ctx context.Context, subject string, body []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// The client would buffer the request, and send it long after the safety checks.
	if !h.conn.IsConnected() {
		return nil, nats.ErrDisconnected
	}
	inbox, err := h.conn.SubscribeSync(h.conn.NewInbox() + "." + rand.Text())
	if err != nil {
		return nil, err
	}
	defer func() { _ = inbox.Unsubscribe() }()
	err = h.conn.PublishMsg(&nats.Msg{
		Subject: subject, Reply: inbox.Subject,
		Header: nats.Header{"Content-Type": {events.ContentType}}, Data: body,
	})
	if err != nil {
		return nil, err
	}
	reply, err := inbox.NextMsgWithContext(ctx)
	if err != nil {
		return nil, err
	}
	return reply.Data, nil
}

func (h natsHandler) answer(text []byte) (workers.Result, error) {
	if len(text) > wire.MaxReply {
		return workers.Result{}, fmt.Errorf("handler %q sent a reply of %d bytes, and the limit is %d: "+
			"have it shorten its message and resources", h.name, len(text), wire.MaxReply)
	}
	var reply wire.Reply
	repeated, err := kjson.UnmarshalStrict(text, &reply, kjson.DisallowDuplicateFields)
	if err := errors.Join(append(repeated, err)...); err != nil {
		return workers.Result{}, fmt.Errorf(`handler %q must reply with JSON such as {"outcome": "cleaned"}, not %.200q: %w`, h.name, text, err)
	}
	return call.Answer(reply, call.Quoting(fmt.Sprintf("handler %q answered %.40q", h.name, reply.Outcome), reply.Message))
}
