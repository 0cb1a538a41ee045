package store_test

import (
	"bytes"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

func jetStream(t *testing.T, url string) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(url)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	return js
}

func configOf(t *testing.T, js jetstream.JetStream, name string) jetstream.StreamConfig {
	t.Helper()
	stream, err := js.Stream(t.Context(), name)
	require.NoError(t, err)
	return stream.CachedInfo().Config
}

func TestOnlyACommandThatActsCreatesAStore(t *testing.T) {
	t.Parallel()
	url, dir := natstest.Start(t, "").URL, t.TempDir()
	for _, access := range []store.Access{store.Reads, store.Amends} {
		for _, options := range []store.Options{{URL: url, Access: access}, {DataDir: dir, Access: access}} {
			_, err := store.Open(t.Context(), options)
			assert.ErrorIs(t, err, store.ErrNoStore)
		}
	}
	empty, err := store.OpenEmpty(t.Context(), dir)
	require.NoError(t, err)
	assert.Zero(t, count(t, empty.Ledger("c")))
	empty.Close()

	assert.Empty(t, files(t, dir))
	account, err := jetStream(t, url).AccountInfo(t.Context())
	require.NoError(t, err)
	assert.Zero(t, account.Streams)
}

func TestOnlyAStoresOnlyClusterShortensItsEvents(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t, "").URL
	js := jetStream(t, url)
	start := func(cluster string, events *time.Duration) time.Duration {
		open(t, store.Options{URL: url, Service: true, Cluster: cluster, Retention: store.Retention{Events: events}})
		return configOf(t, js, "LASTRITES_EVENTS").MaxAge
	}
	assert.Equal(t, store.DefaultEventRetention, start("one", nil))
	assert.Equal(t, 48*time.Hour, start("one", new(48*time.Hour)))
	assert.Equal(t, 48*time.Hour, start("one", nil), "a flag that was not set")
	assert.Equal(t, 48*time.Hour, start("two", new(time.Hour)))
	assert.Equal(t, 72*time.Hour, start("two", new(72*time.Hour)))

	clusters, err := open(t, store.Options{URL: url, Access: store.Reads}).Clusters(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"one", "two"}, clusters, "neither has a record yet")
}

func TestTheLedgerLosesAnAgeLimitAndKeepsAnOperatorsSettings(t *testing.T) {
	t.Parallel()
	options := store.Options{URL: natstest.Start(t, "").URL, Service: true}
	open(t, options).Close()
	js := jetStream(t, options.URL)
	config := configOf(t, js, "LASTRITES_LEDGER")
	config.MaxAge, config.MaxBytes = time.Hour, 1<<20
	_, err := js.UpdateStream(t.Context(), config)
	require.NoError(t, err)

	open(t, options)
	config = configOf(t, js, "LASTRITES_LEDGER")
	assert.Zero(t, config.MaxAge)
	assert.EqualValues(t, 1<<20, config.MaxBytes)
}

func TestADeletedLedgerIsNoticed(t *testing.T) {
	t.Parallel()
	for _, deleted := range [][]string{{"LASTRITES_LEDGER"}, {"LASTRITES_LEDGER", "LASTRITES_BUDGETS"}} {
		var log bytes.Buffer
		url := natstest.Start(t, "").URL
		records := open(t, store.Options{URL: url, Service: true, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		fill(t, records.Ledger("c"), 0, 10)
		require.NoError(t, records.Check(t.Context()))
		for _, name := range deleted {
			require.NoError(t, jetStream(t, url).DeleteStream(t.Context(), name))
		}
		require.NoError(t, records.Check(t.Context()))
		assert.Contains(t, log.String(), "has lost at least 10 of its records")

		fill(t, records.Ledger("c"), 0, 20)
		loss, err := open(t, store.Options{URL: url, Access: store.Reads}).LedgerLoss(t.Context())
		require.NoError(t, err)
		require.NotNil(t, loss, "new records hide nothing")
		assert.EqualValues(t, 10, loss.Records)
	}
}

func TestAnAccountThatRequiresSizes(t *testing.T) {
	t.Parallel()
	for _, limits := range []string{"", ", max_file: 100MB", ", disk_max_stream_bytes: 8MB"} {
		url := natstest.Start(t, `no_auth_user: u
accounts {A {users: [{user: u, password: p}], jetstream {max_bytes_required: true`+limits+`}}}`).URL
		for range 2 {
			open(t, store.Options{URL: url, Service: true}).Close()
		}
		table := open(t, store.Options{URL: url}).Tasks("c")
		first, err := table.Put(t.Context(), "k", 0, "first")
		require.NoError(t, err)
		_, err = table.Put(t.Context(), "k", first, "second")
		require.NoError(t, err)
		assert.Equal(t, 1, count(t, table))
	}
}

func TestAScanNeedsNoConsumerToBeWhole(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t, "").URL
	table, js := open(t, store.Options{URL: url}).Ledger("c"), jetStream(t, url)
	fill(t, table, 0, 250)

	// The consumer's server goes away after the first batch, and no other takes one.
	seen := 0
	for _, err := range table.Scan(t.Context(), ">", 0) {
		require.NoError(t, err)
		seen++
		if seen > 1 {
			continue
		}
		config := configOf(t, js, "LASTRITES_LEDGER")
		config.MaxConsumers = 1
		stream, err := js.UpdateStream(t.Context(), config)
		require.NoError(t, err)
		require.NoError(t, stream.DeleteConsumer(t.Context(), <-stream.ConsumerNames(t.Context()).Name()))
		_, err = stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "another"})
		require.NoError(t, err)
	}
	assert.Equal(t, 250, seen)
}
