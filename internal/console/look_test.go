package console

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestASlowLookHoldsNoPageUpAndIsMadeOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all looks[string, int]
		var reads atomic.Int32
		get := func() seen[int] {
			return all.get(t.Context(), "key", pace{every: time.Second, patience: time.Second}, func(_ context.Context, last int) (int, error) {
				reads.Add(1)
				time.Sleep(time.Minute)
				return last + 1, nil
			})
		}
		began := time.Now()
		assert.True(t, get().loading())
		assert.True(t, get().loading())
		assert.Equal(t, time.Second, time.Since(began), "only the first page waits")

		time.Sleep(lookRest * time.Minute)
		assert.Equal(t, 1, get().value)
		synctest.Wait()
		assert.EqualValues(t, 1, reads.Load(), "it rests in proportion to its cost")

		time.Sleep(time.Minute)
		get()
		time.Sleep(time.Minute / 2)
		assert.True(t, get().Late)
		time.Sleep(time.Minute)
		assert.Equal(t, 2, get().value)
		assert.False(t, get().Late)
	})
}

func TestAChangeIsSeenAtOnceAndAFailureKeepsTheLastValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all looks[string, string]
		after := func(value string, err error) seen[string] {
			time.Sleep(time.Second)
			p := pace{every: time.Hour, changed: time.Now(), patience: time.Minute}
			return all.get(t.Context(), "key", p, func(context.Context, string) (string, error) { return value, err })
		}
		assert.Equal(t, "before", after("before", nil).value)
		assert.Equal(t, "after", after("after", nil).value)
		stale := after("", errors.New("down"))
		assert.Equal(t, "after", stale.value)
		assert.EqualError(t, stale.Err, "down")
		assert.NoError(t, after("back", nil).Err)
	})
}
