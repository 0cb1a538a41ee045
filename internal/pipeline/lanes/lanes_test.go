package lanes_test

import (
	"context"
	"maps"
	"math/rand/v2"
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

// batches runs numbered steps, which arrive some time apart, in one lane. It says
// how many began at each moment, and how long it took until the last had begun.
func batches(t *testing.T, width, steps int, apart time.Duration, lasts func(step int) time.Duration) (sizes []int, took time.Duration) {
	t.Helper()
	var mu sync.Mutex
	began := map[time.Duration]int{}
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		scheduler := lanes.New(func(_ context.Context, _ lanes.Place, of *task.Task) (time.Duration, error) {
			mu.Lock()
			took = time.Since(start)
			began[took]++
			mu.Unlock()
			i, _ := strconv.Atoi(of.UID)
			time.Sleep(lasts(i))
			return 0, nil
		})
		for i := range steps {
			scheduler.Submit(t.Context(), lanes.Lane{Width: width}, numbered(i), func(time.Duration, error) {})
			time.Sleep(apart)
		}
		time.Sleep(time.Hour)
		scheduler.Stop(0)
	})
	for _, moment := range slices.Sorted(maps.Keys(began)) {
		sizes = append(sizes, began[moment])
	}
	return sizes, took
}

func TestStepsBeginInWholeBatchesWhereThatTakesLittleWaiting(t *testing.T) {
	sizes, _ := batches(t, 4, 20, 0, func(step int) time.Duration { return time.Duration(1+step%4) * 10 * time.Millisecond })
	assert.Equal(t, []int{4, 4, 4, 4, 4}, sizes)
}

func TestATrickleBeginsInBatches(t *testing.T) {
	sizes, _ := batches(t, 4, 10, 70*time.Millisecond, func(int) time.Duration { return 220 * time.Millisecond })
	assert.Equal(t, []int{1, 3, 3, 3}, sizes)
}

func TestABatchThatHasComeApartComesTogetherAgain(t *testing.T) {
	sizes, _ := batches(t, 4, 160, 0, func(step int) time.Duration {
		if step == 0 {
			return 620 * time.Millisecond
		}
		return 200 * time.Millisecond
	})
	assert.Contains(t, sizes, 1)
	assert.Equal(t, slices.Repeat([]int{4}, 20), sizes[len(sizes)-21:len(sizes)-1])
}

func TestUnevenAttemptsLoseLittleToWaiting(t *testing.T) {
	// A call of 30 ms has other costs, as large, that a batch shares.
	for mean, allowed := range map[time.Duration]float64{30 * time.Millisecond: 1.8, 200 * time.Millisecond: 1.2, 2 * time.Second: 1.1} {
		for _, width := range []int{4, 32} {
			random := rand.New(rand.NewPCG(1, 2))
			lasts := make([]time.Duration, 100*width)
			var work time.Duration
			for i := range lasts {
				lasts[i] = time.Duration(random.ExpFloat64() * float64(mean))
				work += lasts[i]
			}
			_, took := batches(t, width, len(lasts), 0, func(step int) time.Duration { return lasts[step] })
			assert.Less(t, took.Seconds()*float64(width)/work.Seconds(), allowed, "%d attempts of %s on average", width, mean)
		}
	}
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

func TestWhatAFullLaneGivesBackReturnsInTurnsOfBoundedSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scheduler := lanes.New(func(ctx context.Context, _ lanes.Place, _ *task.Task) (time.Duration, error) {
			<-ctx.Done()
			return 0, nil
		})
		turns := map[time.Duration]int{}
		for i := range 50_000 {
			scheduler.Submit(t.Context(), lanes.Lane{Width: 1}, numbered(i), func(again time.Duration, _ error) { turns[again]++ })
		}
		const turn = 10 * time.Second
		assert.Equal(t, map[time.Duration]int{turn: 14_999, 2 * turn: 10_000, 3 * turn: 10_000, 4 * turn: 5_000}, turns)
		scheduler.Stop(0)
	})
}
