package pipeline

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/monitor/metrics"
	"github.com/lastrites/lastrites/internal/pipeline/lanes"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

const (
	// staleAfter is how long a record may queue before it is read again.
	staleAfter = 10 * time.Second
	shareEvery = time.Second
)

// Role is a durable consumer of the tasks, which the replicas that have it share.
type Role string

// The roles.
const (
	Workers     Role = "workers"
	DeadLetters Role = "deadletter"
	// Both spares a process that has no replica a second delivery of every record.
	Both Role = "both"
)

// Serving says how a process serves a role.
type Serving struct {
	// Grace is how long steps may go on after shutdown begins.
	Grace time.Duration
	// Replicated means that other processes may serve the role too.
	Replicated bool
}

// Serve feeds the pipeline from the store until ctx ends, and returns when every step has.
func (p *Pipeline) Serve(ctx context.Context, role Role, how Serving) {
	trouble := rate.Sometimes{Interval: time.Minute}
	scheduler := lanes.New(func(ctx context.Context, place lanes.Place, t *task.Task) (time.Duration, error) {
		again, err := p.stepIfCurrent(ctx, place, t)
		if err != nil && !errors.Is(err, store.ErrConflict) && !errors.As(err, &lanes.Moved{}) && ctx.Err() == nil {
			trouble.Do(func() { p.Log.Error("cannot move a task on; it will be tried again", t.Attr(), "error", err) })
		}
		return again, err
	})
	defer scheduler.Stop(how.Grace)
	if how.Replicated {
		go wait.Until(scheduler.Share, shareEvery, ctx.Done())
	}

	offer := func(t *task.Task, answer task.Answer) {
		if role != Both && t.State.Dead() != (role == DeadLetters) {
			answer(0, nil)
			return
		}
		lane, again := p.route(t)
		if lane == nil {
			answer(again, nil)
			return
		}
		scheduler.Submit(ctx, *lane, t, func(again time.Duration, err error) {
			// The store forgets a record that was rewritten or closed, and an answer would cost it a write.
			if again > 0 || err != nil {
				answer(again, err)
			}
		})
	}
	p.Tasks.Consume(ctx, string(role), offer, p.reject)
}

// stepIfCurrent spares the API server a task that has moved on while it queued.
func (p *Pipeline) stepIfCurrent(ctx context.Context, place lanes.Place, t *task.Task) (time.Duration, error) {
	if time.Since(place.Queued) < staleAfter {
		return p.step(ctx, place, t)
	}
	current, err := p.Tasks.Get(ctx, t.ID())
	switch {
	case errors.Is(err, store.ErrNotFound), task.Undecodable(err):
		return 0, store.ErrConflict
	case err != nil:
		return 0, err
	case current.Revision != t.Revision:
		return 0, store.ErrConflict
	}
	return p.step(ctx, place, t)
}

func (p *Pipeline) reject(err error) {
	if errors.Is(err, store.ErrNewerFormat) {
		metrics.RejectedMessages.WithLabelValues("newer").Inc()
		p.Log.Error("cannot read a task", "error", err)
		return
	}
	metrics.RejectedMessages.WithLabelValues("malformed").Inc()
	p.Log.Warn("set aside a malformed message", "error", err)
}
