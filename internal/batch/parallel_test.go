package batch_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/batch"
)

func TestMapKeepsTheOrderAndTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ended := batch.Map(2, []time.Duration{5, 1, 2}, func(takes time.Duration) time.Duration {
			time.Sleep(takes)
			return time.Since(start)
		})
		assert.Equal(t, []time.Duration{5, 1, 3}, ended, "the third begins when the second ends")
	})
}
