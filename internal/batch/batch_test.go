package batch_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/batch"
)

func TestCallersShareTheNextRunAndNeverTheOneUnderWay(t *testing.T) {
	for _, pace := range []batch.Pace{{}, batch.Promptly} {
		synctest.Test(t, func(t *testing.T) {
			proceed := make(chan struct{})
			batcher := batch.New(pace, func(_ string, inputs []int) ([]int, error) {
				<-proceed
				return inputs, nil
			})
			ctx := batch.InCompany(t.Context(), 3)
			var callers sync.WaitGroup
			call := func(input int, want ...int) {
				callers.Go(func() {
					got, err := batcher.Do(ctx, "key", input)
					assert.NoError(t, err)
					assert.Equal(t, want, got)
				})
				time.Sleep(pace.Busy)
				synctest.Wait()
			}
			call(1, 1)
			call(2, 2, 3)
			call(3, 2, 3)
			close(proceed)
			callers.Wait()
			time.Sleep(pace.Busy)
		})
	}
}

// run is when a batch began, and how many callers it had.
type run struct {
	at      time.Duration
	callers int
}

// runsOf has members of a company of three call at some times, in milliseconds.
func runsOf(t *testing.T, pace batch.Pace, arrivals ...time.Duration) (runs []run) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		batcher := batch.New(pace, func(_ string, inputs []int) (struct{}, error) {
			runs = append(runs, run{time.Since(began) / time.Millisecond, len(inputs)})
			return struct{}{}, nil
		})
		ctx := batch.InCompany(t.Context(), 3)
		var callers sync.WaitGroup
		for i, arrival := range arrivals {
			callers.Go(func() {
				time.Sleep(arrival * time.Millisecond)
				_, err := batcher.Do(ctx, "key", i)
				assert.NoError(t, err)
			})
		}
		callers.Wait()
		time.Sleep(pace.Busy)
		synctest.Wait()
	})
	return runs
}

func TestARunWaitsForACompanyAndNoLonger(t *testing.T) {
	pace := batch.Pace{First: 2 * time.Millisecond, Busy: 10 * time.Millisecond, Company: true}
	assert.Equal(t, []run{{0, 3}}, runsOf(t, pace, 0, 0, 0), "a whole company does not wait")
	assert.Equal(t, []run{{7, 3}}, runsOf(t, pace, 0, 4, 7), "a straggler is waited for")
	assert.Equal(t, []run{{10, 2}}, runsOf(t, pace, 0, 4), "one that never comes holds the others up only so long")
	assert.Equal(t, []run{{10, 2}, {15, 1}}, runsOf(t, pace, 0, 4, 12), "one that comes too late has the next run")

	pace.Company = false
	assert.Equal(t, []run{{2, 3}}, runsOf(t, pace, 0, 0, 0))
}
