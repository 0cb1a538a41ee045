package workers_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/remotetest"
)

func TestAnUnsetTokenDoesNotServeAnyone(t *testing.T) {
	_, err := workers.HTTPHandler(workers.HandlerFunc(cleans), workers.HTTPOptions{Token: ""})
	assert.ErrorContains(t, err, "AllowAnonymous")
}

func TestAWildcardIsNoClusterID(t *testing.T) {
	for _, id := range []string{"*", ">", "a.b", " "} {
		assert.ErrorContains(t, workers.Serve(t.Context(), "buckets", nil, workers.ServeOptions{ClusterID: id}), "not a cluster ID")
	}
}

func TestWhatAReplyHasNoFieldForIsInItsMessage(t *testing.T) {
	result, err := overHTTP(t, func(context.Context, workers.Request) (workers.Result, error) {
		return workers.Result{Outcome: workers.Cleaned, Remaining: []workers.Resource{{Type: "disk", ID: "7"}}}, nil
	}).Clean(t.Context(), remotetest.Request(""))
	require.NoError(t, err)
	assert.Contains(t, result.Message, "disk 7")

	_, err = overHTTP(t, func(context.Context, workers.Request) (workers.Result, error) {
		return workers.Result{Message: "half emptied"}, errors.New("boom")
	}).Clean(t.Context(), remotetest.Request(""))
	assert.ErrorContains(t, err, "boom; half emptied")
}

// freezer dials connections whose writes vanish while it is frozen.
type freezer struct {
	frozen atomic.Bool
	dialed chan struct{}
}

func (f *freezer) Dial(network, address string) (net.Conn, error) {
	f.frozen.Store(false)
	f.dialed <- struct{}{}
	conn, err := net.Dial(network, address)
	return freezing{conn, f}, err
}

type freezing struct {
	net.Conn
	by *freezer
}

func (c freezing) Write(data []byte) (int, error) {
	if c.by.frozen.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

// The client's own pings would outlast the test's patience.
func TestAHandlerLeavesAFrozenServer(t *testing.T) {
	t.Parallel()
	broker, dialer := remotetest.Server(t, server.Options{}), &freezer{dialed: make(chan struct{}, 100)}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		options := append([]nats.Option{nats.SetCustomDialer(dialer)}, quickly...)
		ended <- workers.Serve(ctx, "buckets", workers.HandlerFunc(cleans),
			workers.ServeOptions{URL: broker.ClientURL(), NATS: options, Logger: quiet})
	}()
	caller(t, broker, 1)
	remotetest.Receive(t, dialer.dialed)
	dialer.frozen.Store(true)
	remotetest.Receive(t, dialer.dialed)
	cancel()
	assert.NoError(t, remotetest.Receive(t, ended))
}
