package store_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

func TestReplicasGetEqualShares(t *testing.T) {
	t.Parallel()
	table := open(t, store.Options{DataDir: t.TempDir()}).Tasks("one")
	ctx, stop := context.WithCancel(t.Context())
	var replicas sync.WaitGroup
	defer replicas.Wait()
	defer stop()

	takers := make(chan string, 1)
	join := func(replica string) {
		replicas.Go(func() {
			table.Consume(ctx, "workers", func(delivery store.Delivery) {
				delivery.Done()
				takers <- replica
			})
		})
	}
	written := 0
	offer := func() (taker string) {
		written++
		_, err := table.Put(ctx, fmt.Sprint("k", written), 0, written)
		require.NoError(t, err)
		return <-takers
	}

	// The old replica is over halfway through a pull when the new one joins.
	join("old")
	for range 33 {
		offer()
	}
	join("new")
	for offer() != "new" {
		require.Less(t, written, 10_000, "the new replica is never offered a record")
	}
	shares := map[string]int{}
	for range 30 {
		shares[offer()]++
	}
	assert.InDelta(t, shares["old"], shares["new"], 6, "%v", shares)
}

// interruptions has the log's lines that say why a consumer began again.
type interruptions chan string

func (lines interruptions) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "consumer interrupted") {
		select {
		case lines <- string(line):
		default:
		}
	}
	return len(line), nil
}

func TestAConsumerDoesNotWaitOutAPullThatNoServerHas(t *testing.T) {
	t.Parallel()
	const onePull = 64
	for cause, disturb := range map[error]func(*store.Store, jetstream.JetStream) error{
		nats.ErrNoResponders: func(_ *store.Store, js jetstream.JetStream) error {
			return js.DeleteConsumer(t.Context(), "LASTRITES_TASKS", "workers-one")
		},
		nats.ErrDisconnected: func(records *store.Store, _ jetstream.JetStream) error {
			back := records.Conn().StatusChanged(nats.CONNECTED)
			err := records.Conn().ForceReconnect()
			<-back
			return err
		},
	} {
		t.Run(cause.Error(), func(t *testing.T) {
			t.Parallel()
			url, log := natstest.Start(t, "").URL, make(interruptions, 1)
			logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
			records, js := open(t, store.Options{URL: url, Logger: logger}), jetStream(t, url)
			table := records.Tasks("one")
			fill(t, table, 0, onePull)
			ctx, stop := context.WithCancel(t.Context())
			var consuming sync.WaitGroup
			defer consuming.Wait()
			defer stop()

			betweenPulls := sync.OnceFunc(func() { assert.NoError(t, disturb(records, js)) })
			consuming.Go(func() {
				table.Consume(ctx, "workers", func(d store.Delivery) {
					switch d.Record().Revision {
					case onePull:
						betweenPulls()
					case onePull + 1:
						stop()
					}
				})
			})
			assert.Contains(t, <-log, cause.Error())
			fill(t, table, onePull, onePull+1)
			<-ctx.Done()
		})
	}
}

// Workers rely on this, and do not answer for a record that they have replaced.
func TestAConsumerForgetsARecordThatIsRewrittenOrDeleted(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t, "").URL
	table, js := open(t, store.Options{URL: url}).Tasks("one"), jetStream(t, url)
	ctx, stop := context.WithCancel(t.Context())
	var consuming sync.WaitGroup
	defer consuming.Wait()
	defer stop()
	offered := make(chan uint64, 2)
	consuming.Go(func() { table.Consume(ctx, "workers", func(d store.Delivery) { offered <- d.Record().Revision }) })
	awaitUnanswered := func(count int) {
		testenv.Eventually(t, func(ct *assert.CollectT) {
			consumer, err := js.Consumer(ctx, "LASTRITES_TASKS", "workers-one")
			require.NoError(ct, err)
			assert.Equal(ct, count, consumer.CachedInfo().NumAckPending)
		})
	}

	var revision uint64
	for i := range 2 {
		_, err := table.Put(ctx, "k", revision, i)
		require.NoError(t, err)
		revision = <-offered
		awaitUnanswered(1)
	}
	require.NoError(t, table.Delete(ctx, revision))
	awaitUnanswered(0)
}
