package console

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// askTwice starts a job that counts the answers that it gets.
func askTwice(t *testing.T) (j *job, answered *int) {
	answered = new(int)
	j, err := new(jobs).start(t.Context(), &site{}, "", "", func(ctx context.Context, j *job) error {
		for range 2 {
			if _, err := j.ask(ctx, question{Typed: "name"}); err != nil {
				return err
			}
			*answered++
		}
		return nil
	})
	require.NoError(t, err)
	synctest.Wait()
	return j, answered
}

func TestAnAnswerIsForOneQuestionAndTakesItsName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, answered := askTwice(t)
		first := j.snapshot().Question.ID
		assert.ErrorContains(t, j.confirm(first, "", answer{}), "type name")
		require.NoError(t, j.confirm(first, "name", answer{}))
		synctest.Wait()
		assert.ErrorIs(t, j.confirm(first, "name", answer{}), errAnswered)
		synctest.Wait()
		assert.Equal(t, 1, *answered)

		require.NoError(t, j.confirm(j.snapshot().Question.ID, "name", answer{}))
		synctest.Wait()
		assert.Equal(t, finished, j.snapshot().Phase)
	})
}

func TestAPlanThatIsOldOrCancelledCannotBeConfirmed(t *testing.T) {
	for name, withdraw := range map[string]func(*job){
		"old":       func(*job) { time.Sleep(planLife) },
		"cancelled": func(j *job) { j.stop(errCancelled) },
	} {
		synctest.Test(t, func(t *testing.T) {
			j, answered := askTwice(t)
			withdraw(j)
			synctest.Wait()
			assert.ErrorIs(t, j.confirm(j.snapshot().Question.ID, "name", answer{}), errAnswered, name)
			assert.Equal(t, withdrawn, j.snapshot().Phase, name)
			assert.Zero(t, *answered, name)
		})
	}
}
