package store_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

func open(t *testing.T, options store.Options) *store.Store {
	t.Helper()
	records, err := store.Open(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(records.Close)
	return records
}

func read(t *testing.T, table store.Table, key string) (value string) {
	t.Helper()
	entry, err := table.Get(t.Context(), key)
	require.NoError(t, err)
	require.NoError(t, entry.Decode(&value))
	return value
}

func TestEveryWriteIsACompareAndSwap(t *testing.T) {
	t.Parallel()
	records, ctx := open(t, store.Options{DataDir: t.TempDir()}), t.Context()
	table := records.Tasks("one")
	first, err := table.Put(ctx, "k", 0, "first")
	require.NoError(t, err)
	_, err = table.Put(ctx, "k", 0, "rival")
	assert.ErrorIs(t, err, store.ErrConflict)
	second, err := table.Put(ctx, "k", first, "second")
	require.NoError(t, err)

	ended, cancel := context.WithCancel(ctx)
	cancel()
	_, err = table.Put(ended, "k", second, "too late")
	assert.ErrorIs(t, err, context.Canceled)

	require.NoError(t, table.Delete(ctx, first))
	assert.Equal(t, "second", read(t, table, "k"), "deleting a stale revision does nothing")
	_, err = records.Tasks("two").Get(ctx, "k")
	assert.ErrorIs(t, err, store.ErrNotFound, "another cluster's table")
	_, err = table.Get(ctx, "*")
	assert.ErrorIs(t, err, store.ErrNotFound, "a wildcard is no key")

	require.NoError(t, table.Delete(ctx, second))
	_, err = table.Put(ctx, "k", second, "back from the dead")
	assert.ErrorIs(t, err, store.ErrConflict)
}

func TestScanYieldsEveryRecordInOrder(t *testing.T) {
	t.Parallel()
	records := open(t, store.Options{DataDir: t.TempDir()})
	var want, got []string
	for i := range 250 {
		want = append(want, fmt.Sprint("k", i))
		_, err := records.Ledger("one").Put(t.Context(), want[i], 0, i)
		require.NoError(t, err)
	}
	for entry, err := range records.Ledger("one").Scan(t.Context(), ">", 0) {
		require.NoError(t, err)
		got = append(got, entry.Key)
	}
	assert.Equal(t, want, got)
	for range records.Ledger("two").Scan(t.Context(), ">", 0) {
		t.Error("another cluster's table is not empty")
	}
	assert.Error(t, records.Ledger("one").Delete(t.Context(), 1), "nothing in the ledger can be deleted")
}

func TestScanGoesOnAfterALostAnswer(t *testing.T) {
	t.Parallel()
	// Some of the last batch is lost, or all of it.
	for _, lost := range []int{10, 50} {
		records, ctx := open(t, store.Options{DataDir: t.TempDir()}), t.Context()
		js, err := jetstream.New(records.Conn())
		require.NoError(t, err)
		stream, err := js.Stream(ctx, "LASTRITES_LEDGER")
		require.NoError(t, err)
		var want, got []string
		for i := range 150 {
			want = append(want, fmt.Sprint("k", i))
			_, err := records.Ledger("one").Put(ctx, want[i], 0, i)
			require.NoError(t, err)
		}
		for entry, err := range records.Ledger("one").Scan(ctx, ">", 0) {
			require.NoError(t, err)
			got = append(got, entry.Key)
			if len(got) > 1 {
				continue
			}
			// Records that go to another inbox are as good as lost.
			consumer, err := stream.Consumer(ctx, <-stream.ConsumerNames(ctx).Name())
			require.NoError(t, err)
			for range lost {
				_, err := consumer.Next()
				require.NoError(t, err)
			}
		}
		assert.Equal(t, want, got, "%d lost", lost)
	}
}

func TestACommandSharesTheDirectoryWhateverItsPath(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), strings.Repeat("too long for a socket ", 6))
	service, err := store.Open(t.Context(), store.Options{DataDir: dir, Service: true})
	require.NoError(t, err)
	guest := open(t, store.Options{DataDir: dir})
	_, err = guest.Tasks("c").Put(t.Context(), "k", 0, "through the socket")
	require.NoError(t, err)
	service.Close()

	assert.Equal(t, "through the socket", read(t, open(t, store.Options{DataDir: dir}).Tasks("c"), "k"))
}

func TestAStoreFromANewerVersionIsRefused(t *testing.T) {
	t.Parallel()
	options := store.Options{URL: natstest.Start(t, "").URL, Service: true}
	js, err := jetstream.New(open(t, options).Conn())
	require.NoError(t, err)
	stream, err := js.Stream(t.Context(), "LASTRITES_LEDGER")
	require.NoError(t, err)
	config := stream.CachedInfo().Config
	config.Metadata["lastrites.dev/format"] = "2"
	_, err = js.UpdateStream(t.Context(), config)
	require.NoError(t, err)

	_, err = store.Open(t.Context(), options)
	assert.ErrorIs(t, err, store.ErrNewerFormat)
}
