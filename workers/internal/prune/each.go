package prune

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// atOnce bounds the requests in flight.
const atOnce = 16

// Each asks about all items, a few at a time, and gives the answers in their order.
func Each[T, R any](ctx context.Context, items []T, ask func(context.Context, T) (R, error)) ([]R, error) {
	answers := make([]R, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, item := range items {
		group.Go(func() (err error) {
			answers[i], err = ask(ctx, item)
			return err
		})
	}
	return answers, group.Wait()
}
