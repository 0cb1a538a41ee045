package remote_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/remotetest"
)

func TestAWebPageOrAContradictionReleasesNothing(t *testing.T) {
	const html, plain, json = "text/html; charset=utf-8", "text/plain", "application/json"
	var (
		page    = remotetest.Want{Reason: workers.CleanupFailed, Text: "a web page"}
		pending = remotetest.Want{Outcome: workers.Pending}
		padding = strings.Repeat("x", 1<<20)
	)
	for name, test := range map[string]struct {
		contentType, body string
		want              remotetest.Want
	}{
		"a sign-in page":              {html, "<!DOCTYPE html><title>Sign in</title>", page},
		"a page under another type":   {json, "\ufeff\n<html lang=en>", page},
		"a fragment of a page":        {html, `Please <a href="/login">sign in</a>`, page},
		"a page with no tags":         {html, "Please sign in", page},
		"a proxy's one word":          {html, "Unauthorized", page},
		"XHTML":                       {"application/xml", `<?xml version="1.0"?><html xmlns="x"></html>`, page},
		"a long page":                 {html, "<html>" + padding, page},
		"pending":                     {json, `{"outcome":"pending","resources":["b"]}`, pending},
		"retry":                       {json, `{"outcome":"retry","resources":["b"]}`, failed},
		"refused":                     {json, `{"outcome":"Refused","resources":["b"]}`, refused},
		"an unknown outcome":          {json, `{"outcome":"failed"}`, failed},
		"an outcome of another type":  {json, `{"outcome":false}`, failed},
		"the word alone":              {plain, "pending\n", pending},
		"beside a malformed field":    {json, `{"outcome":"refused","retryAfter":"soon"}`, refused},
		"in broken JSON":              {json, `{"outcome":"pending",`, pending},
		"after a long message":        {json, `{"message":"` + padding + `","outcome":"pending"}`, pending},
		"a body too long to judge":    {plain, strings.Repeat(padding, 5), failed},
		"no body, called HTML":        {html, "", cleaned},
		"a framework's bare ok":       {html, "ok", remotetest.Want{Outcome: workers.Cleaned, Text: "ok"}},
		"JSON that is called HTML":    {html, `{"outcome":"cleaned","message":"removed <html> files"}`, cleaned},
		"JSON that names no outcome":  {json, `{"status":"ok"}`, cleaned},
		"a message that mentions one": {plain, "deleted 3 pending uploads", cleaned},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := post(t.Context(), listen(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", test.contentType)
				_, _ = io.WriteString(w, test.body)
			}), "")
			test.want.Assert(t, result, err)
			assert.Empty(t, result.Deleted)
		})
	}
}

func TestABodyThatBreaksOffReleasesNothing(t *testing.T) {
	result, err := post(t.Context(), listen(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, `{"outc`)
	}), "")
	remotetest.Want{Reason: workers.CleanupFailed, Text: "broke off"}.Assert(t, result, err)
}

func TestResourcesAreKeptHoweverTheyAreNamed(t *testing.T) {
	const reply = `{"outcome":%q,"resources":[{"type":"server","id":12345678901234567890},{"id":"abc","size":1},7,{"arn":"a:b"}]}`
	want := []workers.Resource{{Type: "server", ID: "12345678901234567890"}, {ID: "abc"}, {ID: "7"}, {ID: `{"arn":"a:b"}`}}

	result, err := post(t.Context(), listen(t, answering(200, "", fmt.Sprintf(reply, "cleaned"))), "")
	require.NoError(t, err)
	assert.Equal(t, want, result.Deleted)

	result, err = post(t.Context(), listen(t, answering(400, "", fmt.Sprintf(reply, "refused"))), "")
	refused.Assert(t, result, err)
	assert.Equal(t, want, result.Remaining)

	handler, _ := subscribed(t, func(msg *nats.Msg) { _ = msg.Respond(fmt.Appendf(nil, reply, "cleaned")) })
	result, err = handler.Clean(t.Context(), remotetest.Request(""))
	require.NoError(t, err)
	assert.Equal(t, want, result.Deleted)
}

func TestAMalformedFieldIsQuotedAndCostsNoOther(t *testing.T) {
	result, err := post(t.Context(), listen(t, answering(200, "", `{"message":"done","deleted":{"id":"lone"},"resources":["a"]}`)), "")
	require.NoError(t, err)
	assert.Equal(t, []workers.Resource{{ID: "a"}}, result.Deleted)
	assert.Regexp(t, `malformed deleted: \{"id":"lone"\}.*done`, result.Message)
}
