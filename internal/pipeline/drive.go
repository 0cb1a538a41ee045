package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/lastrites/lastrites/internal/pipeline/lanes"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

// claimRecheck is how often a command looks whether another process has ended its attempt.
const claimRecheck = 500 * time.Millisecond

// Driver feeds an attended pipeline the tasks of a command, past any service's consumers.
type Driver struct {
	pipeline  *Pipeline
	scheduler *lanes.Scheduler
}

// NewDriver returns a Driver, which must be stopped.
func (p *Pipeline) NewDriver() *Driver { return &Driver{pipeline: p, scheduler: lanes.New(p.step)} }

// Stop returns when the steps under way have, and interrupts those that outlast the grace.
func (d *Driver) Stop(grace time.Duration) { d.scheduler.Stop(grace) }

// Finish starts a task afresh, whatever a service or an earlier command made of
// it, and reports it to progress as it queues and after each step. It returns nil
// once the finalizer is gone, whoever removed it. When ctx ends, no further step begins.
func (d *Driver) Finish(ctx context.Context, fresh *task.Task, progress func(*task.Task)) error {
	for ours := false; ; {
		t, err := d.load(ctx, fresh, ours)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		progress(t)
		loaded := t.Revision
		delay, err := d.advance(ctx, t, progress)
		if t.Closed() || (err != nil && !errors.Is(err, store.ErrConflict)) {
			return err
		}
		ours = ours || t.Revision != loaded
		if t.State.Working() {
			delay = min(delay, claimRecheck)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(delay):
		}
	}
}

// load reads a task. Until the command has written it, that is with fresh attempts.
func (d *Driver) load(ctx context.Context, fresh *task.Task, ours bool) (*task.Task, error) {
	t, err := d.pipeline.Tasks.Get(ctx, fresh.ID())
	switch {
	case ours:
		return t, err
	case errors.Is(err, store.ErrNotFound):
		return fresh.Clone(), nil
	case err == nil && !t.Claimed(time.Now()):
		t.Replay()
		t.Kind = fresh.Kind
	}
	return t, err
}

// advance makes steps until the task has to wait, and returns for how long.
func (d *Driver) advance(ctx context.Context, t *task.Task, progress func(*task.Task)) (time.Duration, error) {
	for {
		lane, delay := d.pipeline.route(t)
		if delay > 0 {
			return delay, nil
		}
		if lane == nil {
			return 0, errors.New("it has been set aside in the meantime")
		}
		delay, err := d.scheduler.Do(ctx, *lane, t)
		if delay > 0 || err != nil || t.Closed() {
			return delay, err
		}
		if t.Wait != nil && !t.Wait.MayEndByItself() {
			return 0, t.Wait
		}
		progress(t)
	}
}
