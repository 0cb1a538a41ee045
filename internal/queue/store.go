// Package queue is lastrites' storage: the JetStream layout and the embedded
// server. No other package knows a stream's name or a stored subject.
package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/lastrites/lastrites/internal/isolation"
)

// requestTimeout bounds one round trip to JetStream.
const requestTimeout = 10 * time.Second

// Options says which store to open.
type Options struct {
	// DataDir holds the embedded server's files. It is used when URL is empty.
	DataDir string

	// URL names external servers, separated by commas.
	URL             string
	CredentialsFile string
	CAFile          string
	CertFile        string
	KeyFile         string

	// Tunnel, if set, is used instead of DataDir and URL.
	Tunnel *Tunnel

	// Service is set by the long-running process. It must own DataDir, and its
	// Retention applies to existing streams. Other processes use the owner's
	// socket and leave the streams as they find them.
	Service   bool
	Retention Retention
	// Listener, if set, opens the embedded server to handlers and subscribers.
	Listener *isolation.Listener

	Logger *slog.Logger
}

// Store is an open connection to JetStream, with its streams in place.
type Store struct {
	options  Options
	log      *slog.Logger
	embedded *embedded
	conn     *nats.Conn
	js       jetstream.JetStream
	streams  map[string]jetstream.Stream

	consumerTrouble rate.Sometimes
}

// Open connects and creates whatever streams are missing.
func Open(ctx context.Context, options Options) (*Store, error) {
	s := &Store{options: options, log: cmp.Or(options.Logger, slog.New(slog.DiscardHandler))}
	s.consumerTrouble.Interval = time.Minute
	if err := s.open(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("open %s: %w", s, err)
	}
	return s, nil
}

func (s *Store) open(ctx context.Context) (err error) {
	switch {
	case s.options.Tunnel != nil:
		err = s.connectTunnel()
	case s.options.URL != "":
		err = s.connectExternal()
	default:
		err = s.connectLocal(ctx)
	}
	if err != nil {
		return err
	}
	if s.js, err = jetstream.New(s.conn, jetstream.WithDefaultTimeout(requestTimeout), jetstream.WithPublishAsyncTimeout(requestTimeout)); err != nil {
		return err
	}
	if s.streams, err = s.ensureStreams(ctx, s.options.Service); err != nil {
		return err
	}
	if s.embedded != nil && s.options.Listener != nil {
		return s.options.Listener.Open(ctx, s.embedded.server, s.streams[eventsArea])
	}
	return nil
}

// Route is how a plain NATS client reaches the store's server: at its URL, or
// through the socket of whichever process has the data directory.
func (o Options) Route() (address string, options []nats.Option, err error) {
	if o.URL != "" {
		return o.URL, o.login(), nil
	}
	dir, err := filepath.Abs(o.DataDir)
	return ownerURL, socketIn(dir).natsOptions(), err
}

func (o Options) login() (options []nats.Option) {
	if file := o.CredentialsFile; file != "" {
		options = append(options, nats.UserCredentials(file))
	}
	if file := o.CAFile; file != "" {
		options = append(options, nats.RootCAs(file))
	}
	if o.CertFile != "" || o.KeyFile != "" {
		options = append(options, nats.ClientCert(o.CertFile, o.KeyFile))
	}
	return options
}

func (s *Store) connectExternal() error {
	err := s.connect(s.options.URL, s.options.login()...)
	// The parser's error quotes the URL, password and all.
	if malformed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("the URL cannot be parsed (%s); percent-encode any password in it", malformed.Op)
	}
	return err
}

func (s *Store) connect(address string, options ...nats.Option) (err error) {
	s.conn, err = nats.Connect(address, append(options,
		nats.Name("lastrites"),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		// A write that was reported as failed must not arrive after a reconnection.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			s.log.Error("lost NATS; nothing is removed until it is back", "error", err)
		}),
		nats.ReconnectHandler(func(*nats.Conn) { s.log.Info("NATS is back") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			s.log.Warn("NATS reported an error", "error", err)
		}),
	)...)
	return err
}

// String says where the store is, without any credentials in its URL.
func (s *Store) String() string {
	if s.options.Tunnel != nil {
		return s.options.Tunnel.Name
	}
	if s.options.URL == "" {
		return "the store in " + s.options.DataDir
	}
	hosts := strings.Split(s.options.URL, ",")
	for i, host := range hosts {
		hosts[i] = host[strings.LastIndex(host, "@")+1:]
	}
	return "the store on NATS at " + strings.Join(hosts, ",")
}

// Conn is the connection, for talking to remote handlers.
func (s *Store) Conn() *nats.Conn { return s.conn }

// Connected reports whether NATS is reachable now.
func (s *Store) Connected() bool { return s.conn.IsConnected() }

// Close disconnects, and stops the embedded server if this process runs it.
func (s *Store) Close() {
	if s.conn != nil {
		// Acknowledgements are not confirmed, and may still be in the buffer.
		_ = s.conn.FlushTimeout(time.Second)
		s.conn.Close()
	}
	if s.embedded != nil {
		s.embedded.stop(!s.options.Service)
	}
}
