// Package relay lets a command reach an installation's store through a process in one of its Pods.
package relay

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
	"strings"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/lastrites/lastrites/internal/store"
)

const handshakeTimeout = 10 * time.Second

// Serve joins one NATS client, which needs neither TLS nor a login, to the
// store's server until either hangs up. The credentials stay in this process.
func Serve(ctx context.Context, to store.Options, in io.Reader, out io.Writer) error {
	guest := bufio.NewReader(in)
	server, err := connect(ctx, to, guest, out)
	if err != nil {
		return fmt.Errorf("reach %s: %w", to, err)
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

func connect(ctx context.Context, to store.Options, guest *bufio.Reader, out io.Writer) (net.Conn, error) {
	addresses, options, err := to.Route()
	if err != nil {
		return nil, err
	}
	var login nats.Options
	for _, option := range options {
		if err := option(&login); err != nil {
			return nil, err
		}
	}
	if to.URL != "" {
		return logIn(ctx, addresses, login, guest, out)
	}
	conn, err := login.CustomDialer.Dial("", "")
	if err != nil {
		return nil, fmt.Errorf("the service has not opened its store: %w", err)
	}
	return conn, nil
}

// logIn does an external server's handshake for the guest. The NATS client
// cannot, because it never gives up a connection that it has made.
func logIn(ctx context.Context, addresses string, login nats.Options, guest *bufio.Reader, out io.Writer) (net.Conn, error) {
	var failures error
	for address := range strings.SplitSeq(addresses, ",") {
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
	if err != nil || (target.Scheme != "nats" && target.Scheme != "tls") {
		return nil, errors.New("only nats:// and tls:// are relayed; give --nats-url instead")
	}
	host := target.Host
	if target.Port() == "" {
		host = net.JoinHostPort(target.Hostname(), "4222")
	}
	conn, err := (&net.Dialer{Timeout: handshakeTimeout}).DialContext(ctx, "tcp", host)
	if err != nil {
		return nil, err
	}
	server := &greeted{Conn: conn, user: target.User}
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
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
		config.RootCAs, err = login.RootCAsCB()
		if err != nil {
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

// introduce shows the guest a server that asks for nothing, and adds our login to its answer.
func (g *greeted) introduce(guest *bufio.Reader, out io.Writer, login nats.Options) (err error) {
	open := g.info
	open.TLSRequired = false
	open.AuthRequired = false
	open.Nonce = ""
	open.ConnectURLs = nil
	if err := writeOperation(out, "INFO", open); err != nil {
		return err
	}
	var hello natsserver.ClientOpts
	if err := readOperation(guest, "CONNECT", &hello); err != nil {
		return err
	}
	if password, has := g.user.Password(); has {
		hello.Username = g.user.Username()
		hello.Password = password
	} else {
		hello.Token = g.user.Username()
	}
	if login.UserJWT != nil {
		hello.JWT, err = login.UserJWT()
		if err != nil {
			return err
		}
		signature, err := login.SignatureCB([]byte(g.info.Nonce))
		if err != nil {
			return err
		}
		hello.Sig = base64.RawURLEncoding.EncodeToString(signature)
	}
	return writeOperation(g, "CONNECT", hello)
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
