package resolve

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lastrites/lastrites/internal/kube"
)

const (
	// stallTime outlasts the namespace controller's longest pause, which is a minute.
	stallTime = 90 * time.Second
	// The pause between two looks at the cluster grows while nothing changes.
	firstPause = 250 * time.Millisecond
	lastPause  = 2 * time.Second
	// A large plan is made less often. The pause is at least quietPauses times what
	// the last one took, and up to busyPauses times while steps keep ending.
	quietPauses = 2
	busyPauses  = 20
)

// follow acts on each plan and makes the next, and returns the last.
func (r *run) follow(ctx context.Context, plan *Plan) (*Plan, error) {
	pause := firstPause
	var state fingerprint
	lastChange := time.Now()
	for {
		working, err := r.act(ctx, plan)
		if err != nil {
			return plan, err
		}
		hoping := r.hopesFor(plan)
		if now := fingerprintOf(plan); now != state {
			state = now
			pause = firstPause
			lastChange = time.Now()
			r.tellWait(plan, working)
		}

		switch idle := time.Since(lastChange); {
		case working:
			lastChange = time.Now()
		case len(plan.Items) == 0:
			return plan, nil
		case expectedToGo(plan) == nil && (!hoping || idle >= settleTime):
			return plan, nil
		case idle >= stallTime:
			return plan, fmt.Errorf("nothing has changed for %s", stallTime)
		}

		r.pause(ctx, pause, busyPauses*plan.took)
		next, err := r.replan(ctx)
		if err != nil {
			next, err = r.replanAfterOutage(ctx)
			lastChange = time.Now()
		}
		if err != nil {
			return plan, err
		}
		plan = next
		pause = max(min(2*pause, lastPause), quietPauses*plan.took)
	}
}

// act does what a plan allows now, and reports whether anything is at work.
func (r *run) act(ctx context.Context, plan *Plan) (working bool, err error) {
	if err := r.confirmNew(ctx, plan); err != nil {
		return false, err
	}
	repaired := r.makeRepairs(ctx, plan)
	inForce := len(r.inForce)
	if err := r.undoRepairs(ctx, plan); err != nil {
		return false, err
	}
	undone := len(r.inForce) < inForce
	stepping := r.startSteps(ctx, plan)
	return stepping || repaired || undone, nil
}

func (r *run) replan(ctx context.Context) (*Plan, error) {
	r.followMembers(ctx)
	r.rereadRoots(ctx)
	if len(r.roots) == 0 {
		return &Plan{}, nil
	}
	plan, err := r.makePlan(ctx)
	if err != nil || !plan.hasGaps() {
		return plan, err
	}
	// What an outage hid must not pass for gone, or for out of reach.
	_, err = r.Client.ClusterID(ctx)
	return plan, err
}

// replanAfterOutage tries for as long as there is time.
func (r *run) replanAfterOutage(ctx context.Context) (plan *Plan, err error) {
	err = kube.Persist(ctx, func() error {
		if err := r.Client.Ready(ctx); err != nil {
			return err
		}
		plan, err = r.replan(ctx)
		return err
	}, func(outage error) { r.user.Progress(outage.Error() + "; still trying") })
	return plan, err
}

// fingerprint differs between two plans if the deletion has moved on.
type fingerprint struct{ items, terminating, finalizers, staying int }

func fingerprintOf(plan *Plan) fingerprint {
	f := fingerprint{items: len(plan.Items)}
	for _, item := range plan.Items {
		f.finalizers += len(item.Steps)
		if item.Object.Terminating() {
			f.terminating++
		}
		if item.Stays != "" {
			f.staying++
		}
	}
	return f
}

// expectedToGo is the first item that can be expected to change without our help, or nil.
func expectedToGo(plan *Plan) *Item {
	i := slices.IndexFunc(plan.Items, func(item *Item) bool { return item.Stays == "" && item.moving })
	if i < 0 {
		return nil
	}
	return plan.Items[i]
}

// hopesFor reports whether an object that the plan leaves may yet go: its way
// has been cleared during this run, and its controller may be running.
func (r *run) hopesFor(plan *Plan) (hoping bool) {
	for _, item := range plan.Items {
		uid := item.Object.UID
		if item.waits || item.obstructed || slices.ContainsFunc(item.Steps, (*Step).Acts) {
			r.hindered[uid] = true
		} else if r.hindered[uid] && item.Object.Terminating() && !item.unattended {
			hoping = true
		}
	}
	return hoping
}

func (r *run) tellWait(plan *Plan, working bool) {
	if item := expectedToGo(plan); item != nil && !working {
		r.user.Progress(fmt.Sprintf("waiting for %s to go", item.Object))
	}
}
