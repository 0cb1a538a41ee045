package resolve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/repair"
	"github.com/lastrites/lastrites/internal/pipeline"
	"github.com/lastrites/lastrites/internal/store"
)

const (
	// settleTime is a controller's chance at a finalizer whose way we have just cleared.
	settleTime = 5 * time.Second
	// stallTime outlasts the namespace controller's longest pause, which is a minute.
	stallTime = 90 * time.Second
	// The pause between two looks at the cluster grows while nothing changes.
	firstPause = 250 * time.Millisecond
	lastPause  = 2 * time.Second
	// finalLook bounds the verification after a time-out or an interruption.
	finalLook = 15 * time.Second
)

// User is who a session answers to.
type User struct {
	Name string
	// Confirm is asked when finishing one plan has brought more to light.
	Confirm func(context.Context, *Plan) error
	// Progress is called from many goroutines.
	Progress func(string)
}

// run is the carrying out of a session's plans.
type run struct {
	*Session
	user     User
	repairer *repair.Repairer
	pipeline *pipeline.Pipeline
	driver   *pipeline.Driver

	confirmedTasks   map[string]bool
	confirmedRepairs map[obstacle]bool
	inForce          []inForce
	// readySince is zero for a strip that was ready from the start.
	readySince map[string]time.Time
	started    map[string]*started
	steps      sync.WaitGroup
	underWay   atomic.Int64
	// idle is signalled when the last step ends.
	idle chan struct{}

	resultMu sync.Mutex
	result   Result
	// reported has the acts that are in the result.
	reported map[string]bool
}

// Run carries out a confirmed plan. It returns when everything is gone, when
// nothing more may be done, or when time is up, and has then undone every
// temporary repair. The result comes with an error too.
func (s *Session) Run(ctx context.Context, records *store.Store, user User, plan *Plan) (*Result, error) {
	r := &run{
		Session: s, user: user, repairer: repair.New(s.Client, records, s.Cluster, user.Name),
		confirmedTasks: map[string]bool{}, confirmedRepairs: map[obstacle]bool{}, readySince: map[string]time.Time{},
		started: map[string]*started{}, idle: make(chan struct{}, 1), reported: map[string]bool{},
	}
	config := s.pipelineConfig(records, user.Name)
	config.Removed = r.removed
	r.pipeline = pipeline.New(config)
	r.driver = r.pipeline.NewDriver()
	s.Preview = false
	r.accept(plan)
	for item, step := range plan.steps {
		if ready(item, step) {
			r.readySince[step.target.ID()] = time.Time{}
		}
	}

	work, cancel := context.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("timed out after %s", s.Timeout))
	defer cancel()
	plan, err := r.follow(work, plan)
	if work.Err() != nil {
		err = context.Cause(work)
	}
	if err != nil {
		r.endSteps(0)
	} else {
		r.endSteps(settleTime)
	}
	err = errors.Join(err, r.undoRepairs(ctx, nil))
	r.closeTasks(ctx)

	if len(plan.Items) > 0 {
		look, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalLook)
		defer cancel()
		if latest, err := r.replan(look); err == nil {
			plan = latest
		}
	}
	for _, item := range plan.Items {
		if item.Stays == "" {
			item.Stays = r.whyLeft(ctx, item)
		}
	}
	r.result.Left = plan.Items
	r.result.Gone = !slices.ContainsFunc(s.roots, func(root *kube.Object) bool { return s.targets[root.UID] })
	return &r.result, err
}

// follow acts on each plan and makes the next, and returns the last.
func (r *run) follow(ctx context.Context, plan *Plan) (*Plan, error) {
	var lastChange time.Time
	acted, state, pause := plan.Acts(), "", firstPause
	for {
		if err := r.confirmNew(ctx, plan); err != nil {
			return plan, err
		}
		repaired := r.makeRepairs(ctx, plan)
		kept := len(r.inForce)
		if err := r.undoRepairs(ctx, plan); err != nil {
			return plan, err
		}
		working := r.startSteps(ctx, plan) || repaired || len(r.inForce) < kept
		if now := fingerprint(plan); working || now != state {
			if now != state {
				pause = firstPause
				r.tellWait(plan, working)
			}
			state, lastChange = now, time.Now()
		}

		switch idle := time.Since(lastChange); {
		case working:
		case len(plan.Items) == 0, !expectsChange(plan) && (!acted || idle >= settleTime):
			return plan, nil
		case idle >= stallTime:
			return plan, fmt.Errorf("nothing has changed for %s", stallTime)
		}

		r.pause(ctx, pause)
		began := time.Now()
		next, err := r.replan(ctx)
		if err != nil {
			next, err = r.replanAfterOutage(ctx)
			began, lastChange = time.Now(), time.Now()
		}
		if err != nil {
			return plan, err
		}
		// A large plan is made less often, so that the work gets the time.
		plan, pause = next, max(min(2*pause, lastPause), 2*time.Since(began))
	}
}

func (r *run) replan(ctx context.Context) (*Plan, error) {
	if r.rereadRoots(ctx); len(r.roots) == 0 {
		return &Plan{}, nil
	}
	plan, err := r.Plan(ctx)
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

func fingerprint(plan *Plan) string {
	var items, terminating, finalizers, staying int
	for _, item := range plan.Items {
		items, finalizers = items+1, finalizers+len(item.Steps)
		if item.Object.Terminating() {
			terminating++
		}
		if item.Stays != "" {
			staying++
		}
	}
	return fmt.Sprint(items, terminating, finalizers, staying)
}

func expectsChange(plan *Plan) bool {
	return slices.ContainsFunc(plan.Items, func(item *Item) bool { return item.Stays == "" && item.moving })
}

func (r *run) tellWait(plan *Plan, working bool) {
	i := slices.IndexFunc(plan.Items, func(item *Item) bool { return item.Stays == "" && item.moving })
	if i >= 0 && !working {
		r.user.Progress(fmt.Sprintf("waiting for %s to go", plan.Items[i].Object))
	}
}

// confirmNew keeps the session inside what the person has seen.
func (r *run) confirmNew(ctx context.Context, plan *Plan) error {
	unseen := slices.ContainsFunc(plan.Repairs, func(planned *Repair) bool {
		return slices.ContainsFunc(planned.clears, func(o obstacle) bool { return !r.confirmedRepairs[o] })
	})
	for _, step := range plan.steps {
		unseen = unseen || !r.confirmedTasks[step.target.ID()]
	}
	if !unseen {
		return nil
	}
	err := r.user.Confirm(ctx, plan)
	if err == nil {
		r.accept(plan)
	}
	return err
}

// accept brings a plan's steps and repairs within the session's reach.
func (r *run) accept(plan *Plan) {
	for _, step := range plan.steps {
		r.confirmedTasks[step.target.ID()] = true
		r.scope.Confirm(step.target.ID())
	}
	for _, planned := range plan.Repairs {
		for _, o := range planned.clears {
			r.confirmedRepairs[o] = true
		}
	}
}
