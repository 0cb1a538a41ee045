package remove_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

// A worker that was paused just before its intent wakes after its task has been
// taken over. Its entry would be credited with the successor's removal.
func TestAnActThatWasSettledAsNeverBegunCannotBeginLater(t *testing.T) {
	ctx := t.Context()
	records, err := store.Open(ctx, store.Options{DataDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(records.Close)
	book, id := ledger.New(records, "c"), ledger.NewID()
	successor := remove.New(remove.Config{Ledger: book})

	// Twice, because a successor can be interrupted too.
	for range 2 {
		act, err := successor.SettleTask(ctx, &task.Task{Act: id})
		require.NoError(t, err)
		assert.Nil(t, act)
	}
	assert.ErrorIs(t, book.Begin(ctx, &ledger.Act{ID: id, Action: ledger.Strip}), store.ErrConflict)

	acts, err := book.List(ctx, func(*ledger.Act) bool { return true })
	require.NoError(t, err)
	assert.Empty(t, acts)
	_, err = book.Get(ctx, id)
	assert.ErrorIs(t, err, ledger.ErrNotFound)
}
