package task

import (
	"context"
	"errors"
	"time"

	"github.com/lastrites/lastrites/internal/store"
)

const (
	// newerRecheck gives an upgraded replica its chance at a newer record.
	newerRecheck = time.Minute
	storeRetry   = 2 * time.Second
)

// Answer takes the result of a step: when to look at the same record again, or zero for never.
type Answer func(again time.Duration, err error)

// Consume offers tasks until ctx ends; offer must not block. A malformed record
// is set aside and a newer one stays where it is, and reject hears of each once.
func (s *Store) Consume(ctx context.Context, name string, offer func(*Task, Answer), reject func(error)) {
	s.table.Consume(ctx, name, func(delivery store.Delivery) {
		t, err := decode(delivery.Record())
		switch {
		case err == nil:
			offer(t, answerTo(delivery))
		case errors.Is(err, store.ErrNewerFormat):
			if delivery.First() {
				reject(err)
			}
			delivery.Again(newerRecheck)
		default:
			first, failure := delivery.SetAside(ctx)
			if first {
				reject(err)
			}
			answerTo(delivery)(0, failure)
		}
	})
}

func answerTo(delivery store.Delivery) Answer {
	return func(again time.Duration, err error) {
		switch {
		case errors.Is(err, store.ErrConflict):
			// The write that won replaces this record. If that fails after all, this one comes again.
		case err != nil:
			delivery.Again(storeRetry)
		case again > 0:
			delivery.Again(again)
		default:
			delivery.Done()
		}
	}
}
