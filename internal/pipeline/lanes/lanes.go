// Package lanes runs deliveries with a bound on each lane, so that a lane that
// is stuck on a dead backend holds up no other.
package lanes

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

const (
	// maxQueued bounds a lane's memory; the rest stays in JetStream.
	maxQueued     = 10_000
	overflowDelay = 10 * time.Second
	// staleAfter is how long a delivery may queue before it is read again.
	staleAfter = 10 * time.Second
)

// Lane is a queue with its own bound.
type Lane struct {
	Name  string
	Width int
}

// Moved is a step's way to say that its task belongs in another lane.
type Moved struct{ To Lane }

func (m Moved) Error() string { return "the task belongs in lane " + m.To.Name }

// Step moves a task on, and returns when to look at the same record again.
type Step func(context.Context, Lane, *task.Task) (time.Duration, error)

// Consumer describes one durable consumer of tasks.
type Consumer struct {
	Name  string
	Tasks *task.Store
	// Route picks a lane without blocking. If it picks none, the record comes
	// again after the delay, or never if that is zero.
	Route func(*task.Task) (*Lane, time.Duration)
	Step  Step
	// Grace is how long steps may go on after shutdown begins.
	Grace time.Duration
	Log   *slog.Logger
}

type queued struct {
	task.Delivery
	since time.Time
}

type lane struct {
	queue   []queued
	running int
}

type pool struct {
	Consumer
	trouble rate.Sometimes
	steps   sync.WaitGroup

	mu    sync.Mutex
	lanes map[Lane]*lane
	// held is the revisions in any lane, whose redeliveries are dropped.
	held     map[uint64]bool
	stopping bool
}

// Run consumes until ctx ends, and returns when every step has.
func (c Consumer) Run(ctx context.Context) {
	work, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	p := &pool{Consumer: c, trouble: rate.Sometimes{Interval: time.Minute}, lanes: map[Lane]*lane{}, held: map[uint64]bool{}}

	c.Tasks.Consume(ctx, c.Name, c.Log, func(delivery task.Delivery) {
		if to, again := c.Route(delivery.Task); to != nil {
			p.submit(work, *to, delivery)
		} else {
			delivery.Finish(again, nil)
		}
	})

	p.mu.Lock()
	p.stopping = true
	p.mu.Unlock()
	defer time.AfterFunc(c.Grace, interrupt).Stop()
	p.steps.Wait()
}

func (p *pool) submit(ctx context.Context, to Lane, delivery task.Delivery) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held[delivery.Revision()] {
		return
	}
	l := p.lanes[to]
	if l == nil {
		l = &lane{}
		p.lanes[to] = l
	}
	if len(l.queue) >= maxQueued {
		delivery.Finish(overflowDelay+rand.N(overflowDelay), nil)
		return
	}
	p.held[delivery.Revision()] = true
	l.queue = append(l.queue, queued{delivery, time.Now()})
	if l.running < to.Width {
		l.running++
		p.steps.Go(func() {
			for next, ok := p.take(to); ok; next, ok = p.take(to) {
				p.run(ctx, to, next)
			}
		})
	}
}

// take returns a lane's next delivery, or gives up the caller's place in it.
func (p *pool) take(from Lane) (queued, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.lanes[from]
	if p.stopping {
		for _, waiting := range l.queue {
			waiting.Finish(time.Nanosecond, nil)
		}
		l.queue = nil
	}
	if len(l.queue) == 0 {
		if l.running--; l.running == 0 {
			delete(p.lanes, from)
		}
		return queued{}, false
	}
	next := l.queue[0]
	l.queue[0], l.queue = queued{}, l.queue[1:]
	return next, true
}

func (p *pool) run(ctx context.Context, in Lane, next queued) {
	var again time.Duration
	err := p.stillCurrent(ctx, next)
	if err == nil {
		again, err = p.Step(ctx, in, next.Task)
	}

	p.mu.Lock()
	delete(p.held, next.Revision())
	p.mu.Unlock()
	if moved, ok := errors.AsType[Moved](err); ok {
		p.submit(ctx, moved.To, next.Delivery)
		return
	}
	if err != nil && !errors.Is(err, store.ErrConflict) && ctx.Err() == nil {
		p.trouble.Do(func() { p.Log.Error("cannot move a task on; it will be tried again", next.Task.Attr(), "error", err) })
	}
	next.Finish(again, err)
}

// stillCurrent spares the API server a task that another replica has taken.
func (p *pool) stillCurrent(ctx context.Context, next queued) error {
	if time.Since(next.since) < staleAfter {
		return nil
	}
	current, err := p.Tasks.Get(ctx, next.Task.ID())
	if errors.Is(err, store.ErrNotFound) || task.Undecodable(err) || err == nil && current.Revision != next.Revision() {
		return store.ErrConflict
	}
	return err
}
