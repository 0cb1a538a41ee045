package resolve

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/task"
)

const maxMessage = 500

// started is a step that has been handed to the pipeline.
type started struct {
	// stop has it end between two attempts.
	stop context.CancelFunc
	// ended is set when it has, and stopped if that was by stop.
	ended, stopped atomic.Bool
	// waiting means that only something else's going can move it on.
	waiting atomic.Bool
}

func ready(item *Item, step *Step) bool {
	return item.Object.Terminating() && !item.obstructed && (!item.waits || step.deletesDependents)
}

// startSteps starts what is ready, stops what has become pointless, and reports
// whether any step is at work.
func (r *run) startSteps(ctx context.Context, plan *Plan) (working bool) {
	maps.DeleteFunc(r.started, func(_ string, s *started) bool { return s.stopped.Load() })
	wanted := map[string]bool{}
	for item, step := range plan.steps {
		id := step.target.ID()
		wanted[id] = true
		if r.started[id] != nil || !ready(item, step) {
			continue
		}
		working = true
		if _, seen := r.readySince[id]; !seen {
			r.readySince[id] = time.Now()
		}
		controllersTurn := step.Action == Strip && !item.unattended && time.Since(r.readySince[id]) < settleTime
		if !controllersTurn {
			r.start(ctx, task.New(step.target, item.Object.DeletionTimestamp.Time))
		}
	}
	for id, s := range r.started {
		if !wanted[id] {
			s.stop()
			continue
		}
		// One that has ended since the plan was made has changed what the next will say.
		working = working || s.ended.Load() || !s.waiting.Load()
	}
	return working
}

func (r *run) start(ctx context.Context, t *task.Task) {
	ctx, stop := context.WithCancel(ctx)
	s := &started{stop: stop}
	r.started[t.ID()] = s
	r.underWay.Add(1)
	r.steps.Go(func() {
		err := r.driver.Finish(ctx, t, r.progressOf(s))
		if err != nil && ctx.Err() != nil {
			s.stopped.Store(true)
		} else if err != nil {
			why := safetext.Clip(err.Error(), maxMessage)
			r.fail(t.ID(), why)
			r.user.Progress(fmt.Sprintf("gave up %s on %s: %s", t.Finalizer, t.Object(), why))
		}
		s.ended.Store(true)
		if r.underWay.Add(-1) > 0 {
			return
		}
		select {
		case r.idle <- struct{}{}:
		default:
		}
	})
}

// progressOf reports each new reason for a step's delay.
func (r *run) progressOf(s *started) func(*task.Task) {
	last := ""
	return func(t *task.Task) {
		s.waiting.Store(t.Wait != nil)
		var news string
		switch {
		case t.State == task.Pending, t.State == task.BackingOff:
			news = fmt.Sprintf("cleaning %s: %s", t.Object(), safetext.Clip(t.Message, maxMessage))
		case t.State.Dead() && t.Wait != nil && t.Wait.Reason == task.Unreadable:
			news = fmt.Sprintf("cannot strip %s yet: %s", t.Object(), safetext.Clip(t.Wait.Message, maxMessage))
		}
		if news != "" && news != last {
			last = news
			r.user.Progress(news)
		}
	}
}

// endSteps gives the steps that are under way some grace. An object can be seen
// to have gone before its step has recorded why.
func (r *run) endSteps(grace time.Duration) {
	for _, s := range r.started {
		s.stop()
	}
	r.driver.Stop(grace)
	r.steps.Wait()
}

// pause ends early when the last step does.
func (r *run) pause(ctx context.Context, length time.Duration) {
	select {
	case <-r.idle:
	case <-time.After(length):
	case <-ctx.Done():
	}
}
