// Package remotetest is shared by the tests of both ends of a remote call.
package remotetest

import (
	"cmp"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/workers"
)

// Patience is long because a loaded machine is slow; a passing test never spends it.
const Patience = 2 * time.Minute

// Request is an attempt under a rule with the given config, which may be empty.
func Request(config string) workers.Request {
	req := workers.Request{
		Task: "task-1", Cluster: "cluster-1", Finalizer: "example.com/bucket", Attempt: 2,
		Object: events.ObjectReference{APIVersion: "example.com/v1", Kind: "Bucket", Namespace: "team", Name: "photos", UID: "uid-1"},
		Body:   json.RawMessage(`{"spec":{"size":3}}`),
	}
	if config != "" {
		req.Config = json.RawMessage(config)
	}
	return req
}

// Want is an Outcome, or else an error with a Reason.
type Want struct {
	Outcome    workers.Outcome
	RetryAfter time.Duration
	Reason     workers.Reason
	Terminal   bool
	// Text is part of the error, or of the result's message.
	Text string
}

// Assert compares what Clean returned.
func (w Want) Assert(t testing.TB, result workers.Result, err error) {
	t.Helper()
	assert.Equal(t, w.Outcome, result.Outcome)
	if w.Reason == "" {
		require.NoError(t, err)
		assert.Equal(t, w.RetryAfter, result.RetryAfter)
		assert.Contains(t, result.Message, w.Text)
		return
	}
	require.ErrorContains(t, err, w.Text)
	failure := &workers.Error{Reason: workers.CleanupFailed}
	errors.As(err, &failure)
	assert.Equal(t, w.Reason, failure.Reason, err)
	assert.Equal(t, w.Terminal, failure.Terminal, err)
}

// Receive waits for one value.
func Receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		t.Fatal("nothing arrived")
	}
	return value
}

// Server starts a real NATS server, on a free loopback port unless one is given.
func Server(t testing.TB, options server.Options) *server.Server {
	t.Helper()
	options.Host = "127.0.0.1"
	options.Port = cmp.Or(options.Port, server.RANDOM_PORT)
	options.NoSigs = true
	options.AuthTimeout = Patience.Seconds()
	started, err := server.NewServer(&options)
	require.NoError(t, err)
	started.Start()
	t.Cleanup(started.Shutdown)
	require.True(t, started.ReadyForConnections(Patience))
	return started
}

// Connect opens a connection for the length of the test.
func Connect(t testing.TB, to *server.Server, options ...nats.Option) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(to.ClientURL(), append(options, nats.Timeout(Patience))...)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}
