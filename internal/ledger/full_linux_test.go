package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/lastrites/lastrites/internal/ledger"
	"github.com/lastrites/lastrites/internal/queue"
)

func TestAFullDiskCanBePruned(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=32m"); err != nil {
		t.Skip("a small disk takes the right to mount:", err)
	}
	t.Cleanup(func() { assert.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	start := func() (*queue.Store, *ledger.Ledger) {
		store, err := queue.Open(t.Context(), queue.Options{DataDir: dir, Service: true})
		require.NoError(t, err)
		t.Cleanup(store.Close)
		return store, ledger.New(store, "c")
	}
	store, acts := start()
	require.NoError(t, store.Reserve())
	write(t, acts, ledger.Act{ID: "orphan", Action: ledger.Strip}, ledger.Done)
	snapshot := keys(30 << 10)
	for {
		if err := acts.Record(t.Context(), &ledger.Act{Action: ledger.Release, Snapshot: snapshot}); err != nil {
			break
		}
	}
	store.Close()

	// Restarts that prune nothing do not use the reserve up.
	for range 2 {
		store, _ = start()
		require.ErrorIs(t, store.Reserve(), queue.ErrFull)
		store.Close()
	}
	store, acts = start()
	prune(t, acts, time.Now())
	require.NoError(t, store.Reserve())
	write(t, acts, ledger.Act{ID: "new", Action: ledger.Release, Snapshot: keys(500 << 10)}, ledger.Done)
	assert.Equal(t, []string{"orphan", "new"}, ids(t, acts))
}
