package lanes_test

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/pipeline/lanes"
	"github.com/lastrites/lastrites/internal/store/task"
)

func numbered(i int) *task.Task { return task.New(task.Target{UID: strconv.Itoa(i)}, time.Time{}) }

// batchSizes runs numbered steps in a lane of four, and says how many began at each moment.
func batchSizes(t *testing.T, steps int, lasts func(step int) time.Duration) []int {
	t.Helper()
	var mu sync.Mutex
	began := map[time.Time]int{}
	synctest.Test(t, func(t *testing.T) {
		scheduler := lanes.New(func(_ context.Context, _ lanes.Place, of *task.Task) (time.Duration, error) {
			mu.Lock()
			began[time.Now()]++
			mu.Unlock()
			i, _ := strconv.Atoi(of.UID)
			time.Sleep(lasts(i))
			return 0, nil
		})
		for i := range steps {
			scheduler.Submit(t.Context(), lanes.Lane{Width: 4}, numbered(i), func(time.Duration, error) {})
		}
		time.Sleep(time.Minute)
		scheduler.Stop(0)
	})
	return slices.Collect(maps.Values(began))
}

func TestStepsBeginInWholeBatchesWhereThatTakesLittleWaiting(t *testing.T) {
	sizes := batchSizes(t, 20, func(step int) time.Duration { return time.Duration(1+step%4) * time.Millisecond })
	assert.Equal(t, []int{4, 4, 4, 4, 4}, sizes)
}

func TestABatchThatHasComeApartDriftsTogetherAgain(t *testing.T) {
	sizes := batchSizes(t, 80, func(step int) time.Duration {
		if step == 0 {
			return 320 * time.Millisecond
		}
		return 200 * time.Millisecond
	})
	assert.Less(t, len(sizes), 25, "twenty whole batches, or forty parts")
}

func TestStepsThatHaveLeftTheirPlaceAreBoundedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		scheduler := lanes.New(func(ctx context.Context, place lanes.Place, _ *task.Task) (time.Duration, error) {
			running.Add(1)
			place.Leave()
			<-ctx.Done()
			return 0, nil
		})
		for i := range 20 {
			scheduler.Submit(t.Context(), lanes.Lane{Width: 2, Overlap: 3}, numbered(i), func(time.Duration, error) {})
		}
		time.Sleep(time.Minute)
		assert.EqualValues(t, 5, running.Load())
		scheduler.Stop(0)
	})
}

func TestALongQueueIsSharedAndARedeliveryIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scheduler := lanes.New(func(ctx context.Context, _ lanes.Place, _ *task.Task) (time.Duration, error) {
			<-ctx.Done()
			return 0, nil
		})
		var givenBack []int
		for i := range 16 {
			scheduler.Submit(t.Context(), lanes.Lane{Width: 1}, numbered(i%8), func(again time.Duration, _ error) {
				if again > 0 {
					givenBack = append(givenBack, i)
				}
			})
		}
		scheduler.Share()
		assert.Equal(t, []int{6, 7}, givenBack)
		for range 3 {
			scheduler.Share()
		}
		assert.Equal(t, []int{6, 7, 4, 5, 2, 3}, givenBack, "it keeps its next batch")
		scheduler.Stop(0)
	})
}
