// Package natsauth opens the embedded NATS server to handlers and event
// subscribers, and keeps each of them away from everything else in it.
package natsauth

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"
)

const loginPatience = 10 * time.Second

// Settings are what an operator chooses.
type Settings struct {
	// Address is a host and a port. Empty means no listener.
	Address           string
	UsersFile         string
	CertFile, KeyFile string
	// AllowPlaintext lets a listener without a certificate be reached from other machines.
	AllowPlaintext bool
}

// Listener is the embedded server's TCP port, and who may use it.
type Listener struct {
	host  string
	port  int
	tls   *tls.Config
	users users
	log   *slog.Logger
	// refusals keeps a stranger from flooding the log.
	refusals rate.Sometimes

	// logins is written before open is closed.
	logins map[string]*server.User
	open   chan struct{}
}

// New checks the settings and reads their files. It returns nil if they ask for
// no listener.
func New(settings Settings, log *slog.Logger) (*Listener, error) {
	switch {
	case settings == Settings{}:
		return nil, nil
	case settings.Address == "":
		return nil, errors.New("--nats-users and the --nats-listen-* flags need --nats-listen")
	case settings.UsersFile == "":
		return nil, errors.New("--nats-listen needs --nats-users: nobody may connect without a password")
	case (settings.CertFile == "") != (settings.KeyFile == ""):
		return nil, errors.New("give both --nats-listen-cert and --nats-listen-key, or neither")
	}
	host, portText, _ := net.SplitHostPort(settings.Address)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("--nats-listen takes an address such as 127.0.0.1:4222 or :4222, not %q", settings.Address)
	}
	local := host == "localhost" || net.ParseIP(host).IsLoopback()
	if !local && settings.CertFile == "" && !settings.AllowPlaintext {
		return nil, fmt.Errorf("passwords and objects would reach %s unencrypted: "+
			"give --nats-listen-cert and --nats-listen-key, or --nats-listen-allow-plaintext", settings.Address)
	}
	l := &Listener{host: host, port: int(port), log: log, logins: map[string]*server.User{}, open: make(chan struct{})}
	l.refusals.Interval = time.Minute
	l.users, err = readUsers(settings.UsersFile)
	if err != nil {
		return nil, fmt.Errorf("--nats-users %s: %w", settings.UsersFile, err)
	}
	if settings.CertFile != "" {
		// Reading the files at each handshake picks up a renewed certificate.
		load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(settings.CertFile, settings.KeyFile)
			return &pair, err
		}
		if _, err := load(nil); err != nil {
			return nil, fmt.Errorf("--nats-listen-cert and --nats-listen-key: %w", err)
		}
		l.tls = &tls.Config{GetCertificate: load, MinVersion: tls.VersionTLS12}
	}
	return l, nil
}

// Configure has a server listen when it starts. Logins wait for [Listener.Open].
func (l *Listener) Configure(options *server.Options) {
	options.DontListen = false
	options.Host = l.host
	options.Port = cmp.Or(l.port, server.RANDOM_PORT)
	options.CustomClientAuthentication = gate{l}
	options.AuthTimeout = loginPatience.Seconds()
	options.TLSConfig = l.tls
	options.TLSTimeout = loginPatience.Seconds()
}

// Open gives each user an account and lets them in. It must follow the server's
// start: one that starts with other accounts gives no JetStream to the global
// one, which holds the store.
func (l *Listener) Open(ctx context.Context, broker *server.Server, events jetstream.Stream) (err error) {
	for name, password := range l.users.Handlers {
		l.logins[name], err = admitHandler(broker, name, password)
		if err != nil {
			return fmt.Errorf("admit handler %q: %w", name, err)
		}
	}
	for name, password := range l.users.Subscribers {
		l.logins[name], err = admitSubscriber(ctx, broker, events, name, password)
		if err != nil {
			return fmt.Errorf("admit subscriber %q: %w", name, err)
		}
	}
	close(l.open)

	address := broker.Addr().(*net.TCPAddr)
	l.log.Info("NATS is listening", "address", address.String(), "tls", l.tls != nil,
		"handlers", len(l.users.Handlers), "subscribers", len(l.users.Subscribers))
	return nil
}

// gate decides every login to the server.
type gate struct{ *Listener }

func (g gate) Check(client server.ClientAuthentication) bool {
	remote := client.RemoteAddress()
	if remote == nil {
		return false
	}
	// This process and the guests of its private socket come through net.Pipe.
	if remote.Network() == "pipe" {
		return true
	}
	// Clients give up for good on a refusal, so an early one waits instead.
	select {
	case <-g.open:
	case <-time.After(loginPatience):
		return false
	}
	given := client.GetOpts()
	user, known := g.logins[given.Username]
	if !known || subtle.ConstantTimeCompare([]byte(given.Password), []byte(user.Password)) != 1 {
		g.refusals.Do(func() { g.log.Warn("refused a NATS login", "from", remote.String(), "knownUser", known) })
		return false
	}
	client.RegisterUser(user)
	return true
}
