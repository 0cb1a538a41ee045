package task

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/lastrites/lastrites/internal/monitor/metrics"
	"github.com/lastrites/lastrites/internal/store"
)

const (
	// newerRecheck gives an upgraded replica its chance at a newer record.
	newerRecheck = time.Minute
	storeRetry   = 2 * time.Second
)

// Delivery is a task offered to this process.
type Delivery struct {
	Task *Task

	delivery store.Delivery
}

// Revision is the delivered record's, whatever has happened to Task since.
func (d Delivery) Revision() uint64 { return d.delivery.Record().Revision }

// Finish answers the delivery with the result of a step: when to look at this
// same record again, or zero for never.
func (d Delivery) Finish(again time.Duration, err error) {
	switch {
	case errors.Is(err, store.ErrConflict):
		// The write that won is on its way to a consumer.
		d.delivery.Done()
	case err != nil:
		d.delivery.Again(storeRetry)
	case again > 0:
		d.delivery.Again(again)
	default:
		d.delivery.Done()
	}
}

// Consume offers tasks to handle, which must not block, until ctx ends. A
// malformed record is set aside; a newer one stays where it is.
func (s *Store) Consume(ctx context.Context, name string, log *slog.Logger, handle func(Delivery)) {
	s.table.Consume(ctx, name, func(delivery store.Delivery) {
		t, err := decode(delivery.Record())
		switch {
		case err == nil:
			handle(Delivery{Task: t, delivery: delivery})
		case errors.Is(err, store.ErrNewerFormat):
			if delivery.First() {
				metrics.RejectedMessages.WithLabelValues("newer").Inc()
				log.Error("cannot read a task", "error", err)
			}
			delivery.Again(newerRecheck)
		default:
			first, failure := delivery.SetAside(ctx)
			if first {
				metrics.RejectedMessages.WithLabelValues("malformed").Inc()
				log.Warn("set aside a malformed message", "error", err)
			}
			Delivery{delivery: delivery}.Finish(0, failure)
		}
	})
}
