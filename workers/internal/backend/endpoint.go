package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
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
}

// TokenHeader says how a server wants its token.
type TokenHeader struct {
	Name string
	// Prefix goes before the token, such as "Bearer ".
	Prefix string
}

// Check names the field at fault. It uses no network and no file.
func (e Endpoint) Check() error {
	_, _, err := e.parse()
	return err
}

func (e Endpoint) parse() (*url.URL, time.Duration, error) {
	// The parser's error is dropped because it quotes the URL, password and all.
	base, err := url.Parse(e.URL)
	secret := e.TokenSecret
	switch {
	case e.URL == "":
		return nil, 0, errors.New(`field "url" is required`)
	case err != nil || base.Hostname() == "" || (base.Scheme != "http" && base.Scheme != "https"):
		return nil, 0, errors.New(`field "url" must be a URL that starts with http:// or https:// and a host`)
	case e.CA != "" && e.CAFile != "":
		return nil, 0, errors.New(`give field "ca" or "caFile", not both`)
	case e.CA+e.CAFile != "" && base.Scheme != "https":
		return nil, 0, errors.New(`fields "ca" and "caFile" need a "url" that starts with https://`)
	case e.TokenFile != "" && secret != nil:
		return nil, 0, errors.New(`give field "tokenFile" or "tokenSecret", not both`)
	case secret != nil && (secret.Namespace == "" || secret.Name == "" || secret.Key == ""):
		return nil, 0, errors.New(`field "tokenSecret" needs namespace, name and key`)
	}
	if e.CA != "" {
		if _, err := certificates(e.CA); err != nil {
			return nil, 0, fmt.Errorf(`field "ca" %w`, err)
		}
	}
	timeout, err := ParseDuration("timeout", e.Timeout, DefaultTimeout)
	return base, timeout, err
}

// Connect reads the CA and the token as they are now. Call it for each attempt;
// connections outlive the client. Its errors carry their reason.
func (e Endpoint) Connect(ctx context.Context, cluster related.Kubernetes, header TokenHeader) (*Client, error) {
	base, timeout, err := e.parse()
	if err != nil {
		return nil, BadConfig(err)
	}
	// This is no part of Check, since an invalid policy would stop its other rules too.
	if e.exposesCredentials(base) {
		return nil, Refuse("credentials would go to %s unencrypted: in the rule's handler.config, use https:// or set allowPlaintext: true",
			public(base))
	}
	transport, err := e.transport()
	if err != nil {
		return nil, err
	}
	token, err := e.token(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return &Client{base: base, token: token, header: header, http: http.Client{
		Transport: transport,
		Timeout:   timeout,
		// A redirect would carry the token to a server that nobody configured.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func (e Endpoint) exposesCredentials(base *url.URL) bool {
	if base.Scheme == "https" || e.AllowPlaintext {
		return false
	}
	if host := base.Hostname(); host == "localhost" || net.ParseIP(host).IsLoopback() {
		return false
	}
	return e.TokenFile != "" || e.TokenSecret != nil || base.User != nil
}

func (e Endpoint) transport() (*http.Transport, error) {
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

func (e Endpoint) token(ctx context.Context, cluster related.Kubernetes) (string, error) {
	var (
		stored []byte
		source string
		err    error
	)
	switch {
	case e.TokenSecret != nil:
		source = "tokenSecret " + e.TokenSecret.Namespace + "/" + e.TokenSecret.Name
		if stored, err = e.TokenSecret.Read(ctx, cluster); err != nil {
			return "", err
		}
	case e.TokenFile != "":
		source = "tokenFile " + e.TokenFile
		if stored, err = os.ReadFile(e.TokenFile); err != nil {
			return "", workers.Retryable(workers.CredentialsMissing, fmt.Errorf("read tokenFile: %w", err))
		}
	default:
		return "", nil
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(stored), "\ufeff"))
	if token == "" || strings.ContainsFunc(token, unicode.IsControl) {
		return "", workers.Retryable(workers.CredentialsMissing, fmt.Errorf("%s must hold a token, on one line of UTF-8", source))
	}
	return token, nil
}
