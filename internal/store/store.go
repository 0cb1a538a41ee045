// Package store is lastrites' storage: the JetStream layout and the embedded
// server. No other package knows a stream's name or a stored subject.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/store/natsauth"
)

const (
	// requestTimeout bounds one round trip to JetStream.
	requestTimeout = 10 * time.Second
	// A server that misses maxPings in a row is frozen, and another is tried.
	pingEvery = 3 * time.Second
	maxPings  = 3
)

// ErrNoStore means that there is nothing to read, and this process may not create it.
var ErrNoStore = errors.New("there is no store")

// Access is how much a process may do to a store.
type Access int

const (
	// Creates makes whatever is missing.
	Creates Access = iota
	// Amends writes to a store that exists.
	Amends
	// Reads changes nothing.
	Reads
)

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

	Access Access
	// Cluster, if set, is the one that this process acts for.
	Cluster string
	// Service is set by the long-running process. It must own DataDir, and its
	// Retention applies to existing streams. Other processes use the owner's
	// socket and leave the streams as they find them.
	Service   bool
	Retention Retention
	// Prunes lets a command use the room of [Store.Reserve], as the service may.
	Prunes bool
	// Listener, if set, opens the embedded server to handlers and subscribers.
	Listener *natsauth.Listener

	Logger *slog.Logger

	// empty is set by [OpenEmpty].
	empty bool
}

// Tunnel leads to a process that relays to the store, as package relay does.
type Tunnel struct {
	// Name says where the store is.
	Name string
	Open func() (net.Conn, error)
}

// Dial is a [nats.CustomDialer].
func (t *Tunnel) Dial(string, string) (net.Conn, error) { return t.Open() }

// Store is an open connection to JetStream, with its streams in place.
type Store struct {
	options Options
	log     *slog.Logger
	local   *local
	conn    *nats.Conn
	js      jetstream.JetStream
	streams map[string]jetstream.Stream
	// writes has the batches of each area that has them.
	writes map[string]*batch.Batcher[string, *pendingWrite, struct{}]

	recorded recorded
	// ledgerRecords is the service's last count, which outlasts a loss of the whole store.
	ledgerRecords atomic.Uint64

	consumerTrouble, lossNoted rate.Sometimes
}

// Open connects, and creates whatever streams are missing if its [Access] allows.
func Open(ctx context.Context, options Options) (*Store, error) {
	s := &Store{options: options, log: cmp.Or(options.Logger, slog.New(slog.DiscardHandler))}
	s.writes = map[string]*batch.Batcher[string, *pendingWrite, struct{}]{}
	for area, pace := range batchedAreas {
		s.writes[area] = batch.New(pace, s.writeQueued)
	}
	s.consumerTrouble.Interval = time.Minute
	s.lossNoted.Interval = time.Hour
	if err := s.open(ctx); err != nil {
		s.disconnect()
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
	s.js, err = jetstream.New(s.conn, jetstream.WithDefaultTimeout(requestTimeout),
		jetstream.WithPublishAsyncTimeout(requestTimeout), jetstream.WithPublishAsyncMaxPending(math.MaxInt32))
	if err != nil {
		return err
	}
	s.streams, err = s.ensureStreams(ctx)
	if err != nil {
		return err
	}
	if s.options.Access != Reads && s.streams[budgetsArea] != nil && s.streams[ledgerArea] != nil {
		// New records would hide a loss from the count.
		if err := s.account(ctx); err != nil {
			return err
		}
	}
	if s.options.Service {
		if err := s.applyRetention(ctx); err != nil {
			return err
		}
	}
	e := s.embedded()
	if e == nil || s.options.Access != Creates {
		return nil
	}
	if err := s.enableBatches(ctx, e); err != nil {
		s.log.Debug("writes cannot share a sync", "error", err)
	}
	if s.options.Service && s.options.Listener != nil {
		return s.options.Listener.Open(ctx, e.server, s.streams[eventsArea])
	}
	return nil
}

// embedded is the server that this process runs now, or nil.
func (s *Store) embedded() *embedded {
	if s.local == nil {
		return nil
	}
	return s.local.embedded.Load()
}

// Route is how a plain NATS client reaches the store's server: at its URL, or
// through the socket of whichever process has the data directory.
func (o Options) Route() (address string, options []nats.Option, err error) {
	if o.URL != "" {
		return o.URL, o.login(), nil
	}
	dir, err := filepath.Abs(o.DataDir)
	return ownerURL, []nats.Option{nats.SetCustomDialer(socketIn(dir)), nats.SkipHostLookup()}, err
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
	err := s.connect(s.options.URL, append(s.options.login(), nats.PingInterval(pingEvery), nats.MaxPingsOutstanding(maxPings))...)
	// The parser's error quotes the URL, password and all.
	if malformed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("the URL cannot be parsed (%s); percent-encode any password in it", malformed.Op)
	}
	return err
}

func (s *Store) connectTunnel() error {
	// The client reports a failed dial as "no servers available" if it looks like a refusal.
	first, err := s.options.Tunnel.Open()
	if err != nil {
		return err
	}
	// The client dials once at a time.
	dialer := new(Tunnel)
	dialer.Open = func() (net.Conn, error) {
		dialer.Open = s.options.Tunnel.Open
		return first, nil
	}
	return s.connect(ownerURL, nats.SetCustomDialer(dialer), nats.SkipHostLookup(), nats.Timeout(requestTimeout))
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
func (o Options) String() string {
	if o.Tunnel != nil {
		return o.Tunnel.Name
	}
	if o.URL == "" {
		return "the store in " + o.DataDir
	}
	hosts := strings.Split(o.URL, ",")
	for i, host := range hosts {
		hosts[i] = host[strings.LastIndex(host, "@")+1:]
	}
	return "the store on NATS at " + strings.Join(hosts, ",")
}

func (s *Store) String() string { return s.options.String() }

// Conn is the connection, for talking to remote handlers.
func (s *Store) Conn() *nats.Conn { return s.conn }

// Connected reports whether NATS is reachable now.
func (s *Store) Connected() bool { return s.conn.IsConnected() }

// Close disconnects, and stops the embedded server if this process runs it.
func (s *Store) Close() {
	if s.options.Access != Reads && s.Connected() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		// The tally is to cover the last records too.
		_, _ = s.LedgerLoss(ctx)
	}
	s.disconnect()
}

func (s *Store) disconnect() {
	if s.local != nil {
		s.local.end()
		defer s.local.close()
	}
	if s.conn != nil {
		// Acknowledgements are not confirmed, and may still be in the buffer.
		_ = s.conn.FlushTimeout(time.Second)
		s.conn.Close()
	}
}

// ID tells this store from every other, and is the same for all who share it.
func (s *Store) ID() string {
	return strconv.FormatInt(s.streams[ledgerArea].CachedInfo().Created.UnixMicro(), 36)
}
