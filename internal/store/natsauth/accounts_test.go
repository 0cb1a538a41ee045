package natsauth_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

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

const (
	patience    = 2 * time.Minute
	eventStream = "LASTRITES_EVENTS"
)

// offLimits is where a message would do harm.
var offLimits = []string{
	"lastrites.tasks.c.forged", "lastrites.ledger.c.forged", "lastrites.events.c.task.escalated", "lastrites.handlers.queues",
}

func TestMain(m *testing.M) {
	for _, user := range []string{"lastrites", "buckets", "queues", "audit"} {
		os.Setenv(strings.ToUpper(user)+"_PASSWORD", password(user))
	}
	os.Exit(m.Run())
}

// onBothServers holds the embedded listener and the shipped file to one standard.
func onBothServers(t *testing.T, test func(t *testing.T, records *store.Store, url string)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		records, url := listen(t, t.TempDir(), natsauth.Settings{UsersFile: file(t, usersFile)})
		test(t, records, url)
	})
	t.Run("external", func(t *testing.T) {
		accounts, err := os.ReadFile("../../../deploy/nats-accounts.conf")
		require.NoError(t, err)
		url := natstest.Start(t, string(accounts)).URL
		withLogin := strings.Replace(url, "//", "//lastrites:"+password("lastrites")+"@", 1)
		records, err := store.Open(t.Context(), store.Options{URL: withLogin, Service: true})
		require.NoError(t, err)
		t.Cleanup(records.Close)
		_, err = streams(t, records).CreateConsumer(t.Context(), eventStream, jetstream.ConsumerConfig{Durable: "audit"})
		require.NoError(t, err)
		test(t, records, url)
	})
}

func streams(t *testing.T, records *store.Store) jetstream.JetStream {
	js, err := jetstream.New(records.Conn())
	require.NoError(t, err)
	return js
}

func login(t *testing.T, url, user string, options ...nats.Option) *nats.Conn {
	t.Helper()
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	conn, err := nats.Connect(url, append(options, nats.UserInfo(user, password(user)), nats.Timeout(patience), quiet)...)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func subscribe(t *testing.T, conn *nats.Conn, subject string) *nats.Subscription {
	t.Helper()
	subscription, err := conn.SubscribeSync(subject)
	require.NoError(t, err)
	require.NoError(t, conn.Flush())
	return subscription
}

// answer is a handler on a plain NATS client. It aims each answer's own reply at the ledger.
func answer(t *testing.T, conn *nats.Conn, name string) {
	t.Helper()
	_, err := conn.QueueSubscribe("lastrites.handlers."+name, "lastrites", func(request *nats.Msg) {
		assert.NoError(t, conn.PublishRequest(request.Reply, "lastrites.ledger.c.forged", []byte(`{"outcome": "cleaned"}`)))
	})
	require.NoError(t, err)
	require.NoError(t, conn.Flush())
}

func requireCleaned(t *testing.T, records *store.Store, name string) {
	t.Helper()
	result, err := remote.NATS(records.Conn(), name).Clean(t.Context(), workers.Request{
		Object: events.ObjectReference{UID: "u"}, Body: fmt.Appendf(nil, "%q", strings.Repeat("x", 3<<19)),
	})
	require.NoError(t, err)
	require.Equal(t, workers.Cleaned, result.Outcome)
}

func publish(t *testing.T, records *store.Store, id string) {
	t.Helper()
	event := store.Event{Type: events.DeletionStuck, ID: id, Data: events.Data{Cluster: "c", Object: events.ObjectReference{UID: "u"}}}
	require.NoError(t, records.Publish(t.Context(), "c", event))
}

// assertNothingArrived relies on a flush returning after all that was sent before it.
func assertNothingArrived(t *testing.T, conn *nats.Conn, subscriptions []*nats.Subscription) {
	t.Helper()
	require.NoError(t, conn.Flush())
	for _, subscription := range subscriptions {
		waiting, _, _ := subscription.Pending()
		assert.Zero(t, waiting, subscription.Subject)
	}
}

func subscribeAll(t *testing.T, conn *nats.Conn, subjects ...string) (subscriptions []*nats.Subscription) {
	for _, subject := range subjects {
		subscriptions = append(subscriptions, subscribe(t, conn, subject))
	}
	return subscriptions
}

func TestAHandlerHearsOnlyItsOwnRequests(t *testing.T) {
	onBothServers(t, func(t *testing.T, records *store.Store, url string) {
		buckets := login(t, url, "buckets")
		overheard := subscribeAll(t, buckets, ">", "lastrites.>", "lastrites.handlers.*", "lastrites.handlers.queues",
			"lastrites.events.>", "_INBOX.>", "_R_.>")
		answer(t, buckets, "queues")
		_, err := remote.NATS(records.Conn(), "queues").Clean(t.Context(), workers.Request{Object: events.ObjectReference{UID: "u"}})
		assert.ErrorContains(t, err, "nobody is subscribed", "one handler cannot stand in for another")

		answer(t, login(t, url, "queues"), "queues")
		requireCleaned(t, records, "queues")
		publish(t, records, "1")
		assertNothingArrived(t, buckets, overheard)

		answer(t, buckets, "buckets")
		requireCleaned(t, records, "buckets")
	})
}

func TestASubscriberHearsEventsAndNothingElse(t *testing.T) {
	onBothServers(t, func(t *testing.T, records *store.Store, url string) {
		audit := login(t, url, "audit")
		everything := subscribe(t, audit, ">")
		answer(t, login(t, url, "buckets"), "buckets")
		requireCleaned(t, records, "buckets")
		_, err := records.Ledger("c").Put(t.Context(), "act", 0, "snapshot")
		require.NoError(t, err)
		publish(t, records, "1")

		first, err := everything.NextMsg(patience)
		require.NoError(t, err)
		assert.Equal(t, "lastrites.events.c.deletion.stuck", first.Subject)
		assertNothingArrived(t, audit, []*nats.Subscription{everything})
	})
}

func TestNoUserWritesToTheStoreEvenByAReplySubject(t *testing.T) {
	onBothServers(t, func(t *testing.T, records *store.Store, url string) {
		for i := range offLimits {
			publish(t, records, fmt.Sprint(i))
		}
		inside := subscribeAll(t, records.Conn(), append(offLimits, "$JS.API.STREAM.DELETE.>", "$JS.API.CONSUMER.CREATE.>")...)
		buckets, audit := login(t, url, "buckets"), login(t, url, "audit")
		answer(t, buckets, "buckets")
		requireCleaned(t, records, "buckets")
		for _, user := range []*nats.Conn{buckets, audit} {
			for _, subject := range offLimits {
				require.NoError(t, user.Publish(subject, []byte("forged")))
				for _, request := range []string{"INFO", "STREAM.DELETE.LASTRITES_LEDGER", "CONSUMER.CREATE.LASTRITES_LEDGER.spy"} {
					require.NoError(t, user.PublishRequest("$JS.API."+request, subject, nil))
					require.NoError(t, user.PublishRequest("lastrites.api."+request, subject, nil))
				}
			}
			require.NoError(t, user.Flush())
		}

		// These two requests are allowed, and their answers stay in the subscriber's account.
		for _, subject := range []string{"lastrites.tasks.c.forged", "lastrites.ledger.c.forged"} {
			own := subscribe(t, audit, subject)
			for _, request := range []string{"INFO", "MSG.NEXT"} {
				require.NoError(t, audit.PublishRequest("lastrites.api.CONSUMER."+request+"."+eventStream+".audit", subject, nil))
				_, err := own.NextMsg(patience)
				require.NoError(t, err, request)
			}
		}

		assertNothingArrived(t, records.Conn(), inside)
		for stream, want := range map[string]int{"LASTRITES_TASKS": 0, "LASTRITES_LEDGER": 0, eventStream: len(offLimits)} {
			found, err := streams(t, records).Stream(t.Context(), stream)
			require.NoError(t, err)
			assert.EqualValues(t, want, found.CachedInfo().State.LastSeq, stream)
		}
	})
}

// pull acknowledges a subscriber's next event, as docs/events.md does.
func pull(t *testing.T, url string) string {
	t.Helper()
	conn := login(t, url, "audit")
	defer conn.Close()
	js, err := jetstream.NewWithAPIPrefix(conn, "lastrites.api")
	require.NoError(t, err)
	consumer, err := js.Consumer(t.Context(), eventStream, "audit")
	require.NoError(t, err)
	messages := make(chan jetstream.Msg, 1)
	consuming, err := consumer.Consume(func(message jetstream.Msg) { messages <- message }, jetstream.StopAfter(1))
	require.NoError(t, err)
	defer consuming.Stop()
	message := <-messages
	require.NoError(t, message.DoubleAck(t.Context()))
	return string(message.Data())
}

func TestADurableSubscriberGetsWhatItMissed(t *testing.T) {
	onBothServers(t, func(t *testing.T, records *store.Store, url string) {
		publish(t, records, "first")
		publish(t, records, "second")
		assert.Contains(t, pull(t, url), `"id":"first"`)
		assert.Contains(t, pull(t, url), `"id":"second"`)
	})
}

func TestASubscriberKeepsItsPlaceAcrossARestart(t *testing.T) {
	t.Parallel()
	dir, settings := t.TempDir(), natsauth.Settings{UsersFile: file(t, usersFile)}
	t.Run("before", func(t *testing.T) {
		records, url := listen(t, dir, settings)
		publish(t, records, "first")
		publish(t, records, "second")
		assert.Contains(t, pull(t, url), `"id":"first"`)
	})
	_, url := listen(t, dir, settings)
	assert.Contains(t, pull(t, url), `"id":"second"`)
}
