package backend

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
)

// DefaultTimeout bounds one request, reply included.
const DefaultTimeout = 30 * time.Second

// Endpoint is an HTTP server that an administrator names in a rule's config.
// Embed it in the handler's config struct.
type Endpoint struct {
	URL string `json:"url"`
	// Timeout bounds each request. Empty means [DefaultTimeout].
	Timeout string `json:"timeout"`
	// CA is a PEM bundle, and CAFile holds one. Either replaces the system's.
	CA     string `json:"ca"`
	CAFile string `json:"caFile"`
	// TokenFile or TokenSecret holds the token. With neither, none is sent.
	TokenFile   string     `json:"tokenFile"`
	TokenSecret *SecretKey `json:"tokenSecret"`
	// AllowPlaintext lets credentials go to an http:// URL off this machine.
	AllowPlaintext bool `json:"allowPlaintext"`

	base    *url.URL
	timeout time.Duration
}

// TokenHeader says how a server wants its token.
type TokenHeader struct {
	Name string
	// Prefix goes before the token, such as "Bearer ".
	Prefix string
}

// Complete names the field at fault. It uses no network and no file.
func (e *Endpoint) Complete() error {
	// The parser's error is dropped because it quotes the URL, password and all.
	base, err := url.Parse(e.URL)
	switch {
	case e.URL == "":
		return errors.New(`field "url" is required`)
	case err != nil || base.Hostname() == "" || (base.Scheme != "http" && base.Scheme != "https"):
		return errors.New(`field "url" must be a URL that starts with http:// or https:// and a host`)
	case e.CA != "" && e.CAFile != "":
		return errors.New(`give field "ca" or "caFile", not both`)
	case e.CA+e.CAFile != "" && base.Scheme != "https":
		return errors.New(`fields "ca" and "caFile" need a "url" that starts with https://`)
	case e.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(e.CA)):
		return fmt.Errorf(`field "ca" %w`, errNoCertificate)
	}
	e.base = base
	e.timeout, err = ParseDuration("timeout", e.Timeout, DefaultTimeout)
	return cmp.Or(e.token().Check(), err)
}

func (e *Endpoint) token() Credential {
	return Credential{Name: "token", File: e.TokenFile, Secret: e.TokenSecret}
}

// Connect reads the CA and the token of a completed endpoint as they are now. Call
// it for each attempt; connections outlive the client. Its errors carry their reason.
func (e *Endpoint) Connect(ctx context.Context, cluster related.Kubernetes, header TokenHeader) (*Client, error) {
	// This is no part of Complete, since an invalid policy would stop its other rules too.
	if e.exposesCredentials() {
		return nil, Refuse("credentials would go to %s unencrypted: in the rule's handler.config, use https:// or set allowPlaintext: true",
			public(e.base))
	}
	transport, err := e.transport()
	if err != nil {
		return nil, err
	}
	token, err := e.token().Read(ctx, cluster)
	if err != nil {
		return nil, err
	}
	if strings.ContainsFunc(token, unicode.IsControl) {
		return nil, MissingCredentials("%s must hold a token, on one line of UTF-8", e.token())
	}
	return &Client{base: e.base, token: token, header: header, http: http.Client{
		Transport: transport,
		Timeout:   e.timeout,
		// A redirect would carry the token to a server that nobody configured.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func (e *Endpoint) exposesCredentials() bool {
	if e.base.Scheme == "https" || e.AllowPlaintext {
		return false
	}
	if host := e.base.Hostname(); host == "localhost" || net.ParseIP(host).IsLoopback() {
		return false
	}
	return e.TokenFile != "" || e.TokenSecret != nil || e.base.User != nil
}

func (e *Endpoint) transport() (*http.Transport, error) {
	if e.CAFile == "" {
		return transportTrusting(e.CA)
	}
	bundle, err := os.ReadFile(e.CAFile)
	if err != nil {
		return nil, fmt.Errorf("read caFile: %w", err)
	}
	// An empty file must not fall back to the system's roots.
	transport, err := transportTrusting(cmp.Or(string(bundle), "\n"))
	if err != nil {
		return nil, fmt.Errorf("caFile %s %w", e.CAFile, err)
	}
	return transport, nil
}

const idleConnectionsPerHost = 64

var errNoCertificate = errors.New("holds no PEM certificate")

// TransportError gives a reason to the error of a request that got no HTTP
// reply. Policy may strip on [workers.Unreachable], so that is kept for
// silence: a bad certificate or another protocol is something answering.
func TransportError(err error) error {
	if silent(err) {
		return workers.Retryable(workers.Unreachable, err)
	}
	return workers.Retryable(workers.CleanupFailed, err)
}

func silent(err error) bool {
	var (
		certificate *tls.CertificateVerificationError
		notTLS      tls.RecordHeaderError
		operation   *net.OpError
		network     net.Error
	)
	switch {
	case errors.Is(err, context.Canceled), errors.As(err, &certificate), errors.As(err, &notTLS):
		return false
	case errors.As(err, &operation):
		// crypto/tls reports the alerts that it receives and sends this way.
		return operation.Op != "remote error" && operation.Op != "local error"
	case errors.Is(err, io.EOF), errors.Is(err, context.DeadlineExceeded):
		return true
	}
	return errors.As(err, &network) && network.Timeout()
}

// transports keeps connections open between attempts. It is keyed by the CA
// bundle, so a rotated CA takes effect at once; only administrators add keys.
var transports sync.Map

// transportTrusting trusts the PEM bundle alone or, with none, the system's.
func transportTrusting(bundle string) (*http.Transport, error) {
	if cached, found := transports.Load(bundle); found {
		return cached.(*http.Transport), nil
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns = 0
	transport.MaxIdleConnsPerHost = idleConnectionsPerHost
	if bundle != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(bundle)) {
			return nil, errNoCertificate
		}
	}
	cached, _ := transports.LoadOrStore(bundle, transport)
	return cached.(*http.Transport), nil
}
