package remote_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/remotetest"
	"github.com/lastrites/lastrites/workers/remote"
)

var (
	cleaned = remotetest.Want{Outcome: workers.Cleaned}
	failed  = remotetest.Want{Reason: workers.CleanupFailed}
	refused = remotetest.Want{Reason: workers.Refused, Terminal: true}
)

func listen(t testing.TB, receiver http.HandlerFunc) string {
	server := httptest.NewServer(receiver)
	t.Cleanup(server.Close)
	return server.URL
}

// post takes more of the config as JSON fields, each with a comma before it.
func post(ctx context.Context, url, more string) (workers.Result, error) {
	return remote.HTTP().Clean(ctx, remotetest.Request(fmt.Sprintf(`{"url":%q%s}`, url, more)))
}

func answering(status int, retryAfter, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestEveryStatusHasItsOutcomeAndOnePost(t *testing.T) {
	var status, calls atomic.Int32
	url := listen(t, func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(int(status.Load()))
	})
	special := map[int32]remotetest.Want{200: cleaned, 204: cleaned, 202: {Outcome: workers.Pending}, 408: failed, 429: failed}
	for code := int32(200); code <= 600; code++ {
		want, listed := special[code]
		if !listed {
			want = refused
		}
		if code >= 500 && code < 600 {
			want = failed
		}
		status.Store(code)
		result, err := post(t.Context(), url, "")
		want.Assert(t, result, err)
		require.EqualValues(t, 1, calls.Swap(0))
		require.False(t, t.Failed(), "status %d", code)
	}
}

func TestTheBodyAddsDetailAndNeverReleases(t *testing.T) {
	huge := strings.Repeat("x", 1<<20)
	for name, test := range map[string]struct {
		receiver http.HandlerFunc
		want     remotetest.Want
	}{
		"200 with too long a body says so": {answering(200, "", huge), remotetest.Want{Outcome: workers.Cleaned, Text: "over 262144 bytes"}},
		"500 with too long a body says so": {answering(500, "", huge),
			remotetest.Want{Reason: workers.CleanupFailed, Text: "over 262144 bytes"}},
		"500 that says cleaned is retried": {answering(500, "", `{"outcome":"cleaned"}`), failed},
		"a plain error is quoted": {answering(404, "", "no such\nroute"),
			remotetest.Want{Reason: workers.Refused, Terminal: true, Text: "404 Not Found: no such route"}},
		"a proxy's reason is not ours": {answering(503, "", `{"reason":"Unreachable"}`), failed},
		"a handler's reason is kept": {answering(503, "", `{"outcome":"retry","reason":"Unreachable","message":"no DNS"}`),
			remotetest.Want{Reason: workers.Unreachable, Text: "no DNS"}},
		"a handler cannot claim NoHandler": {answering(503, "", `{"outcome":"retry","reason":"NoHandler"}`), failed},
		"Retry-After is seconds": {answering(202, "90", `{"retryAfter":5}`),
			remotetest.Want{Outcome: workers.Pending, RetryAfter: 90 * time.Second}},
		"a Retry-After in the past is none": {answering(202, "Mon, 02 Jan 2006 15:04:05 GMT", ""), remotetest.Want{Outcome: workers.Pending}},
		"a senseless Retry-After is none":   {answering(202, "-3", ""), remotetest.Want{Outcome: workers.Pending}},
		"a vast Retry-After does not overflow": {answering(202, "99999999999999", ""),
			remotetest.Want{Outcome: workers.Pending, RetryAfter: 365 * 24 * time.Hour}},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := post(t.Context(), listen(t, test.receiver), "")
			test.want.Assert(t, result, err)
		})
	}
}

func TestRetryAfterMayBeADate(t *testing.T) {
	result, err := post(t.Context(), listen(t, answering(202, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat), "")), "")
	require.NoError(t, err)
	assert.InDelta(t, time.Hour, result.RetryAfter, float64(remotetest.Patience))
}

func TestSilenceIsUnreachable(t *testing.T) {
	for name, receiver := range map[string]http.HandlerFunc{
		"a receiver that hangs":    func(_ http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body); <-r.Context().Done() },
		"a receiver that hangs up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			result, err := post(t.Context(), listen(t, receiver), `,"timeout":"200ms"`)
			remotetest.Want{Reason: workers.Unreachable}.Assert(t, result, err)
		})
	}
}

func TestTheTokenIsSentAndNeverRecorded(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(file, []byte("s3cret\r\n"), 0o600))
	for _, format := range []string{`got %s`, `{"message":"got %s","resources":["%[1]s"]}`} {
		url := listen(t, func(w http.ResponseWriter, r *http.Request) {
			answering(500, "", fmt.Sprintf(format, r.Header.Get("Authorization")))(w, r)
		})
		result, err := post(t.Context(), url, fmt.Sprintf(`,"tokenFile":%q`, file))
		require.ErrorContains(t, err, "got Bearer [redacted]")
		assert.NotContains(t, fmt.Sprint(result, err), "s3cret")
	}
}

func TestAPrivateCAIsTrustedOnlyWhenGiven(t *testing.T) {
	server := httptest.NewTLSServer(answering(204, "", ""))
	defer server.Close()
	result, err := post(t.Context(), server.URL, "")
	remotetest.Want{Reason: workers.CleanupFailed, Text: "certificate"}.Assert(t, result, err)

	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	result, err = post(t.Context(), server.URL, fmt.Sprintf(`,"ca":%q`, ca))
	cleaned.Assert(t, result, err)
}

func TestAStockCloudEventsReceiverIsAHandler(t *testing.T) {
	received, verdicts := make(chan cloudevents.Event, 2), make(chan cloudevents.Result, 2)
	protocol, err := cloudevents.NewHTTP()
	require.NoError(t, err)
	receiver, err := cloudevents.NewHTTPReceiveHandler(t.Context(), protocol, func(event cloudevents.Event) cloudevents.Result {
		received <- event
		return <-verdicts
	})
	require.NoError(t, err)
	url := listen(t, receiver.ServeHTTP)

	verdicts <- io.ErrUnexpectedEOF
	result, err := post(t.Context(), url, "")
	failed.Assert(t, result, err)
	verdicts <- nil
	result, err = post(t.Context(), url, `,"timeout":"1h"`)
	cleaned.Assert(t, result, err)

	first, second, sent := <-received, <-received, remotetest.Request("")
	assert.NotEqual(t, first.ID(), second.ID())
	assert.EqualValues(t, events.CleanupRequested, second.Type())
	var data events.Data
	require.NoError(t, second.DataAs(&data))
	assert.WithinDuration(t, time.Now().Add(time.Hour), data.Deadline, remotetest.Patience)
	assert.Equal(t, events.Data{
		Cluster: sent.Cluster, Object: sent.Object, Finalizer: sent.Finalizer, Task: sent.Task,
		Handler: "http", Attempt: sent.Attempt, Deadline: data.Deadline, Body: sent.Body,
	}, data, "the rule's config must not be among the data")
}

func TestAttemptsShareAConnection(t *testing.T) {
	var opened atomic.Int32
	server := httptest.NewUnstartedServer(answering(200, "", "done"))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	for range 50 {
		result, err := post(t.Context(), server.URL, "")
		cleaned.Assert(t, result, err)
	}
	assert.Less(t, opened.Load(), int32(10))
}

func TestABadHTTPConfigNamesItsField(t *testing.T) {
	for config, want := range map[string]string{
		``:                                    `"url"`,
		`{"url":"http://a","timout":"1s"}`:    `"timout"`,
		`{"url":"http://a","timeout":"soon"}`: `"timeout"`,
		`{"url":"http://a","signingKeySecret":{"name":"a"}}`:            `"signingKeySecret"`,
		`{"url":"http://a","signingKeyFile":"k","signingKeySecret":{}}`: `not both`,
	} {
		assert.ErrorContains(t, remote.HTTP().(capability.ConfigChecker).CheckConfig(json.RawMessage(config)), want)
	}
}

func TestNothingIsSentWithoutItsSigningKey(t *testing.T) {
	url := listen(t, func(http.ResponseWriter, *http.Request) { t.Error("an unsigned call was made") })
	short := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(short, []byte("abcd"), 0o600))
	for _, file := range []string{short, short + ".missing"} {
		result, err := post(t.Context(), url, fmt.Sprintf(`,"signingKeyFile":%q`, file))
		remotetest.Want{Reason: workers.CredentialsMissing}.Assert(t, result, err)
	}
}

func BenchmarkHTTP(b *testing.B) {
	url := listen(b, answering(204, "", ""))
	b.ReportAllocs()
	b.SetParallelism(16)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := post(b.Context(), url, ""); err != nil {
				b.Error(err)
			}
		}
	})
}
