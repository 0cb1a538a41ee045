package batch_test

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/batch"
)

func TestCallersShareTheNextRunAndNeverTheOneUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		proceed := make(chan struct{})
		batcher := batch.New(func(_ string, inputs []int) ([]int, error) {
			<-proceed
			return inputs, nil
		})
		var callers sync.WaitGroup
		call := func(input int, want ...int) {
			callers.Go(func() {
				got, err := batcher.Do(t.Context(), "key", input)
				assert.NoError(t, err)
				assert.Equal(t, want, got)
			})
			synctest.Wait()
		}
		call(1, 1)
		call(2, 2, 3)
		call(3, 2, 3)
		close(proceed)
		callers.Wait()
	})
}
