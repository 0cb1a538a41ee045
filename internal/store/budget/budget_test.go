package budget_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/budget"
	"github.com/lastrites/lastrites/internal/store/task"
)

func openStore(t *testing.T) *store.Store {
	records, err := store.Open(t.Context(), store.Options{DataDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(records.Close)
	return records
}

func TestReplicasShareOneBudget(t *testing.T) {
	records, limit := openStore(t), budget.Limit{Policy: "p", Of: "strips", Count: 25, Per: time.Hour}
	var granted atomic.Int32
	var charges sync.WaitGroup
	for replica := range 5 {
		budgets := budget.New(records, "c", time.Now)
		for i := range 40 {
			charges.Go(func() {
				if err := budgets.Charge(t.Context(), limit, fmt.Sprint(replica, "-", i)); err == nil {
					granted.Add(1)
				} else {
					assert.IsType(t, &task.Wait{}, err)
				}
			})
		}
	}
	charges.Wait()
	assert.EqualValues(t, 25, granted.Load())
}

func TestTheWindowSlides(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	now := start
	budgets := budget.New(openStore(t), "c", func() time.Time { return now })
	limit := budget.Limit{Policy: "p", Of: "strips", Count: 2, Per: time.Hour}
	chargeAt := func(minute time.Duration, id string) error {
		now = start.Add(minute * time.Minute)
		return budgets.Charge(t.Context(), limit, id)
	}
	require.NoError(t, chargeAt(0, "a"))
	require.NoError(t, chargeAt(40, "a"), "a task is charged once")
	require.NoError(t, chargeAt(50, "b"))

	var wait *task.Wait
	require.ErrorAs(t, chargeAt(59, "c"), &wait)
	assert.Equal(t, task.OverBudget, wait.Reason)
	require.NoError(t, chargeAt(60, "c"))
	assert.Error(t, chargeAt(61, "d"), "the turn of the hour does not refill the budget")

	limit.Of = "cleanups"
	assert.NoError(t, chargeAt(61, "d"), "cleanups have a budget of their own")
	limit.Count = 0
	assert.Error(t, chargeAt(600, "d"), "a budget of 0 allows none")
}
