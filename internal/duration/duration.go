// Package duration reads a length of time as people write it, days included.
package duration

import (
	"fmt"
	"time"

	"github.com/prometheus/common/model"
)

// Parse takes what [time.ParseDuration] does, and also whole numbers of y, w, d, h,
// m, s and ms in that order, such as 7d or 1d12h. A day is always 24 hours.
func Parse(text string) (time.Duration, error) {
	if parsed, err := time.ParseDuration(text); err == nil {
		return parsed, nil
	}
	parsed, err := model.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration such as 90s, 10m, 1h30m, 7d or 1d12h", text)
	}
	return time.Duration(parsed), nil
}
