package task_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

func TestAMoveThatTheTableForbidsIsNeverStored(t *testing.T) {
	records, err := store.Open(t.Context(), store.Options{DataDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(records.Close)

	waiting := task.New(task.Target{UID: "u", Finalizer: "f"}, time.Now())
	waiting.Discard()
	assert.Equal(t, task.Waiting, waiting.State)
	assert.ErrorContains(t, task.NewStore(records, "c").Put(t.Context(), waiting), "cannot go from Waiting to Discarded")
}
