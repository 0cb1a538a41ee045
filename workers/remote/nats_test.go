package remote_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/remotetest"
	"github.com/lastrites/lastrites/workers/remote"
)

// subscribed gives the handler "buckets", served by a plain NATS client.
func subscribed(t *testing.T, respond nats.MsgHandler) (workers.Handler, *server.Server) {
	broker := remotetest.Server(t, server.Options{})
	conn := remotetest.Connect(t, broker)
	_, err := conn.QueueSubscribe("lastrites.handlers.buckets", "any", respond)
	require.NoError(t, err)
	require.NoError(t, conn.Flush())
	return remote.NATS(remotetest.Connect(t, broker), "buckets"), broker
}

func TestOnlyAWellFormedReplyCounts(t *testing.T) {
	replies := make(chan string, 1)
	handler, _ := subscribed(t, func(msg *nats.Msg) { _ = msg.Respond([]byte(<-replies)) })
	pending := remotetest.Want{Outcome: workers.Pending, RetryAfter: 1500 * time.Millisecond}
	for reply, want := range map[string]remotetest.Want{
		`{"outcome":"cleaned","extra":1}`:              cleaned,
		`{"outcome":"cleaned","retryAfter":null}`:      cleaned,
		`{"outcome":"pending","retryAfter":"1.5s"}`:    pending,
		`{"outcome":"pending","retryAfter":1.5}`:       pending,
		`{"outcome":"retry","message":"busy"}`:         {Reason: workers.CleanupFailed, Text: "busy"},
		`{"outcome":"retry","reason":"Unreachable"}`:   {Reason: workers.Unreachable},
		`{"outcome":"refused","message":"not mine"}`:   {Reason: workers.Refused, Terminal: true, Text: "not mine"},
		`{"outcome":"Cleaned"}`:                        {Reason: workers.CleanupFailed, Text: "an outcome is cleaned, pending"},
		`{"outcome":"cleaned","retryAfter":"tuesday"}`: {Reason: workers.CleanupFailed, Text: "retryAfter is neither"},
		`{"outcome":"retry","outcome":"cleaned"}`:      failed,
		`{"outcome":"retry","OUTCOME":"cleaned"}`:      failed,
		`{"outcome":"cleaned"} and more`:               failed,
		`{"outcome":"cleaned"`:                         failed,
		`{"outcome":true}`:                             failed,
		`cleaned`:                                      {Reason: workers.CleanupFailed, Text: "must reply with JSON"},
		`null`:                                         failed,
		``:                                             failed,

		`{"outcome":"cleaned","message":"` + strings.Repeat("x", 300<<10) + `"}`: {Reason: workers.CleanupFailed, Text: "the limit is 262144"},
	} {
		t.Run(reply[:min(len(reply), 50)], func(t *testing.T) {
			replies <- reply
			result, err := handler.Clean(t.Context(), remotetest.Request(""))
			want.Assert(t, result, err)
		})
	}
}

func TestResourcesWereDeletedIfCleanedAndOtherwiseRemain(t *testing.T) {
	outcomes := make(chan string, 1)
	handler, _ := subscribed(t, func(msg *nats.Msg) {
		_ = msg.Respond([]byte(`{"outcome":"` + <-outcomes + `","resources":[{"type":"bucket","id":"a"},"b"]}`))
	})
	named := []workers.Resource{{Type: "bucket", ID: "a"}, {ID: "b"}}
	outcomes <- "cleaned"
	result, _ := handler.Clean(t.Context(), remotetest.Request(""))
	assert.Equal(t, workers.Result{Outcome: workers.Cleaned, Deleted: named}, result)
	outcomes <- "refused"
	result, _ = handler.Clean(t.Context(), remotetest.Request(""))
	assert.Equal(t, workers.Result{Remaining: named}, result)
}

func TestALateOrSecondAnswerCountsForNoAttempt(t *testing.T) {
	var earlier []*nats.Msg
	handler, _ := subscribed(t, func(msg *nats.Msg) {
		for _, stale := range earlier {
			_ = stale.Respond([]byte(`{"outcome":"cleaned"}`))
		}
		earlier = append(earlier, msg)
		if len(earlier) > 1 {
			_ = msg.Respond([]byte(`{"outcome":"retry"}`))
			_ = msg.Respond([]byte(`{"outcome":"cleaned"}`))
		}
	})
	result, err := handler.Clean(t.Context(), remotetest.Request(`{"timeout":"1s"}`))
	remotetest.Want{Reason: workers.Unreachable, Text: "no answer in time"}.Assert(t, result, err)
	for range 3 {
		result, err = handler.Clean(t.Context(), remotetest.Request(""))
		failed.Assert(t, result, err)
	}
}

func TestNobodySubscribedIsHandlerUnavailable(t *testing.T) {
	conn := remotetest.Connect(t, remotetest.Server(t, server.Options{}))
	result, err := remote.NATS(conn, "buckets").Clean(t.Context(), remotetest.Request(""))
	remotetest.Want{Reason: workers.HandlerUnavailable, Text: "lastrites.handlers.buckets"}.Assert(t, result, err)
	assert.Zero(t, conn.NumSubscriptions())
}

func TestOurOwnOutageIsNotTheHandlersSilence(t *testing.T) {
	asked := make(chan struct{}, 1)
	handler, broker := subscribed(t, func(*nats.Msg) { asked <- struct{}{} })
	ctx := &expiring{Context: t.Context(), done: make(chan struct{})}
	go func() {
		<-asked
		broker.Shutdown()
		// A call that fails at once shows that the client has noticed.
		assert.Eventually(t, func() bool {
			_, err := handler.Clean(t.Context(), remotetest.Request(`{"timeout":"50ms"}`))
			return strings.Contains(err.Error(), nats.ErrDisconnected.Error())
		}, remotetest.Patience, 10*time.Millisecond)
		close(ctx.done)
	}()
	result, err := handler.Clean(ctx, remotetest.Request(`{"timeout":"5m"}`))
	remotetest.Want{Reason: workers.CleanupFailed, Text: "deadline exceeded"}.Assert(t, result, err)
}

// expiring is a context whose deadline passes when the test says.
type expiring struct {
	context.Context
	done chan struct{}
}

func (e *expiring) Done() <-chan struct{} { return e.done }

func (e *expiring) Err() error {
	select {
	case <-e.done:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

func TestAnObjectTooLargeForNATSIsRefusedWithTheRemedy(t *testing.T) {
	handler, _ := subscribed(t, func(*nats.Msg) { t.Error("part of an object was sent") })
	req := remotetest.Request("")
	req.Body = json.RawMessage(`"` + strings.Repeat("x", 1<<20) + `"`)
	result, err := handler.Clean(t.Context(), req)
	remotetest.Want{Reason: workers.Refused, Terminal: true, Text: "at most 1048576: raise its max_payload"}.Assert(t, result, err)
}

func TestANameOrTimeoutThatCannotWorkIsCaughtWithThePolicy(t *testing.T) {
	check := func(name, config string) error {
		return remote.NATS(nil, name).(capability.ConfigChecker).CheckConfig(json.RawMessage(config))
	}
	assert.NoError(t, check("team-a-buckets", `{"timeout":"2m","anything":[1]}`))
	assert.ErrorContains(t, check("buckets", `{"timeout":30}`), `"timeout"`)
	for _, name := range []string{"", "*", ">", "a b", "a..b", "a.", "a\r\nPUB x 0"} {
		assert.ErrorContains(t, check(name, ""), "cannot name a handler")
	}
}
