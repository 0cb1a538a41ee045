package pipeline

import (
	"time"

	"github.com/lastrites/lastrites/internal/pipeline/lanes"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/store/task"
)

var (
	deadLetterLane = lanes.Lane{Name: "dead letters", Width: 32}
	// suspectLane runs by itself each task that is one crash from its dead
	// letter, because a crash is blamed on every task that was running.
	suspectLane = lanes.Lane{Name: "suspects", Width: 1}
)

// route picks a task's lane. If it picks none, the record is due after the delay,
// or never if that is zero. It needs no request, so a deletion that its own
// controller finishes in time costs the API server nothing.
func (p *Pipeline) route(t *task.Task) (*lanes.Lane, time.Duration) {
	if delay := p.delay(t); delay > 0 {
		return nil, delay
	}
	settled := t.Act == "" && t.Unsettled == nil
	if settled && p.judged(t) && p.Holds.stands(t) {
		return nil, time.Until(t.Wait.Recheck(time.Now()))
	}
	if t.State.Dead() {
		return p.routeDeadLetter(t), 0
	}
	rule, certain := p.Checker.Rules().Foresee(t.Kind, t.Namespace, t.Finalizer)
	if !certain || !settled {
		// One that has not been judged goes to the lane of no handler, where it waits for none.
		return p.lane(t, t.HandlerKey), 0
	}
	action := policy.Decide(rule, p.Checker.Overrides.Strip).Action
	ignored := action == policy.Ignore
	if ignored && p.judged(t) && t.Wait != nil && t.Wait.Reason == task.Ignored {
		return nil, 0
	}
	// What a rule would do is shown during the head start too.
	unforeseen := !p.judged(t) && (action == policy.Observe || t.Would != "")
	if headStart := time.Until(p.Checker.Due(t.DeletionTimestamp, rule)); headStart > 0 && !ignored && !unforeseen {
		// Another replica may have a shorter head start, as after a rolling update.
		return nil, min(headStart, time.Minute)
	}
	return p.lane(t, rule.HandlerKey()), 0
}

func (p *Pipeline) routeDeadLetter(t *task.Task) *lanes.Lane {
	decided := t.Act == "" && t.Dead.Escalated && t.NotBefore.IsZero() && p.judged(t)
	if t.State == task.Discarded || decided {
		return nil
	}
	return &deadLetterLane
}

// delay is how long the task's lease and its own timer say to leave it alone.
func (p *Pipeline) delay(t *task.Task) time.Duration {
	leased := time.Until(t.Lease.Until)
	switch {
	case t.State.Working():
		return leased
	case leased > 0 && !p.Attended:
		return leased
	case t.State.Wakeable() && !p.judged(t):
		return 0
	}
	return time.Until(t.NotBefore)
}

func (p *Pipeline) lane(t *task.Task, handlerKey string) *lanes.Lane {
	if t.Crashes >= maxCrashes-1 {
		return &suspectLane
	}
	// A release needs no backend, so the next attempts can begin meanwhile.
	return &lanes.Lane{Name: handlerKey, Width: p.Concurrency, Overlap: 9 * p.Concurrency}
}
