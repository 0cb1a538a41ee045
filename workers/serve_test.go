package workers_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/remotetest"
	"github.com/lastrites/lastrites/workers/remote"
	"github.com/lastrites/lastrites/workers/workertest"
)

var (
	quiet   = slog.New(slog.DiscardHandler)
	cleaned = remotetest.Want{Outcome: workers.Cleaned}
	quickly = []nats.Option{nats.ReconnectWait(10 * time.Millisecond), nats.ReconnectJitter(0, 0), nats.Timeout(remotetest.Patience)}
)

func cleans(context.Context, workers.Request) (workers.Result, error) {
	return workers.Result{Outcome: workers.Cleaned}, nil
}

// serve starts a replica of "buckets". Its stop returns what Serve did.
func serve(t *testing.T, url string, concurrency int, handler workers.HandlerFunc) (stop func() error) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- workers.Serve(ctx, "buckets", handler, workers.ServeOptions{URL: url, NATS: quickly, Concurrency: concurrency, Logger: quiet})
	}()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-ended
	})
	t.Cleanup(func() { assert.NoError(t, stop()) })
	return stop
}

// caller is lastrites' end, once so many replicas are subscribed.
func caller(t *testing.T, broker *server.Server, replicas int) workers.Handler {
	require.Eventually(t, func() bool {
		return broker.GlobalAccount().Interest("lastrites.handlers.buckets") == replicas
	}, remotetest.Patience, 5*time.Millisecond)
	return remote.NATS(remotetest.Connect(t, broker), "buckets")
}

func overNATS(t *testing.T, handler workers.HandlerFunc) workers.Handler {
	broker := remotetest.Server(t, server.Options{})
	serve(t, broker.ClientURL(), 0, handler)
	return caller(t, broker, 1)
}

func TestAHandlerMeansTheSameOverEitherTransport(t *testing.T) {
	gone, left := []workers.Resource{{Type: "bucket", ID: "a", Name: "n", Location: "l"}}, []workers.Resource{{Type: "bucket", ID: "b"}}
	boom := errors.New("boom")
	for name, test := range map[string]struct {
		result workers.Result
		err    error
		want   remotetest.Want
	}{
		"cleaned": {result: workers.Result{Outcome: workers.Cleaned, Message: "gone", Deleted: gone},
			want: remotetest.Want{Outcome: workers.Cleaned, Text: "gone"}},
		"pending": {result: workers.Result{Outcome: workers.Pending, RetryAfter: time.Minute, Deleted: gone,
			Remaining: left}, want: remotetest.Want{Outcome: workers.Pending, RetryAfter: time.Minute}},
		"an error beats cleaned": {result: workers.Result{Outcome: workers.Cleaned, Remaining: left}, err: boom,
			want: remotetest.Want{Reason: workers.CleanupFailed, Text: "boom"}},
		"a wrapped reason": {err: fmt.Errorf("dial: %w", workers.Retryable(workers.Unreachable, boom)),
			want: remotetest.Want{Reason: workers.Unreachable, Text: "dial: boom"}},
		"a terminal error": {err: workers.Terminal(workers.CredentialsRejected, boom),
			want: remotetest.Want{Reason: workers.CredentialsRejected, Terminal: true}},
		"a forgotten return value": {want: remotetest.Want{Reason: workers.CleanupFailed, Text: "no error"}},
	} {
		for transport, over := range transports {
			t.Run(name+" over "+transport, func(t *testing.T) {
				handler := over(t, func(context.Context, workers.Request) (workers.Result, error) { return test.result, test.err })
				result, err := handler.Clean(t.Context(), remotetest.Request(""))
				test.want.Assert(t, result, err)
				assert.Equal(t, test.result.Deleted, result.Deleted)
				assert.Equal(t, test.result.Remaining, result.Remaining)
			})
		}
	}
}

var transports = map[string]func(*testing.T, workers.HandlerFunc) workers.Handler{"NATS": overNATS, "HTTP": overHTTP}

func TestTheRequestAndItsDeadlineArriveAndAPanicIsContained(t *testing.T) {
	for transport, over := range transports {
		t.Run(transport, func(t *testing.T) {
			sent := remotetest.Request(map[string]string{"NATS": `{"region":"north"}`}[transport])
			ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
			defer cancel()
			ours, _ := ctx.Deadline()
			var calls atomic.Int32
			handler := over(t, func(ctx context.Context, req workers.Request) (workers.Result, error) {
				if calls.Add(1) == 1 {
					panic("boom")
				}
				theirs, _ := ctx.Deadline()
				assert.WithinRange(t, theirs, ours.Add(-1100*time.Millisecond), ours.Add(-time.Millisecond))
				assert.Equal(t, sent, req)
				return cleans(ctx, req)
			})
			result, err := handler.Clean(ctx, sent)
			remotetest.Want{Reason: "HandlerCrashed", Text: "panic: boom"}.Assert(t, result, err)
			result, err = handler.Clean(ctx, sent)
			cleaned.Assert(t, result, err)
		})
	}
}

func TestEitherTransportKeepsAHandlerConformant(t *testing.T) {
	for transport, over := range transports {
		t.Run(transport, func(t *testing.T) {
			workertest.Run(t, func(t *testing.T) workertest.Fixture {
				var gone atomic.Bool
				return workertest.Fixture{
					Handler: over(t, func(ctx context.Context, req workers.Request) (workers.Result, error) {
						if !gone.Swap(true) {
							return workers.Result{Outcome: workers.Pending}, nil
						}
						return cleans(ctx, req)
					}),
					Request: remotetest.Request(""),
					Exists:  func() bool { return !gone.Load() },
					Remove:  func() { gone.Store(true) },
				}
			})
		})
	}
}

func TestReplicasShareTheWork(t *testing.T) {
	broker := remotetest.Server(t, server.Options{})
	var calls [2]atomic.Int32
	for i := range calls {
		serve(t, broker.ClientURL(), 0, func(ctx context.Context, req workers.Request) (workers.Result, error) {
			calls[i].Add(1)
			return cleans(ctx, req)
		})
	}
	handler := caller(t, broker, 2)
	for range 64 {
		result, err := handler.Clean(t.Context(), remotetest.Request(""))
		cleaned.Assert(t, result, err)
	}
	assert.EqualValues(t, 64, calls[0].Load()+calls[1].Load())
	assert.Positive(t, min(calls[0].Load(), calls[1].Load()))
}

func TestShutdownFinishesWhatRunsAndHandsBackWhatWaits(t *testing.T) {
	broker := remotetest.Server(t, server.Options{})
	started, finish := make(chan struct{}, 2), make(chan struct{})
	stop := serve(t, broker.ClientURL(), 1, func(ctx context.Context, _ workers.Request) (workers.Result, error) {
		started <- struct{}{}
		<-finish
		return workers.Result{Outcome: workers.Cleaned}, ctx.Err()
	})
	handler := caller(t, broker, 1)
	outcomes := make(chan workers.Outcome)
	ask := func() {
		result, err := handler.Clean(t.Context(), remotetest.Request(`{"timeout":"1h"}`))
		assert.NoError(t, err)
		outcomes <- result.Outcome
	}
	go ask()
	remotetest.Receive(t, started)
	go ask()
	require.Eventually(t, func() bool {
		subs, err := broker.Subsz(&server.SubszOptions{Subscriptions: true, Test: "lastrites.handlers.buckets"})
		return err == nil && len(subs.Subs) == 1 && subs.Subs[0].Msgs == 2
	}, remotetest.Patience, 5*time.Millisecond)

	stopped := make(chan error, 1)
	go func() { stopped <- stop() }()
	assert.Equal(t, workers.Pending, remotetest.Receive(t, outcomes))
	result, err := caller(t, broker, 0).Clean(t.Context(), remotetest.Request(""))
	remotetest.Want{Reason: workers.HandlerUnavailable}.Assert(t, result, err)
	assert.Empty(t, stopped)

	close(finish)
	assert.Equal(t, workers.Cleaned, remotetest.Receive(t, outcomes))
	assert.NoError(t, remotetest.Receive(t, stopped))
	assert.Empty(t, started)
}

func TestAFullReplicaAnswersPending(t *testing.T) {
	broker := remotetest.Server(t, server.Options{})
	started := make(chan struct{})
	serve(t, broker.ClientURL(), 1, func(context.Context, workers.Request) (workers.Result, error) {
		close(started)
		<-t.Context().Done()
		return workers.Result{}, nil
	})
	handler := caller(t, broker, 1)
	go func() { _, _ = handler.Clean(t.Context(), remotetest.Request(`{"timeout":"1h"}`)) }()
	remotetest.Receive(t, started)
	result, err := handler.Clean(t.Context(), remotetest.Request(`{"timeout":"8s"}`))
	remotetest.Want{Outcome: workers.Pending, RetryAfter: time.Second, Text: "busy"}.Assert(t, result, err)
}

func TestServeWaitsForTheServerAndOutlastsItsRestart(t *testing.T) {
	broker := remotetest.Server(t, server.Options{})
	url, port := broker.ClientURL(), broker.Addr().(*net.TCPAddr).Port
	broker.Shutdown()
	serve(t, url, 0, cleans)
	for range 2 {
		broker = remotetest.Server(t, server.Options{Port: port})
		result, err := caller(t, broker, 1).Clean(t.Context(), remotetest.Request(""))
		cleaned.Assert(t, result, err)
		broker.Shutdown()
	}
}

func TestServeEndsWithAReasonWhenItCannotWork(t *testing.T) {
	broker := remotetest.Server(t, server.Options{Users: []*server.User{{
		Username: "queues", Password: "s3cret",
		Permissions: &server.Permissions{Subscribe: &server.SubjectPermission{Allow: []string{"lastrites.handlers.queues"}}},
	}}})
	for login, want := range map[string]string{
		"queues:wrong":      "check the credentials",
		"queues:s3cret":     `not those of handler "buckets"`,
		"queues:s3cret%zz/": "percent-encode",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), remotetest.Patience)
		err := workers.Serve(ctx, "buckets", workers.HandlerFunc(cleans),
			workers.ServeOptions{URL: "nats://" + login + "@" + broker.Addr().String(), NATS: quickly, Logger: quiet})
		cancel()
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
	assert.ErrorContains(t, workers.Serve(t.Context(), ">", nil, workers.ServeOptions{URL: broker.ClientURL()}), "cannot name a handler")
}

func TestTheSDKCompilesNothingHeavy(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".", "./workertest", "../events").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "github.com/nats-io/nats.go\n")
	for _, heavy := range []string{"nats-server", "gophercloud", "cel-go", "cel.dev", "k8s.io", "hashicorp", "testify"} {
		assert.NotContains(t, string(out), heavy)
	}
}
