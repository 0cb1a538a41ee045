package duration_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/duration"
)

func TestParse(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"0": 0, "0d": 0, "90s": 90 * time.Second, "1.5h": 90 * time.Minute, "-1m": -time.Minute,
		"7d": 7 * day, "1d12h": 36 * time.Hour, "2w": 14 * day,
	} {
		got, err := duration.Parse(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "7", "d", "7D", "7 d", "7days", "1.5d", "-1d", "12h1d", "1d12", "999999d"} {
		_, err := duration.Parse(text)
		assert.ErrorContains(t, err, "is not a duration", text)
	}
}
