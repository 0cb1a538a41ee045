// Package remote asks a handler in another process, over HTTP or NATS. It is
// the calling end of [workers.HTTPHandler] and [workers.Serve].
package remote

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/call"
	"github.com/lastrites/lastrites/workers/internal/wire"
)

// HTTP is the handler named "http". It posts one cleanup.requested event for
// each attempt, and the status decides the outcome:
//
//   - 200 and 204: cleaned, unless the body is a web page, names another outcome
//     or cannot be read.
//   - 202: pending, until Retry-After.
//   - 408, 429, 5xx and no answer: retry.
//   - Any other, 404 and redirects included: refused.
//
// The receiver never sees the rule's config. The handler is also a
// [capability.ConfigChecker].
func HTTP() workers.Handler { return httpHandler{} }

type httpHandler struct {
	backend.Configured[httpConfig, *httpConfig]
}

// keptText is how many bytes are kept of a body that is not JSON.
const keptText = 300

type httpConfig struct {
	backend.Endpoint
	SigningKeyFile   string             `json:"signingKeyFile"`
	SigningKeySecret *backend.SecretKey `json:"signingKeySecret"`
}

func (c *httpConfig) signingKey() backend.Credential {
	return backend.Credential{Name: "signingKey", File: c.SigningKeyFile, Secret: c.SigningKeySecret}
}

func (c *httpConfig) Complete() error { return cmp.Or(c.Endpoint.Complete(), c.signingKey().Check()) }

// readSigningKey is nil if calls are not signed.
func (c *httpConfig) readSigningKey(ctx context.Context, cluster related.Kubernetes) (wire.Key, error) {
	text, err := c.signingKey().Read(ctx, cluster)
	if text == "" {
		return nil, err
	}
	key, err := wire.ParseKey(text)
	if err != nil {
		return nil, workers.Retryable(workers.CredentialsMissing, err)
	}
	return key, nil
}

func (httpHandler) Clean(ctx context.Context, req workers.Request) (workers.Result, error) {
	config, err := backend.Config[httpConfig](req)
	if err != nil {
		return workers.Result{}, err
	}
	client, err := config.Connect(ctx, req.Kubernetes, backend.TokenHeader{Name: "Authorization", Prefix: "Bearer "})
	if err != nil {
		return workers.Result{}, err
	}
	key, err := config.readSigningKey(ctx, req.Kubernetes)
	if err != nil {
		return workers.Result{}, err
	}

	ctx, cancel := context.WithTimeout(ctx, client.Timeout())
	defer cancel()
	question, err := call.Ask(call.ReplyBy(ctx), "http", req, nil)
	if err != nil {
		return workers.Result{}, err
	}
	header := http.Header{"Content-Type": {events.ContentType}}
	if key != nil {
		key.Sign(header, question.ID, question.Body, time.Now())
	}
	response, err := client.Do(ctx, backend.Call{Method: http.MethodPost, Header: header, Body: question.Body, MaxReply: call.MaxOutput})
	if response.Status == 0 {
		return workers.Result{}, err
	}
	return httpAnswer(client, response, err)
}

// httpAnswer takes in bodyErr why the body is lost, if it is.
func httpAnswer(client *backend.Client, response backend.Reply, bodyErr error) (workers.Result, error) {
	output := call.ReadOutput(response.Body, response.Header.Get("Content-Type"))
	reply := scrubbed(client.Scrub, output.Reply(outcomeOf(response.Status)))
	if output.Text {
		reply.Message = safetext.Clip(strings.Join(strings.Fields(reply.Message), " "), keptText)
	}
	if delay, given := retryAfter(response.Header); given {
		reply.RetryAfter = delay
	}
	if bodyErr != nil {
		reply.Message = "the body could not be read: " + bodyErr.Error()
		// What was lost may have been a web page or a contradiction.
		if reply.Outcome == wire.Cleaned {
			reply.Outcome = wire.Retry
		}
	}
	if reply.Message != "" {
		response.Body = nil
	}
	return call.Answer(reply, call.Quoting(fmt.Sprintf("POST %s answered %s", client, client.Describe(response)), reply.Message))
}

func outcomeOf(status int) string {
	switch {
	case status == http.StatusOK, status == http.StatusNoContent:
		return wire.Cleaned
	case status == http.StatusAccepted:
		return wire.Pending
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status/100 == 5:
		return wire.Retry
	}
	return wire.Refused
}

// scrubbed is a reply less any echo of our credentials.
func scrubbed(scrub func(string) string, reply wire.Reply) wire.Reply {
	reply.Message = scrub(reply.Message)
	for _, list := range [][]wire.Resource{reply.Resources, reply.Deleted} {
		for i, r := range list {
			list[i] = wire.Resource{Type: scrub(r.Type), ID: scrub(r.ID), Name: scrub(r.Name), Location: scrub(r.Location)}
		}
	}
	return reply
}

func retryAfter(header http.Header) (delay wire.Delay, given bool) {
	text := strings.TrimSpace(header.Get("Retry-After"))
	if seconds, err := strconv.ParseUint(text, 10, 64); err == nil {
		return wire.Seconds(float64(seconds)), true
	}
	if date, err := http.ParseTime(text); err == nil {
		return wire.Seconds(time.Until(date).Seconds()), true
	}
	return 0, false
}
