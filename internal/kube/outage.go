package kube

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Persist calls try until it succeeds or ctx ends, and returns its last error.
// A refusal ends it at once, unless it follows an outage: an API server that
// is starting refuses what it will soon allow. tell hears of the first outage.
func Persist(ctx context.Context, try func() error, tell func(error)) error {
	var last error
	outage := false
	pace := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0))
	_ = backoff.Retry(func() error {
		last = try()
		switch {
		case last == nil, outage, ctx.Err() != nil, apierrors.IsConflict(last), apierrors.IsTooManyRequests(last):
		case Answered(last):
			return backoff.Permanent(last)
		default:
			outage = true
			tell(last)
		}
		return last
	}, backoff.WithContext(pace, ctx))
	return last
}

// Ready fails while the API server is down or starting. One that keeps its
// health from this client counts as ready.
func (c *Client) Ready(ctx context.Context) error {
	_, err := Do(ctx, c.REST.Get().AbsPath("/readyz"))
	if err != nil && !Answered(err) {
		return fmt.Errorf("the API server is not ready: %w", err)
	}
	return nil
}
