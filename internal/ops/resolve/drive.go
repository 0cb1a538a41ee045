package resolve

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/pipeline"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/task"
)

const maxMessage = 500

// started is a step that has been handed to the pipeline.
type started struct {
	// stop has it end between two attempts.
	stop context.CancelFunc
	// ended is set when it has: stopped if that was by stop, and finished if its task is closed.
	ended, stopped, finished atomic.Bool
	// latest is its task as the pipeline last reported it.
	latest atomic.Pointer[task.Task]
}

// waiting reports whether only something else's going can move the step on.
func (s *started) waiting() bool {
	t := s.latest.Load()
	return t != nil && t.Wait != nil
}

func ready(item *Item, step *Step) bool {
	return item.Object.Terminating() && !item.obstructed && (!item.waits || step.deletesDependents)
}

// startSteps starts what is ready, stops what has become pointless, and reports
// whether any step is at work.
func (r *run) startSteps(ctx context.Context, plan *Plan) (working bool) {
	maps.DeleteFunc(r.started, func(_ string, s *started) bool { return s.stopped.Load() })
	wanted := map[string]bool{}
	var due []*task.Task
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
			r.causes.Store(item.Object.UID, item.causes)
			due = append(due, task.New(step.target, item.Object.DeletionTimestamp.Time))
		}
	}
	// In the API server's own order, a page of a list has a whole batch of them.
	slices.SortStableFunc(due, func(a, b *task.Task) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, t := range due {
		r.start(ctx, t)
	}
	for id, s := range r.started {
		if !wanted[id] {
			s.stop()
			continue
		}
		// One that has ended since the plan was made has changed what the next will say.
		working = working || s.ended.Load() || !s.waiting()
	}
	return working
}

// start returns as the task joins its lane, which keeps the tasks in order.
func (r *run) start(ctx context.Context, t *task.Task) {
	ctx, stop := context.WithCancel(ctx)
	s := &started{stop: stop}
	r.started[t.ID()] = s
	r.underWay.Add(1)

	queued := make(chan struct{})
	markQueued := sync.OnceFunc(func() { close(queued) })
	r.steps.Go(func() {
		defer r.end(s)
		defer markQueued()
		err := r.driver.Finish(ctx, t, func(t *task.Task) {
			r.note(s, t)
			markQueued()
		})
		switch {
		case err == nil:
			s.finished.Store(true)
		case ctx.Err() != nil:
			s.stopped.Store(true)
		default:
			why := safetext.Clip(err.Error(), maxMessage)
			r.fail(t.ID(), why)
			r.user.Progress(fmt.Sprintf("gave up %s on %s: %s", t.Finalizer, t.Object(), why))
		}
	})
	<-queued
}

// plannedCauses gives an orphan record its root cause, with no second diagnosis.
func (r *run) plannedCauses(_ context.Context, object *kube.Object) []task.Cause {
	stored, _ := r.causes.Load(object.UID)
	causes, _ := stored.([]*diagnose.Cause)
	return pipeline.Kept(causes)
}

func (r *run) end(s *started) {
	s.ended.Store(true)
	if r.underWay.Add(-1) > 0 {
		return
	}
	select {
	case r.idle <- struct{}{}:
	default:
	}
}

// note keeps a step's task, and reports each new reason for its delay.
func (r *run) note(s *started, t *task.Task) {
	before := s.latest.Swap(t.Clone())
	news := delayOf(t)
	if news != "" && (before == nil || news != delayOf(before)) {
		r.user.Progress(news)
	}
}

func delayOf(t *task.Task) string {
	switch {
	case t.State == task.Pending, t.State == task.BackingOff:
		return fmt.Sprintf("cleaning %s: %s", t.Object(), safetext.Clip(t.Message, maxMessage))
	case t.State.Dead() && t.Wait != nil && t.Wait.Reason == task.Unreadable:
		return fmt.Sprintf("cannot strip %s yet: %s", t.Object(), safetext.Clip(t.Wait.Message, maxMessage))
	}
	return ""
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

// pause ends early when the last step does. While steps keep ending it is
// repeated, up to a limit, so that planning does not take the work's time.
func (r *run) pause(ctx context.Context, length, limit time.Duration) {
	began := time.Now()
	for {
		underWay := r.underWay.Load()
		select {
		case <-r.idle:
			return
		case <-ctx.Done():
			return
		case <-time.After(length):
		}
		if r.underWay.Load() == underWay || time.Since(began) >= limit {
			return
		}
	}
}
