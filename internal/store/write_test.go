package store_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

// putTogether has some rivals create each of 100 keys at once, and checks that one wins and is told its revision.
func putTogether(t *testing.T, table store.Table, prefix string, rivals int) {
	t.Helper()
	var writers sync.WaitGroup
	var winners sync.Map
	for i := range 100 * rivals {
		writers.Go(func() {
			key := fmt.Sprint(prefix, i/rivals)
			revision, err := table.Put(t.Context(), key, 0, i)
			if err != nil {
				assert.ErrorIs(t, err, store.ErrConflict)
				return
			}
			data, _ := store.Encode(i)
			_, taken := winners.LoadOrStore(key, store.Entry{Key: key, Revision: revision, Data: data})
			assert.False(t, taken, "%s has two winners", key)
		})
	}
	writers.Wait()
	for i := range 100 {
		entry, err := table.Get(t.Context(), fmt.Sprint(prefix, i))
		require.NoError(t, err)
		winner, _ := winners.Load(entry.Key)
		require.Equal(t, winner, entry)
	}
}

func ledgerStream(t *testing.T, records *store.Store) (jetstream.JetStream, jetstream.Stream) {
	t.Helper()
	js, err := jetstream.New(records.Conn())
	require.NoError(t, err)
	stream, err := js.Stream(t.Context(), "LASTRITES_LEDGER")
	require.NoError(t, err)
	return js, stream
}

// forbidBatches leaves the ledger's stream as the first release made it.
func forbidBatches(t *testing.T, records *store.Store) {
	t.Helper()
	js, stream := ledgerStream(t, records)
	config := stream.CachedInfo().Config
	config.AllowAtomicPublish = false
	_, err := js.UpdateStream(t.Context(), config)
	require.NoError(t, err)
}

func stagingLink(dir string) string {
	return filepath.Join(dir, "jetstream", "$G", "streams", "LASTRITES_LEDGER", "batches")
}

func TestWritesThatComeTogetherEachGetTheirOwnAnswer(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(t *testing.T, dir string) *store.Store{
		"embedded": func(t *testing.T, dir string) *store.Store { return open(t, store.Options{DataDir: dir}) },
		"external": func(t *testing.T, _ string) *store.Store {
			return open(t, store.Options{URL: natstest.Start(t, "").URL})
		},
		"the stream refuses batches": func(t *testing.T, dir string) *store.Store {
			records := open(t, store.Options{DataDir: dir})
			forbidBatches(t, records)
			return records
		},
		"a batch cannot be staged": func(t *testing.T, dir string) *store.Store {
			records := open(t, store.Options{DataDir: dir})
			require.NoError(t, os.RemoveAll(stagingLink(dir)))
			require.NoError(t, os.WriteFile(stagingLink(dir), nil, 0o600))
			return records
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			records := start(t, t.TempDir())
			putTogether(t, records.Ledger("c"), "alone", 1)
			putTogether(t, records.Ledger("c"), "contested", 2)
			assert.Equal(t, 200, count(t, records.Ledger("c")))
			assert.NoError(t, records.Check(t.Context()))
		})
	}
}

func TestAnOlderStoreTakesBatchesAndKeepsThemWithoutTheirStaging(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/shm"); err != nil {
		t.Skip("batches are staged in /dev/shm")
	}
	dir := t.TempDir()
	older := open(t, store.Options{DataDir: dir})
	forbidBatches(t, older)
	older.Close()

	records := open(t, store.Options{DataDir: dir, Service: true})
	putTogether(t, records.Ledger("c"), "k", 1)
	assert.True(t, hasBatch(t, dir))
	staging, err := os.Readlink(stagingLink(dir))
	require.NoError(t, err)
	// These are the files that a kill would leave.
	killed := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(killed, "jetstream"), os.DirFS(filepath.Join(dir, "jetstream"))))
	records.Close()
	assert.NoDirExists(t, staging)

	for _, access := range []store.Access{store.Reads, store.Creates} {
		reopened := open(t, store.Options{DataDir: killed, Access: access})
		assert.Equal(t, 100, count(t, reopened.Ledger("c")))
		assert.Equal(t, older.ID(), reopened.ID())
		loss, err := reopened.LedgerLoss(t.Context())
		require.NoError(t, err)
		assert.Nil(t, loss)
		reopened.Close()
	}
}

func TestAWriteThatReplacesARecordHasItsOwnSync(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	table := open(t, store.Options{DataDir: dir}).Tasks("c")
	fill(t, table, 0, 50)
	var writers sync.WaitGroup
	for i := range 50 {
		writers.Go(func() {
			_, err := table.Put(t.Context(), fmt.Sprint("k", i), uint64(i+1), "replaced")
			assert.NoError(t, err)
		})
	}
	writers.Wait()
	assert.False(t, hasBatch(t, dir))
}

func hasBatch(t *testing.T, dir string) bool {
	contents := slices.Collect(maps.Values(files(t, dir)))
	return strings.Contains(strings.Join(contents, ""), "Nats-Batch-Commit")
}
