package repair

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/store"
)

const (
	leaseTime = 10 * time.Second
	heartbeat = 2 * time.Second
)

// lease shows that a repair's command is alive. Losing it is safe: the repair
// is undone early, and the deletion stays stuck.
type lease struct{ end func() }

type leaseRecord struct {
	Until time.Time `json:"until"`
}

func takeLease(ctx context.Context, leases store.Table, id string) (*lease, error) {
	var revision uint64
	renew := func(until time.Time) error {
		next, err := leases.Put(ctx, id, revision, leaseRecord{until})
		revision = max(revision, next)
		return err
	}
	if err := renew(time.Now().Add(leaseTime)); err != nil {
		return nil, err
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				_ = renew(time.Time{})
				return
			case <-time.After(heartbeat):
				_ = renew(time.Now().Add(leaseTime))
			}
		}
	}()
	return &lease{end: func() {
		close(stop)
		<-stopped
	}}, nil
}

func leasedUntil(ctx context.Context, leases store.Table, id string) (time.Time, error) {
	var record leaseRecord
	entry, err := leases.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return record.Until, nil
	} else if err == nil {
		err = entry.Decode(&record)
	}
	return record.Until, err
}

// awaitVerdict returns once a lease has lapsed or been renewed.
func awaitVerdict(ctx context.Context, leases store.Table, id string) error {
	first, err := leasedUntil(ctx, leases, id)
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, heartbeat/8, true, func(ctx context.Context) (bool, error) {
		until, err := leasedUntil(ctx, leases, id)
		return !until.Equal(first) || time.Now().After(until), err
	})
}
