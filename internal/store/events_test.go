package store_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

func publish(ctx context.Context, records *store.Store, task string, types ...events.Type) error {
	object := events.ObjectReference{APIVersion: "example.com/v1", Kind: "Widget", Namespace: "default", Name: task, UID: task + task}
	data := events.Data{Cluster: "c", Object: object, Task: task, Finalizer: "example.com/cleanup", Rule: "policy/rule", Handler: "http"}
	var published []store.Event
	for _, kind := range types {
		published = append(published, store.Event{Type: kind, ID: task + "." + kind.Name(), Data: data})
	}
	return records.Publish(ctx, "c", published...)
}

func readEvents(t *testing.T, records *store.Store) (stored []event.Event) {
	t.Helper()
	require.NoError(t, records.ReadEvents(t.Context(), store.Feed{Cluster: "c"}, func(item store.FeedItem) error {
		var e event.Event
		require.NoError(t, json.Unmarshal(item.Data, &e))
		require.NoError(t, e.Validate())
		stored = append(stored, e)
		return nil
	}))
	return stored
}

func TestFollowingEndsWithItsContextWhileTheStreamIsGone(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t, "").URL
	records, js := open(t, store.Options{URL: url}), jetStream(t, url)
	require.NoError(t, publish(t.Context(), records, "a", events.DeletionStuck))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()

	err := records.ReadEvents(ctx, store.Feed{Cluster: "c", Follow: true}, func(store.FeedItem) error {
		_, err := records.Conn().Subscribe("$JS.API.CONSUMER.CREATE.>", func(*nats.Msg) { stop() })
		require.NoError(t, err)
		return js.DeleteStream(ctx, "LASTRITES_EVENTS")
	})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestAStoredEventIsTheOneThatTheSDKMakes(t *testing.T) {
	t.Parallel()
	records := open(t, store.Options{DataDir: t.TempDir()})
	for i, uid := range []string{"u", ""} {
		data := events.Data{Cluster: "c", Object: events.ObjectReference{Name: `"<é>`, UID: uid}, DeletionTimestamp: time.Now(), Attempt: 2}
		want, err := events.New(events.CleanupFailed, "id"+uid, data)
		require.NoError(t, err)
		require.NoError(t, records.Publish(t.Context(), "c", store.Event{Type: events.CleanupFailed, ID: "id" + uid, Data: data}))

		got := readEvents(t, records)[i]
		assert.WithinRange(t, got.Time(), want.Time(), time.Now())
		want.SetTime(got.Time())
		assert.Equal(t, want.String(), got.String())
	}
}

func TestARepeatedEventIsDroppedAndItsNeighboursAreNot(t *testing.T) {
	t.Parallel()
	records := open(t, store.Options{DataDir: t.TempDir()})
	var published []store.Event
	var want, got []string
	for i := range 600 {
		want = append(want, fmt.Sprint(i))
		published = append(published, store.Event{Type: events.DeletionStuck, ID: want[i], Data: events.Data{Cluster: "c"}})
	}
	require.NoError(t, records.Publish(t.Context(), "c", published[:300]...))
	require.NoError(t, records.Publish(t.Context(), "c", published[299:]...))
	for _, e := range readEvents(t, records) {
		got = append(got, e.ID())
	}
	assert.Equal(t, want, got)
}
