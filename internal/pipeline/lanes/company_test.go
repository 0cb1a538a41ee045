package lanes_test

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/pipeline/lanes"
	"github.com/lastrites/lastrites/internal/store/task"
)

func TestStepsThatBeganTogetherWaitBrieflyForEachOther(t *testing.T) {
	const ms = time.Millisecond
	// The last step takes its time, and then does this.
	meets := func(stage lanes.Stage) func(lanes.Place) { return func(place lanes.Place) { place.Meet(stage) } }
	for name, c := range map[string]struct {
		takes time.Duration
		then  func(lanes.Place)
		goOn  []time.Duration
	}{
		"until the last arrives":       {20 * ms, meets(lanes.Cleaned), []time.Duration{20 * ms, 20 * ms, 20 * ms}},
		"or has passed them":           {20 * ms, meets(lanes.Patched), []time.Duration{20 * ms, 20 * ms, 20 * ms}},
		"or has ended":                 {20 * ms, func(lanes.Place) {}, []time.Duration{20 * ms, 20 * ms, 20 * ms}},
		"but not for one that is slow": {time.Minute, meets(lanes.Cleaned), []time.Duration{50 * ms, 50 * ms, time.Minute}},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			wentOn := make([]time.Duration, 3)
			scheduler := lanes.New(func(_ context.Context, place lanes.Place, of *task.Task) (time.Duration, error) {
				i, _ := strconv.Atoi(of.UID)
				if i < 2 {
					time.Sleep(time.Duration(i) * ms)
					place.Meet(lanes.Cleaned)
				} else {
					time.Sleep(c.takes)
					c.then(place)
				}
				wentOn[i] = time.Since(began)
				return 0, nil
			})
			for i := range 3 {
				scheduler.Submit(t.Context(), lanes.Lane{Width: 3}, numbered(i), func(time.Duration, error) {})
			}
			scheduler.Stop(time.Hour)
			assert.Equal(t, c.goOn, wentOn, name)
		})
	}
}

func TestStepsThatBeganTogetherShareARequestOnceAllHaveAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var sent []time.Duration
		requests := batch.New(batch.Promptly, func(string, []int) (struct{}, error) {
			sent = append(sent, time.Since(began))
			return struct{}{}, nil
		})
		scheduler := lanes.New(func(ctx context.Context, _ lanes.Place, of *task.Task) (time.Duration, error) {
			i, _ := strconv.Atoi(of.UID)
			time.Sleep(time.Duration(i) * time.Millisecond)
			_, err := requests.Do(ctx, "page", i)
			return 0, err
		})
		for i := range 4 {
			scheduler.Submit(t.Context(), lanes.Lane{Width: 4}, numbered(i), func(time.Duration, error) {})
		}
		scheduler.Stop(time.Hour)
		time.Sleep(batch.Promptly.Busy)
		assert.Equal(t, []time.Duration{3 * time.Millisecond}, sent)
	})
}
