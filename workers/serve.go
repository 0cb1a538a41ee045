package workers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/lastrites/lastrites/workers/internal/wire"
)

const (
	defaultConcurrency = 32
	// busyDelay is when lastrites should ask again if this replica had no room.
	busyDelay = time.Second
	// farewell bounds each wait for the server during shutdown.
	farewell = 5 * time.Second
	// A frozen server keeps its connections open, and only pings show it. The
	// client's own settings take minutes.
	pingInterval = 2 * time.Second
	missedPings  = 3
)

// ServeOptions says where and how [Serve] works.
type ServeOptions struct {
	// URL is the NATS server, such as "nats://name:password@lastrites:4222".
	// Empty means [nats.DefaultURL].
	URL string
	// ClusterID is the one cluster to serve: the UID of its kube-system
	// namespace. Without it, the handler is asked only while lastrites' store
	// holds a single cluster.
	ClusterID string
	// NATS adds to the connection's options, for example [nats.RootCAs]. Serve
	// sets the connection's callbacks itself.
	NATS []nats.Option
	// Concurrency is how many attempts run at once. A request that finds no
	// room soon is answered as pending, which costs no attempt. Zero means 32.
	Concurrency int
	// Logger is told of each answer and outage. Nil means [slog.Default].
	Logger *slog.Logger
}

// Serve answers, over NATS, the rules whose handler.name is name. Replicas
// share the work. The handler's context ends at the attempt's deadline, and a
// panic fails that attempt alone.
//
// Serve waits for a server that is down, and reconnects for ever. When ctx ends
// it takes no more requests, lets the running ones finish, and returns nil. It
// returns an error if the server rejects its credentials or its subscription.
func Serve(ctx context.Context, name string, handler Handler, options ServeOptions) error {
	if err := wire.CheckName(name); err != nil {
		return err
	}
	if options.ClusterID != "" {
		if err := wire.CheckCluster(options.ClusterID); err != nil {
			return err
		}
	}
	if options.Concurrency < 0 {
		return fmt.Errorf("the concurrency cannot be %d", options.Concurrency)
	}
	serving, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	server := &natsServer{
		name: name, subject: wire.Subject(name, options.ClusterID), handler: handler,
		log:   cmp.Or(options.Logger, slog.Default()).With("handler", name),
		slots: semaphore.NewWeighted(int64(cmp.Or(options.Concurrency, defaultConcurrency))),
		fail:  stop,
	}
	conn, err := nats.Connect(cmp.Or(options.URL, nats.DefaultURL), server.connectOptions(options.NATS)...)
	if _, quotesPassword := errors.AsType[*url.Error](err); quotesPassword {
		return errors.New("the NATS URL is malformed: percent-encode any punctuation in its password")
	}
	if err != nil {
		return fmt.Errorf("connect to NATS: %w", err)
	}
	defer conn.Close()

	subscription, err := conn.QueueSubscribe(server.subject, wire.Queue, func(msg *nats.Msg) { server.accept(serving, msg) })
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", server.subject, err)
	}
	<-serving.Done()
	server.drain(conn, subscription)
	if failure := context.Cause(serving); !errors.Is(failure, context.Cause(ctx)) {
		return failure
	}
	return nil
}

type natsServer struct {
	name    string
	subject string
	handler Handler
	log     *slog.Logger
	slots   *semaphore.Weighted
	fail    context.CancelCauseFunc

	// mu keeps a request from being accepted once drain waits for the others.
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

func (s *natsServer) connectOptions(more []nats.Option) []nats.Option {
	connected := func(*nats.Conn) { s.log.Info("connected to NATS", "subject", s.subject) }
	// The client's callbacks run one at a time.
	var lastOutage string
	outage := func(_ *nats.Conn, err error) {
		if err != nil && err.Error() != lastOutage {
			lastOutage = err.Error()
			s.log.Warn("waiting for NATS", "error", err)
		}
	}
	options := []nats.Option{
		nats.Name("lastrites handler " + s.name), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.PingInterval(pingInterval), nats.MaxPingsOutstanding(missedPings),
	}
	return append(append(options, more...),
		nats.ConnectHandler(connected), nats.ReconnectHandler(connected),
		nats.DisconnectErrHandler(outage), nats.ReconnectErrHandler(outage),
		nats.ClosedHandler(func(conn *nats.Conn) {
			s.fail(fmt.Errorf("NATS closed the connection; check the credentials of handler %q: %w", s.name,
				cmp.Or(conn.LastError(), nats.ErrConnectionClosed)))
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), "Subscription") {
				s.fail(fmt.Errorf("these credentials are not those of handler %q, or do not cover %s: %w", s.name, s.subject, err))
				return
			}
			s.log.Warn("NATS reported an error", "error", err)
		}))
}

func (s *natsServer) accept(serving context.Context, msg *nats.Msg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// With nowhere to answer, this is no request of lastrites'.
	if s.closed || msg.Reply == "" {
		return
	}
	s.running.Go(func() {
		if err := msg.Respond(s.answer(serving, msg.Data).Encode()); err != nil {
			s.log.Warn("could not send an answer, so lastrites will ask again", "error", err)
		}
	})
}

func (s *natsServer) answer(serving context.Context, body []byte) wire.Reply {
	received, err := decodeAttempt(body)
	if err != nil {
		s.log.Warn("turned a request away", "error", err)
		return wire.Reply{Outcome: wire.Refused, Message: err.Error()}
	}
	if !s.takeSlot(serving, received.deadline) {
		return wire.Reply{Outcome: wire.Pending, RetryAfter: wire.Delay(busyDelay), Message: "the handler was busy, or shutting down"}
	}
	defer s.slots.Release(1)
	return received.run(context.WithoutCancel(serving), s.handler, s.log)
}

// takeSlot leaves most of an attempt's time to the handler.
func (s *natsServer) takeSlot(serving context.Context, deadline time.Time) bool {
	// A request that is past its deadline still takes a free slot, to be told that it is late.
	if serving.Err() == nil && s.slots.TryAcquire(1) {
		return true
	}
	waiting, cancel := context.WithTimeout(serving, time.Until(deadline)/4)
	defer cancel()
	return s.slots.Acquire(waiting, 1) == nil
}

// drain answers every request that the server has already sent here.
func (s *natsServer) drain(conn *nats.Conn, subscription *nats.Subscription) {
	ended := subscription.StatusChanged(nats.SubscriptionClosed)
	if subscription.Drain() == nil && conn.IsConnected() {
		select {
		case <-ended:
		case <-time.After(farewell):
		}
	}
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.running.Wait()
	if conn.IsConnected() {
		_ = conn.FlushTimeout(farewell)
	}
}
