package ledger_test

import (
	"crypto/rand"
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
