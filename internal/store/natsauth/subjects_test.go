package natsauth_test

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/natsauth"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/remote"
)

func TestAHandlerHearsOnlyTheClusterThatItIsTold(t *testing.T) {
	onBothServers(t, func(t *testing.T, records *store.Store, url string) {
		ask := func(name, cluster string) (workers.Result, error) {
			return remote.NATS(records.Conn(), name).Clean(t.Context(), workers.Request{Cluster: cluster, Object: events.ObjectReference{UID: "u"}})
		}
		buckets := login(t, url, "buckets")
		answer(t, buckets, "buckets.ours")
		answer(t, login(t, url, "queues"), "queues.*")
		for _, served := range [][2]string{{"buckets", "ours"}, {"queues", "theirs"}} {
			result, err := ask(served[0], served[1])
			require.NoError(t, err, served)
			assert.Equal(t, workers.Cleaned, result.Outcome)
		}
		_, err := ask("buckets", "theirs")
		assert.ErrorContains(t, err, "nobody is subscribed")
	})
}

func TestASubscriberMayAcknowledgeInTheSecondForm(t *testing.T) {
	t.Parallel()
	// prepare makes the event stream with one event in it.
	prepare := func(t *testing.T, conn *nats.Conn) jetstream.Stream {
		js, err := jetstream.New(conn)
		require.NoError(t, err)
		stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: eventStream, Subjects: []string{"lastrites.events.>"}})
		require.NoError(t, err)
		_, err = js.Publish(t.Context(), "lastrites.events.c.x", []byte("first"))
		require.NoError(t, err)
		return stream
	}
	t.Run("embedded", func(t *testing.T) {
		listener, err := natsauth.New(natsauth.Settings{Address: "127.0.0.1:0", UsersFile: file(t, usersFile)}, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		options := &server.Options{JetStream: true, StoreDir: t.TempDir(), NoSigs: true}
		options.FeatureFlags = map[string]bool{server.FeatureFlagJsAckFormatV2: true}
		listener.Configure(options)
		broker, err := server.NewServer(options)
		require.NoError(t, err)
		broker.Start()
		t.Cleanup(broker.Shutdown)
		require.True(t, broker.ReadyForConnections(patience))
		conn, err := nats.Connect("", nats.InProcessServer(broker), nats.Timeout(patience))
		require.NoError(t, err)
		t.Cleanup(conn.Close)
		require.NoError(t, listener.Open(t.Context(), broker, prepare(t, conn)))
		assert.Equal(t, "first", pull(t, broker.ClientURL()))
	})
	t.Run("external", func(t *testing.T) {
		accounts, err := os.ReadFile("../../../deploy/nats-accounts.conf")
		require.NoError(t, err)
		url := natstest.Start(t, "feature_flags {js_ack_fc_v2: true}\n"+string(accounts)).URL
		_, err = prepare(t, login(t, url, "lastrites")).CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "audit"})
		require.NoError(t, err)
		assert.Equal(t, "first", pull(t, url))
	})
}

func TestTheSecondFormOfAnAckReachesNoOtherConsumer(t *testing.T) {
	onBothServers(t, func(t *testing.T, records *store.Store, url string) {
		// In the first form, this is an ack to the consumer "other" of the tasks.
		subject := strings.Join([]string{"$JS.ACK.LASTRITES_TASKS.other", eventStream, "audit.1.1.1"}, ".")
		inside := subscribeAll(t, records.Conn(), subject)
		audit := login(t, url, "audit")
		require.NoError(t, audit.Publish(subject, nil))
		require.NoError(t, audit.Flush())
		assertNothingArrived(t, records.Conn(), inside)
	})
}

// New opens no port.
func TestAPortThatOtherMachinesReachNeedsTLSUnlessPlaintextIsAskedFor(t *testing.T) {
	t.Parallel()
	for _, address := range []string{":4222", "0.0.0.0:4222", "192.0.2.1:4222"} {
		settings := natsauth.Settings{Address: address, UsersFile: file(t, usersFile)}
		_, err := natsauth.New(settings, slog.Default())
		assert.ErrorContains(t, err, "--nats-listen-allow-plaintext")
		settings.AllowPlaintext = true
		_, err = natsauth.New(settings, slog.Default())
		assert.NoError(t, err)
	}
}
