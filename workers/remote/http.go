package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/related"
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

type httpHandler struct{}

// keptText is how many characters are kept of a body that is not JSON.
const keptText = 300

type httpConfig struct {
	backend.Endpoint
	SigningKeyFile   string             `json:"signingKeyFile"`
	SigningKeySecret *backend.SecretKey `json:"signingKeySecret"`

	timeout time.Duration
}

func parseHTTPConfig(raw json.RawMessage) (config httpConfig, err error) {
	if err := backend.DecodeConfig(raw, &config); err != nil {
		return config, err
	}
	if err := config.Check(); err != nil {
		return config, err
	}
	switch secret := config.SigningKeySecret; {
	case secret == nil:
	case config.SigningKeyFile != "":
		return config, errors.New(`give field "signingKeyFile" or "signingKeySecret", not both`)
	case secret.Namespace == "" || secret.Name == "" || secret.Key == "":
		return config, errors.New(`field "signingKeySecret" needs namespace, name and key`)
	}
	config.timeout, err = backend.ParseDuration("timeout", config.Timeout, backend.DefaultTimeout)
	return config, err
}

// signingKey reads the key as it is now. It is nil if calls are not signed.
func (c httpConfig) signingKey(ctx context.Context, cluster related.Kubernetes) (key wire.Key, err error) {
	var stored []byte
	switch {
	case c.SigningKeySecret != nil:
		if stored, err = c.SigningKeySecret.Read(ctx, cluster); err != nil {
			return nil, err
		}
	case c.SigningKeyFile != "":
		if stored, err = os.ReadFile(c.SigningKeyFile); err != nil {
			return nil, workers.Retryable(workers.CredentialsMissing, fmt.Errorf("read signingKeyFile: %w", err))
		}
	default:
		return nil, nil
	}
	if key, err = wire.ParseKey(string(stored)); err != nil {
		return nil, workers.Retryable(workers.CredentialsMissing, err)
	}
	return key, nil
}

func (httpHandler) CheckConfig(raw json.RawMessage) error {
	_, err := parseHTTPConfig(raw)
	return err
}

func (httpHandler) Clean(ctx context.Context, req workers.Request) (workers.Result, error) {
	config, err := parseHTTPConfig(req.Config)
	if err != nil {
		return workers.Result{}, backend.BadConfig(err)
	}
	client, err := config.Connect(ctx, req.Kubernetes, backend.TokenHeader{Name: "Authorization", Prefix: "Bearer "})
	if err != nil {
		return workers.Result{}, err
	}
	key, err := config.signingKey(ctx, req.Kubernetes)
	if err != nil {
		return workers.Result{}, err
	}

	ctx, cancel := context.WithTimeout(ctx, config.timeout)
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
	reply := scrubbed(client, output.Reply(outcomeOf(response.Status)))
	if output.Text {
		reply.Message = wire.Clip(strings.Join(strings.Fields(reply.Message), " "), keptText)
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
func scrubbed(client *backend.Client, reply wire.Reply) wire.Reply {
	reply.Message = client.Scrub(reply.Message)
	for _, list := range [][]wire.Resource{reply.Resources, reply.Deleted} {
		for i, r := range list {
			list[i] = wire.Resource{Type: client.Scrub(r.Type), ID: client.Scrub(r.ID), Name: client.Scrub(r.Name), Location: client.Scrub(r.Location)}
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
