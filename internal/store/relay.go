package store

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// Tunnel leads to a process that runs [Options.Relay].
type Tunnel struct {
	// Name says where the store is.
	Name string
	Open func() (net.Conn, error)
}

// Dial is a [nats.CustomDialer].
func (t *Tunnel) Dial(string, string) (net.Conn, error) { return t.Open() }

func (s *Store) connectTunnel() error {
	// The client reports a failed dial as "no servers available" if it looks like a refusal.
	first, err := s.options.Tunnel.Open()
	if err != nil {
		return err
	}
	unused := make(chan net.Conn, 1)
	unused <- first
	dialer := &Tunnel{Open: func() (net.Conn, error) {
		select {
		case conn := <-unused:
			return conn, nil
		default:
			return s.options.Tunnel.Open()
		}
	}}
	return s.connect(ownerURL, nats.SetCustomDialer(dialer), nats.SkipHostLookup(), nats.Timeout(requestTimeout))
}

// Relay joins one NATS client, which needs neither TLS nor a login, to the
// store's server until either hangs up. The credentials stay in this process.
func (o Options) Relay(ctx context.Context, in io.Reader, out io.Writer) error {
	guest := bufio.NewReader(in)
	var server net.Conn
	var err error
	if o.URL == "" {
		server, err = dialOwner(o.DataDir)
	} else if server, err = o.logIn(ctx, guest, out); err != nil {
		err = fmt.Errorf("reach %s: %w", &Store{options: o}, err)
	}
	if err != nil {
		return err
	}
	defer server.Close()

	ended := make(chan error, 2)
	pass := func(to io.Writer, from io.Reader) {
		_, err := io.Copy(to, from)
		ended <- err
	}
	go pass(server, guest)
	go pass(out, server)
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	return err
}

func dialOwner(dataDir string) (net.Conn, error) {
	dir, err := filepath.Abs(dataDir)
	if err != nil {
		return nil, err
	}
	conn, err := socketIn(dir).Dial("", "")
	if err != nil {
		return nil, fmt.Errorf("the service has not opened its store: %w", err)
	}
	return conn, nil
}

// logIn does an external server's handshake for the guest. The NATS client
// cannot, because it never gives up a connection that it has made.
func (o Options) logIn(ctx context.Context, guest *bufio.Reader, out io.Writer) (net.Conn, error) {
	var login nats.Options
	for _, option := range o.login() {
		if err := option(&login); err != nil {
			return nil, err
		}
	}
	var failures error
	for address := range strings.SplitSeq(o.URL, ",") {
		server, err := greet(ctx, strings.TrimSpace(address), login)
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		if err := server.introduce(guest, out, login); err != nil {
			_ = server.Close()
			return nil, err
		}
		return server.Conn, server.SetDeadline(time.Time{})
	}
	return nil, failures
}

// greeted is a server that has sent its INFO and awaits a CONNECT.
type greeted struct {
	net.Conn
	user *url.Userinfo
	info nats.ServerInfo
}

func greet(ctx context.Context, address string, login nats.Options) (*greeted, error) {
	if !strings.Contains(address, "://") {
		address = "nats://" + address
	}
	// The parser's error would quote the password.
	target, err := url.Parse(address)
	if err != nil || target.Scheme != "nats" && target.Scheme != "tls" {
		return nil, errors.New("only nats:// and tls:// are relayed; give --nats-url instead")
	}
	host := target.Host
	if target.Port() == "" {
		host = net.JoinHostPort(target.Hostname(), "4222")
	}
	conn, err := (&net.Dialer{Timeout: requestTimeout}).DialContext(ctx, "tcp", host)
	if err != nil {
		return nil, err
	}
	server := &greeted{Conn: conn, user: target.User}
	_ = conn.SetDeadline(time.Now().Add(requestTimeout))
	err = readOperation(bufio.NewReader(conn), "INFO", &server.info)
	if err == nil && (server.info.TLSRequired || login.Secure || target.Scheme == "tls") {
		err = server.secure(ctx, target.Hostname(), login)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return server, nil
}

func (g *greeted) secure(ctx context.Context, host string, login nats.Options) (err error) {
	config := &tls.Config{ServerName: host}
	if login.RootCAsCB != nil {
		if config.RootCAs, err = login.RootCAsCB(); err != nil {
			return err
		}
	}
	if login.TLSCertCB != nil {
		certificate, err := login.TLSCertCB()
		if err != nil {
			return err
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	secured := tls.Client(g.Conn, config)
	g.Conn = secured
	return secured.HandshakeContext(ctx)
}

// connectOperation is the part of NATS's CONNECT that our client sets.
type connectOperation struct {
	Name         string `json:"name"`
	Lang         string `json:"lang"`
	Version      string `json:"version"`
	Protocol     int    `json:"protocol"`
	Verbose      bool   `json:"verbose"`
	Pedantic     bool   `json:"pedantic"`
	Echo         bool   `json:"echo"`
	Headers      bool   `json:"headers"`
	NoResponders bool   `json:"no_responders"`

	User      string `json:"user,omitempty"`
	Password  string `json:"pass,omitempty"`
	Token     string `json:"auth_token,omitempty"`
	JWT       string `json:"jwt,omitempty"`
	Signature string `json:"sig,omitempty"`
}

// introduce shows the guest a server that asks for nothing, and adds our login to its answer.
func (g *greeted) introduce(guest *bufio.Reader, out io.Writer, login nats.Options) (err error) {
	open := g.info
	open.TLSRequired, open.AuthRequired, open.Nonce, open.ConnectURLs = false, false, "", nil
	if err := writeOperation(out, "INFO", open); err != nil {
		return err
	}
	var connect connectOperation
	if err := readOperation(guest, "CONNECT", &connect); err != nil {
		return err
	}
	if password, has := g.user.Password(); has {
		connect.User, connect.Password = g.user.Username(), password
	} else {
		connect.Token = g.user.Username()
	}
	if login.UserJWT != nil {
		if connect.JWT, err = login.UserJWT(); err != nil {
			return err
		}
		signature, err := login.SignatureCB([]byte(g.info.Nonce))
		if err != nil {
			return err
		}
		connect.Signature = base64.RawURLEncoding.EncodeToString(signature)
	}
	return writeOperation(g, "CONNECT", connect)
}

func readOperation(from *bufio.Reader, name string, fields any) error {
	line, err := from.ReadString('\n')
	if err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	if err := json.Unmarshal([]byte(strings.TrimPrefix(line, name)), fields); err != nil {
		return fmt.Errorf("expected NATS's %s: %w", name, err)
	}
	return nil
}

func writeOperation(to io.Writer, name string, fields any) error {
	encoded, err := json.Marshal(fields)
	if err == nil {
		_, err = fmt.Fprintf(to, "%s %s\r\n", name, encoded)
	}
	return err
}
