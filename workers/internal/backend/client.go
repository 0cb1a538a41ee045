package backend

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	// DefaultMaxReply bounds a reply's body, in bytes.
	DefaultMaxReply = 1 << 20
	excerptLength   = 300
)

// ErrReplyTooLarge comes with the reply's status and headers, but no body.
var ErrReplyTooLarge = errors.New("the reply is too large")

// Client calls one [Endpoint] during one attempt. No error of its holds the
// token, or the URL's user or query.
type Client struct {
	base   *url.URL
	token  string
	header TokenHeader
	http   http.Client
}

// Call is one request.
type Call struct {
	Method string
	// Path is appended to the endpoint's, one escaped segment each.
	Path []string
	// Query is added to the endpoint's.
	Query  url.Values
	Header http.Header
	Body   []byte
	// MaxReply is in bytes. Zero means [DefaultMaxReply].
	MaxReply int64
}

// Reply is a server's whole answer, whatever its status.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Timeout bounds each request.
func (c *Client) Timeout() time.Duration { return c.http.Timeout }

// String is the endpoint's URL without its user and query: safe to record.
func (c *Client) String() string { return public(c.base) }

// Do makes one request. When there is no reply, the error has its reason from
// [TransportError].
func (c *Client) Do(ctx context.Context, call Call) (Reply, error) {
	request, err := c.request(ctx, call)
	if err != nil {
		return Reply{}, err
	}
	action := request.Method + " " + public(request.URL)
	response, err := c.http.Do(request)
	if err != nil {
		if quoted, ok := errors.AsType[*url.Error](err); ok {
			err = quoted.Err
		}
		return Reply{}, TransportError(scrubbed{action + ": " + c.Scrub(err.Error()), err})
	}
	defer func() { _ = response.Body.Close() }()

	reply := Reply{Status: response.StatusCode, Header: response.Header}
	limit := cmp.Or(call.MaxReply, DefaultMaxReply)
	body, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if err != nil {
		return reply, scrubbed{action + ": the reply broke off: " + c.Scrub(err.Error()), err}
	}
	if int64(len(body)) > limit {
		return reply, fmt.Errorf("%s: %w: over %d bytes", action, ErrReplyTooLarge, limit)
	}
	reply.Body = body
	return reply, nil
}

func (c *Client) request(ctx context.Context, call Call) (*http.Request, error) {
	target := new(*c.base)
	for _, segment := range call.Path {
		if segment == "" || segment == "." || segment == ".." {
			return nil, Refuse("%q cannot be part of a path under %s", segment, c)
		}
		target = target.JoinPath(url.PathEscape(segment))
	}
	if len(call.Query) > 0 {
		target.RawQuery = strings.TrimPrefix(target.RawQuery+"&"+call.Query.Encode(), "&")
	}
	request, err := http.NewRequestWithContext(ctx, call.Method, target.String(), bytes.NewReader(call.Body))
	if err != nil {
		return nil, Refuse("cannot form a %s request to %s", call.Method, c)
	}
	request.Header.Set("User-Agent", "lastrites")
	maps.Copy(request.Header, call.Header)
	if c.token != "" {
		request.Header.Set(c.header.Name, c.header.Prefix+c.token)
	}
	return request, nil
}

// Scrub removes the endpoint's credentials from text that the server wrote,
// since servers echo requests in their errors.
func (c *Client) Scrub(text string) string {
	password, _ := c.base.User.Password()
	secrets := []string{c.token, c.base.RawQuery, c.base.User.String(), password}
	if c.base.User != nil {
		// This is how the URL's user and password are sent.
		secrets = slices.Insert(secrets, 0, base64.StdEncoding.EncodeToString([]byte(c.base.User.Username()+":"+password)))
	}
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}

// Describe gives a reply's status and the start of its body, for an error.
func (c *Client) Describe(reply Reply) string {
	status := strings.TrimSpace(fmt.Sprintf("%d %s", reply.Status, http.StatusText(reply.Status)))
	body := strings.Join(strings.Fields(c.Scrub(string(reply.Body))), " ")
	if body == "" {
		return status
	}
	return fmt.Sprintf("%s: %.*s", status, excerptLength, body)
}

func public(target *url.URL) string {
	return (&url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path}).String()
}

// scrubbed keeps an error's identity under a text that is safe to record.
type scrubbed struct {
	text  string
	cause error
}

func (e scrubbed) Error() string { return e.text }
func (e scrubbed) Unwrap() error { return e.cause }
