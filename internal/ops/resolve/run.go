package resolve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/repair"
	"github.com/lastrites/lastrites/internal/pipeline"
	"github.com/lastrites/lastrites/internal/store"
)

const (
	// settleTime is a controller's chance at a finalizer whose way we have just cleared.
	settleTime = 5 * time.Second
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
	// Status is told how many of the confirmed finalizers have been removed, whenever either number changes.
	Status func(removed, confirmed int)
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
	// hindered has the objects that had something in their way in any plan.
	hindered map[types.UID]bool
	// readySince is zero for a strip that was ready from the start.
	readySince map[string]time.Time
	started    map[string]*started
	steps      sync.WaitGroup
	underWay   atomic.Int64
	// idle is signalled when the last step ends.
	idle chan struct{}
	// causes has the []*diagnose.Cause of each object whose step has started, by UID.
	causes sync.Map

	resultMu sync.Mutex
	result   Result
	// reported has the acts that are in the result.
	reported map[string]bool
	// confirmed is the size of confirmedTasks, for other goroutines.
	confirmed int
}

// Run carries out a confirmed plan. It returns when everything is gone, when
// nothing more may be done, or when time is up, and has then undone every
// temporary repair. The result comes with an error too.
func (s *Session) Run(ctx context.Context, records *store.Store, user User, plan *Plan) (*Result, error) {
	r := &run{
		Session: s, user: user, repairer: repair.New(s.Client, s.Catalog, records, s.Cluster, user.Name),
		confirmedTasks: map[string]bool{}, confirmedRepairs: map[obstacle]bool{}, readySince: map[string]time.Time{},
		started: map[string]*started{}, idle: make(chan struct{}, 1), reported: map[string]bool{}, hindered: map[types.UID]bool{},
	}
	config := s.pipelineConfig(records, user.Name)
	config.Removed = r.removed
	config.Diagnose = r.plannedCauses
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
			item.Stays = r.whyLeft(item)
		}
		if !s.Strip {
			r.offerWaysOut(item)
		}
	}
	r.result.Left, r.result.Offers = plan.Items, plan.Offers
	r.result.Gone = !slices.ContainsFunc(s.roots, func(root *kube.Object) bool { return s.targets[root.UID] })
	return &r.result, err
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
		r.rules.bind(step)
		r.scope.Confirm(step.target.ID())
	}
	for _, planned := range plan.Repairs {
		for _, o := range planned.clears {
			r.confirmedRepairs[o] = true
		}
	}
	r.resultMu.Lock()
	defer r.resultMu.Unlock()
	r.confirmed = len(r.confirmedTasks)
	r.user.Status(len(r.reported), r.confirmed)
}
