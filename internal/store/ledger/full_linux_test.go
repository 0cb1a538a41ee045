package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

func TestAFullDiskCanBePruned(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=32m"); err != nil {
		t.Skip("a small disk takes the right to mount:", err)
	}
	t.Cleanup(func() { assert.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	start := func() (*store.Store, *ledger.Ledger) {
		records, err := store.Open(t.Context(), store.Options{DataDir: dir, Service: true})
		require.NoError(t, err)
		t.Cleanup(records.Close)
		return records, ledger.New(records, "c")
	}
	records, acts := start()
	require.NoError(t, records.Reserve())
	write(t, acts, ledger.Act{ID: "orphan", Action: ledger.Strip}, ledger.Done)
	snapshot := keys(30 << 10)
	for {
		if err := acts.Record(t.Context(), &ledger.Act{Action: ledger.Release, Snapshot: snapshot}); err != nil {
			break
		}
	}
	records.Close()

	// Restarts that prune nothing do not use the reserve up.
	for range 2 {
		records, _ = start()
		require.ErrorIs(t, records.Reserve(), store.ErrFull)
		records.Close()
	}
	records, acts = start()
	prune(t, acts, time.Now())
	require.NoError(t, records.Reserve())
	write(t, acts, ledger.Act{ID: "new", Action: ledger.Release, Snapshot: keys(500 << 10)}, ledger.Done)
	assert.Equal(t, []string{"orphan", "new"}, ids(t, acts))
}
