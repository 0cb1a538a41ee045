package engine_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/engine"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

func TestAClaimThatLapsedInAnOutageIsNoCrash(t *testing.T) {
	records, err := store.Open(t.Context(), store.Options{DataDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(records.Close)
	successor := engine.New(records, "c", remove.Config{}, slog.New(slog.DiscardHandler))
	renewedAt := func(moment time.Time) *engine.Turn {
		return successor.Turn(&task.Task{State: task.Running, Lease: task.Lease{Holder: "another", Until: moment.Add(task.LeaseTime)}})
	}

	before := time.Now().Add(-time.Minute)
	assert.True(t, renewedAt(before).Crashed())
	successor.NoteOutage()
	assert.False(t, renewedAt(before).Crashed())
	assert.True(t, renewedAt(time.Now().Add(time.Second)).Crashed())
}
