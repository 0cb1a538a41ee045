package ledger_test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

func openStore(t *testing.T, dir string) *store.Store {
	t.Helper()
	records, err := store.Open(t.Context(), store.Options{DataDir: dir})
	require.NoError(t, err)
	t.Cleanup(records.Close)
	return records
}

func write(t *testing.T, acts *ledger.Ledger, act ledger.Act, outcome ledger.Outcome) {
	t.Helper()
	require.NoError(t, acts.Begin(t.Context(), &act))
	if outcome != ledger.Open {
		require.NoError(t, acts.Finish(t.Context(), act.ID, ledger.Result{Outcome: outcome}))
	}
}

func prune(t *testing.T, acts *ledger.Ledger, before time.Time) {
	t.Helper()
	expired, err := acts.Expired(t.Context(), before)
	require.NoError(t, err)
	require.NoError(t, acts.Erase(t.Context(), expired))
}

func ids(t *testing.T, acts *ledger.Ledger) (all []string) {
	t.Helper()
	listed, err := acts.List(t.Context(), func(*ledger.Act) bool { return true })
	require.NoError(t, err)
	for _, act := range listed {
		all = append(all, act.ID)
	}
	return all
}

// keys is a snapshot that compresses as badly as JSON can.
func keys(size int) json.RawMessage {
	random := make([]byte, size*3/4)
	rand.Read(random)
	return fmt.Appendf(nil, `{"data":%q}`, base64.StdEncoding.EncodeToString(random))
}

func diskUsed(t *testing.T, dir string) (bytes int64) {
	t.Helper()
	require.NoError(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			bytes += info.Size()
		}
		return err
	}))
	return bytes
}

func TestPruningSparesWhatIsOpenNewOrAnotherClusters(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	records := openStore(t, dir)
	ours, theirs := ledger.New(records, "one"), ledger.New(records, "two")
	write(t, theirs, ledger.Act{ID: "theirs", Action: ledger.Release}, ledger.Done)
	write(t, ours, ledger.Act{ID: "orphan", Action: ledger.Strip, Snapshot: keys(40 << 10)}, ledger.Done)
	write(t, ours, ledger.Act{ID: "retry", Action: ledger.Reclaim, Orphan: "orphan"}, ledger.Failed)
	write(t, ours, ledger.Act{ID: "open", Action: ledger.Repair}, ledger.Open)
	write(t, ours, ledger.Act{ID: "released", Action: ledger.Release, Snapshot: keys(40 << 10)}, ledger.Done)
	write(t, ours, ledger.Act{ID: "failed", Action: ledger.Strip}, ledger.Failed)
	write(t, ours, ledger.Act{ID: "closed", Action: ledger.Strip}, ledger.Done)
	write(t, ours, ledger.Act{ID: "dismissal", Action: ledger.Dismiss, Orphan: "closed"}, ledger.Done)
	before := time.Now()
	write(t, ours, ledger.Act{ID: "new", Action: ledger.Release}, ledger.Done)

	prune(t, ours, before)
	records.Close()
	records = openStore(t, dir)
	ours, theirs = ledger.New(records, "one"), ledger.New(records, "two")
	assert.Equal(t, []string{"orphan", "retry", "open", "new"}, ids(t, ours), "and pruning is no loss")
	assert.Equal(t, []string{"theirs"}, ids(t, theirs))
	orphan, err := ours.Get(t.Context(), "orphan")
	require.NoError(t, err)
	assert.NotEmpty(t, orphan.Snapshot)
	_, err = ours.Get(t.Context(), "released")
	assert.ErrorIs(t, err, ledger.ErrNotFound)
}

func TestASnapshotCostsItsSizeUntilItIsPruned(t *testing.T) {
	t.Parallel()
	const size, acts = 500 << 10, 60
	dir := t.TempDir()
	records := openStore(t, dir)
	book, snapshot := ledger.New(records, "c"), keys(size)
	for i := range acts {
		write(t, book, ledger.Act{ID: fmt.Sprint(i), Action: ledger.Release, Snapshot: snapshot}, ledger.Done)
	}
	act, err := book.Get(t.Context(), "0")
	require.NoError(t, err)
	assert.Equal(t, snapshot, act.Snapshot)
	assert.Less(t, diskUsed(t, dir), int64(size*acts*105/100))

	prune(t, book, time.Now())
	records.Close()
	assert.Less(t, diskUsed(t, dir), int64(size*acts/3))
}

func TestAListingSaysThatRecordsAreLost(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(path string) error{
		"emptied": func(path string) error { return os.Truncate(path, 0) },
		"cut":     func(path string) error { return os.Truncate(path, 1<<20) },
		"removed": os.Remove,
		"cut between records": func(path string) error {
			block, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			// A record begins with its length, whose top bit is a flag.
			return os.Truncate(path, int64(binary.LittleEndian.Uint32(block)&^(1<<31)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			records, snapshot := openStore(t, dir), keys(500<<10)
			// More than one file's worth, of which the first is damaged.
			for range 20 {
				write(t, ledger.New(records, "c"), ledger.Act{Action: ledger.Strip, Snapshot: snapshot}, ledger.Done)
			}
			records.Close()
			require.NoError(t, damage(filepath.Join(dir, "jetstream", "$G", "streams", "LASTRITES_LEDGER", "msgs", "1.blk")))

			orphans, err := ledger.New(openStore(t, dir), "c").Orphans(t.Context())
			assert.NotEmpty(t, orphans)
			assert.ErrorAs(t, err, new(*store.Loss))
			assert.ErrorAs(t, err, new(*ledger.Unreadable))
		})
	}
}
