package workers_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/call"
	"github.com/lastrites/lastrites/workers/internal/remotetest"
	"github.com/lastrites/lastrites/workers/internal/wire"
	"github.com/lastrites/lastrites/workers/remote"
)

const (
	oldKey = "b2xkIGtleSwgZm9yIHRlc3RzIG9ubHk="
	newKey = "whsec_bmV3IGtleSwgZm9yIHRlc3RzIG9ubHk="
)

func guarded(t *testing.T, handler workers.HandlerFunc) http.Handler {
	served, err := workers.HTTPHandler(handler, workers.HTTPOptions{Token: "s3cret\n", SigningKeys: []string{oldKey, newKey}, Logger: quiet})
	require.NoError(t, err)
	return served
}

// overHTTP calls with a token and a signature.
func overHTTP(t *testing.T, handler workers.HandlerFunc) workers.Handler {
	server := httptest.NewServer(guarded(t, handler))
	t.Cleanup(server.Close)
	token, key := filepath.Join(t.TempDir(), "token"), filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(token, []byte("s3cret"), 0o600))
	require.NoError(t, os.WriteFile(key, []byte(newKey+"\n"), 0o600))
	return workers.HandlerFunc(func(ctx context.Context, req workers.Request) (workers.Result, error) {
		req.Config = fmt.Appendf(nil, `{"url":%q,"tokenFile":%q,"signingKeyFile":%q}`, server.URL, token, key)
		return remote.HTTP().Clean(ctx, req)
	})
}

func TestOnlyAnAuthenticCurrentRequestReachesTheHandler(t *testing.T) {
	type post struct {
		method, token, key, body, signedBody string
		signedAt                             time.Time
	}
	event := func(deadline time.Time) string {
		question, err := call.Ask(deadline, "http", remotetest.Request(""), nil)
		require.NoError(t, err)
		return string(question.Body)
	}
	current := event(time.Now().Add(time.Hour))
	with := func(body string) func(*post) { return func(p *post) { p.body, p.signedBody = body, body } }
	for name, test := range map[string]struct {
		spoil  func(*post)
		status int
		text   string
	}{
		"a sound request is served":   {func(*post) {}, 200, ""},
		"a GET":                       {func(p *post) { p.method = http.MethodGet }, 405, "POST"},
		"a wrong token":               {func(p *post) { p.token = "s3cre" }, 401, "bearer token"},
		"no signature":                {func(p *post) { p.key = "" }, 401, "not signed"},
		"another key":                 {func(p *post) { p.key = strings.Repeat("A", 24) }, 401, "signature is wrong"},
		"a changed body":              {func(p *post) { p.body = strings.Replace(p.body, "photos", "videos", 1) }, 401, "signature is wrong"},
		"a signature of an hour ago":  {func(p *post) { p.signedAt = p.signedAt.Add(-time.Hour) }, 401, "clocks"},
		"a signature from the future": {func(p *post) { p.signedAt = p.signedAt.Add(time.Hour) }, 401, "clocks"},
		"a passed deadline":           {with(event(time.Now().Add(-time.Second))), 503, "after its deadline"},
		"no deadline":                 {with(event(time.Time{})), 400, "deadline"},
		"another type of event":       {with(strings.Replace(current, "cleanup.requested", "deletion.requested", 1)), 400, "deletion.requested"},
		"no event":                    {with("{}"), 400, "not a structured CloudEvent"},
		"a body past the limit":       {with(strings.Repeat(" ", 17<<20)), 413, "over 16777216 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			sent := post{method: http.MethodPost, token: "s3cret", key: oldKey, body: current, signedBody: current, signedAt: time.Now()}
			test.spoil(&sent)
			request := httptest.NewRequest(sent.method, "/", strings.NewReader(sent.body))
			request.Header.Set("Authorization", "Bearer "+sent.token)
			if key, err := wire.ParseKey(sent.key); err == nil {
				key.Sign(request.Header, "id", []byte(sent.signedBody), sent.signedAt)
			}
			called, response := false, httptest.NewRecorder()
			guarded(t, func(ctx context.Context, req workers.Request) (workers.Result, error) {
				called = true
				return cleans(ctx, req)
			}).ServeHTTP(response, request)

			var reply wire.Reply
			require.NoError(t, json.Unmarshal(response.Body.Bytes(), &reply))
			assert.Equal(t, test.status, response.Code)
			assert.Contains(t, reply.Message, test.text)
			assert.Equal(t, test.status == http.StatusOK, called)
		})
	}
}

func TestAnUnsetKeyDoesNotTurnVerificationOff(t *testing.T) {
	_, err := workers.HTTPHandler(nil, workers.HTTPOptions{SigningKeys: []string{""}})
	assert.ErrorContains(t, err, "openssl rand")
}
