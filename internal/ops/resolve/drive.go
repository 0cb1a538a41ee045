package resolve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/deadletter"
	"github.com/lastrites/lastrites/internal/dispatch"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

const (
	// recheck is the longest that a driver goes without reading its task.
	recheck    = 500 * time.Millisecond
	maxMessage = 500
)

// driver takes one step's task through the pipeline.
type driver struct {
	*run
	pool *dispatch.Workers
	step *Step
	// deleted is the object's deletionTimestamp.
	deleted time.Time
	// unwanted has it stop between two attempts.
	unwanted, stopped, done atomic.Bool
	// waiting means that only something else's going can move it on.
	waiting atomic.Bool
	told    string
}

func ready(item *Item, step *Step) bool {
	return item.Object.Terminating() && !item.obstructed && (!item.waits || step.deletesDependents)
}

// startSteps starts what is ready, stops what has become pointless, and reports
// whether any step is at work.
func (r *run) startSteps(ctx context.Context, plan *Plan) (working bool) {
	maps.DeleteFunc(r.drivers, func(_ string, d *driver) bool { return d.stopped.Load() })
	wanted := map[string]bool{}
	for item, step := range plan.steps {
		id := step.target.ID()
		if wanted[id] = true; r.drivers[id] != nil || !ready(item, step) {
			continue
		}
		if _, seen := r.readySince[id]; !seen {
			r.readySince[id] = time.Now()
		}
		if working = true; step.Action == Strip && !item.unattended && time.Since(r.readySince[id]) < settleTime {
			continue
		}
		d := &driver{run: r, pool: r.pool, step: step, deleted: item.Object.DeletionTimestamp.Time}
		r.drivers[id] = d
		r.driving.Go(func() { d.drive(ctx) })
	}
	for id, d := range r.drivers {
		d.unwanted.Store(!wanted[id])
		// One that has ended since the plan was made has changed what the next will say.
		working = working || wanted[id] && (d.done.Load() || !d.waiting.Load())
	}
	return working
}

func (r *run) anyDriving() bool {
	for _, d := range r.drivers {
		if !d.done.Load() {
			return true
		}
	}
	return false
}

func (d *driver) drive(ctx context.Context) {
	defer func() {
		d.done.Store(true)
		select {
		case d.ended <- struct{}{}:
		default:
		}
	}()
	for taken := false; ctx.Err() == nil; {
		if d.unwanted.Load() {
			d.stopped.Store(true)
			return
		}
		select {
		case d.slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		delay, err := d.advance(ctx, &taken)
		<-d.slots
		if errors.Is(err, remove.ErrDone) || ctx.Err() != nil {
			return
		} else if err != nil {
			why := safetext.Clip(err.Error(), maxMessage)
			d.fail(d.step.target.ID(), why)
			d.person.Tell(fmt.Sprintf("gave up %s on %s: %s", d.step.Finalizer, d.step.target.Object(), why))
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(delay, recheck)):
		}
	}
}

// advance moves the task on until it has to wait. It fails with
// [remove.ErrDone] when the finalizer is gone, whoever removed it.
func (d *driver) advance(ctx context.Context, taken *bool) (delay time.Duration, err error) {
	e := d.pool.Engine
	for delay == 0 && (err == nil || errors.Is(err, store.ErrConflict)) {
		var t *task.Task
		if t, err = e.Tasks.Get(ctx, d.step.target.ID()); errors.Is(err, store.ErrNotFound) && !*taken {
			t, err = task.New(d.step.target, d.deleted), nil
		} else if errors.Is(err, store.ErrNotFound) {
			return 0, remove.ErrDone
		}
		switch {
		case err != nil:
		case !*taken:
			delay, err = d.take(ctx, t)
			*taken = delay == 0 && err == nil
		case t.State.Dead():
			delay, err = d.settle(ctx, t)
		default:
			if err = d.heed(t); err == nil {
				delay, err = d.pool.Step(ctx, t)
			}
		}
	}
	return delay, err
}

// take starts a task afresh, whatever a service or an earlier command made of
// it, as soon as no attempt is under way.
func (d *driver) take(ctx context.Context, t *task.Task) (time.Duration, error) {
	if leased := time.Until(t.Lease.Until); leased > 0 && (t.State == task.Running || t.State == task.Stripping) {
		return leased, nil
	}
	if t.Revision != 0 {
		t.Replay()
	}
	t.Kind = d.step.target.Kind
	return d.pool.Engine.Turn(t).Save(ctx)
}

// heed fails on a wait that will not end by itself, and reports any other delay.
func (d *driver) heed(t *task.Task) error {
	wait := t.Wait
	if !d.pool.Engine.Judged(t) {
		return nil
	}
	d.waiting.Store(wait != nil)
	if wait != nil && (wait.Urgent || wait.Reason != task.DependentsRemain && wait.Reason != task.Unreadable) {
		return wait
	}
	if (t.State == task.Pending || t.State == task.BackingOff) && t.Message != d.told {
		d.told = t.Message
		d.person.Tell(fmt.Sprintf("cleaning %s: %s", t.Object(), safetext.Clip(t.Message, maxMessage)))
	}
	return nil
}

// settle strips a dead letter if the plan says so, and else gives the step up.
func (d *driver) settle(ctx context.Context, t *task.Task) (time.Duration, error) {
	e := d.pool.Engine
	if !d.stripsAfter(d.step.rule, t.Dead.Reason) {
		return 0, fmt.Errorf("%s: %s (dead letter %s)", t.Dead.Reason, t.Dead.Message, t.ID())
	}
	err := deadletter.Strip(ctx, e, t)
	wait, refused := errors.AsType[*task.Wait](err)
	switch {
	case err == nil:
		return 0, remove.ErrDone
	case errors.Is(err, remove.ErrChanged):
		return recheck, nil
	case refused && wait.Reason != task.DependentsRemain, apierrors.IsForbidden(err),
		errors.Is(err, remove.ErrRejected), errors.Is(err, remove.ErrUnclear), errors.Is(err, remove.ErrDone), ctx.Err() != nil:
		return 0, err
	case !refused:
		// A check could not be made, which may pass.
		if err.Error() != d.told {
			d.told = err.Error()
			d.person.Tell(fmt.Sprintf("cannot strip %s yet: %s", t.Object(), safetext.Clip(d.told, maxMessage)))
		}
	case t.Dead.Reason == policy.DeadlineExceeded:
		// The handler was only waiting for the dependents, which is no failure of its own.
		t.Replay()
		return e.Turn(t).Save(ctx)
	}
	d.waiting.Store(true)
	return recheck, nil
}
