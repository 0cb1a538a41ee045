package ledger_test

import (
	"crypto/rand"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/store/ledger"
)

func TestARescueKeepsMoreDependentsThanAMessageHoldsUntilItEnds(t *testing.T) {
	acts := ledger.New(openStore(t, t.TempDir()), "cluster")
	saved := &ledger.Saved{Finalizers: []string{"a/b"}, Volume: &ledger.Volume{Name: "disk", ReclaimPolicy: "Delete"}}
	for range 10_000 {
		saved.Dependents = append(saved.Dependents, ledger.Dependent{Name: rand.Text(), UID: types.UID(rand.Text())})
	}
	write(t, acts, ledger.Act{ID: "rescue", Action: ledger.Rescue, Saved: saved, Snapshot: keys(100 << 10)}, ledger.Open)

	prune(t, acts, time.Now().Add(time.Hour))
	act, err := acts.Get(t.Context(), "rescue")
	require.NoError(t, err)
	assert.Len(t, act.Saved.Dependents, 10_000)
	assert.Equal(t, saved, act.Saved)

	require.NoError(t, acts.Finish(t.Context(), act.ID, ledger.Result{Outcome: ledger.Done}))
	prune(t, acts, time.Now().Add(time.Hour))
	assert.Empty(t, ids(t, acts))
}

func TestASnapshotInPlainPartsStillOpens(t *testing.T) {
	records := openStore(t, t.TempDir())
	for key, record := range map[string]any{
		"old.part.0": []byte(`{"kind":`), "old.part.1": []byte(`"Widget"}`),
		"old.intent": json.RawMessage(`{"id": "old", "action": "Strip", "outcome": "Done", "parts": 2}`),
	} {
		_, err := records.Ledger("cluster").Put(t.Context(), key, 0, record)
		require.NoError(t, err)
	}
	act, err := ledger.New(records, "cluster").Get(t.Context(), "old")
	require.NoError(t, err)
	assert.JSONEq(t, `{"kind": "Widget"}`, string(act.Snapshot))
}
