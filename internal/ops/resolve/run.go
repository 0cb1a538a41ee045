package resolve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/dispatch"
	"github.com/lastrites/lastrites/internal/engine"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/repair"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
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

// Person is who a session answers to.
type Person struct {
	Name string
	// Confirm is asked when finishing one plan has brought more to light.
	Confirm func(context.Context, *Plan) error
	// Tell reports progress. It is called from many goroutines.
	Tell func(news string)
}

// Removal is a finalizer that the session removed.
type Removal struct {
	Object    events.ObjectReference `json:"object"`
	Finalizer string                 `json:"finalizer"`
	// Ledger is the ID of the act and, after a strip, of the orphan.
	Ledger string `json:"ledger"`
	// Message is the handler's evidence or, after a strip, its error.
	Message   string             `json:"message"`
	Remaining []workers.Resource `json:"remaining,omitempty"`
}

// Result is how a session ended.
type Result struct {
	// Gone is set only on proof that every target is.
	Gone               bool
	Released, Stripped []Removal
	Repaired           []*repair.Repair
	// Left is what is still there, leaves first, each with why.
	Left []*Item
}

// run is the carrying out of a session's plans.
type run struct {
	*Session
	person Person
	store  *store.Store
	shop   *repair.Repairer
	pool   *dispatch.Workers

	confirmedTasks   map[string]bool
	confirmedRepairs map[obstacle]bool
	inForce          []inForce
	// readySince is zero for a strip that was ready from the start.
	readySince map[string]time.Time
	drivers    map[string]*driver
	driving    sync.WaitGroup
	slots      chan struct{}
	// ended is signalled when a driver ends.
	ended chan struct{}

	resultMu sync.Mutex
	result   Result
	// reported has the acts that are in the result.
	reported map[string]bool
}

// Run carries out a confirmed plan. It returns when everything is gone, when
// nothing more may be done, or when time is up, and has then undone every
// temporary repair. The result comes with an error too.
func (s *Session) Run(ctx context.Context, records *store.Store, person Person, plan *Plan) (*Result, error) {
	r := &run{
		Session: s, person: person, store: records, shop: repair.New(s.Client, records, s.Cluster, person.Name),
		confirmedTasks: map[string]bool{}, confirmedRepairs: map[obstacle]bool{}, readySince: map[string]time.Time{},
		drivers: map[string]*driver{}, slots: make(chan struct{}, atOnce), ended: make(chan struct{}, 1), reported: map[string]bool{},
	}
	s.Preview = false
	r.accept(plan)
	for item, step := range plan.steps {
		if ready(item, step) {
			r.readySince[step.target.ID()] = time.Time{}
		}
	}

	work, cancel := context.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("timed out after %s", s.Timeout))
	plan, err := r.follow(work, plan)
	if work.Err() != nil {
		err = context.Cause(work)
	}
	if err != nil {
		cancel()
	}
	r.endSteps(cancel)
	err = errors.Join(err, r.undoRepairs(ctx, nil))
	r.closeTasks(ctx)

	if len(plan.Items) > 0 {
		look, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalLook)
		defer cancel()
		if latest, err := r.replan(look); err == nil {
			plan = latest
		}
	}
	r.result.Left = r.explainLeft(ctx, plan)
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
	}, func(outage error) { r.person.Tell(outage.Error() + "; still trying") })
	return plan, err
}

// endSteps lets the steps that are under way finish before it cancels them. An
// object can be seen to have gone before its step has recorded why.
func (r *run) endSteps(cancel context.CancelFunc) {
	for _, d := range r.drivers {
		d.unwanted.Store(true)
	}
	impatience := time.AfterFunc(settleTime, cancel)
	r.driving.Wait()
	impatience.Stop()
	cancel()
}

// pause ends early when the last driver does.
func (r *run) pause(ctx context.Context, length time.Duration) {
	for timeout := time.After(length); ; {
		select {
		case <-r.ended:
			if r.anyDriving() {
				continue
			}
		case <-timeout:
		case <-ctx.Done():
		}
		return
	}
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
		r.person.Tell(fmt.Sprintf("waiting for %s to go", plan.Items[i].Object))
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
	err := r.person.Confirm(ctx, plan)
	if err == nil {
		r.accept(plan)
	}
	return err
}

// accept gives the steps that start from now on an engine whose consent covers the plan.
func (r *run) accept(plan *Plan) {
	for _, step := range plan.steps {
		r.confirmedTasks[step.target.ID()] = true
	}
	for _, planned := range plan.Repairs {
		for _, o := range planned.clears {
			r.confirmedRepairs[o] = true
		}
	}
	consent := &remove.Consent{User: r.person.Name, Tasks: maps.Clone(r.confirmedTasks), Strip: r.Strip, AllowProtected: r.AllowProtected}
	e := engine.New(r.store, r.Cluster, r.removal(consent), slog.New(slog.DiscardHandler))
	e.Removed = r.removed
	r.pool = &dispatch.Workers{Engine: e, Handler: r.Handlers.On(r.store)}
}

func (r *run) removed(t *task.Task, action ledger.Action, act string) {
	r.resultMu.Lock()
	defer r.resultMu.Unlock()
	if r.reported[act] {
		return
	}
	r.reported[act] = true
	removal, verb := Removal{Object: t.Object(), Finalizer: t.Finalizer, Ledger: act, Message: t.Message, Remaining: t.Remaining}, "released"
	if action == ledger.Strip {
		if verb = "stripped"; t.Dead != nil {
			removal.Message = t.Dead.Message
		}
		r.result.Stripped = append(r.result.Stripped, removal)
	} else {
		r.result.Released = append(r.result.Released, removal)
	}
	r.person.Tell(fmt.Sprintf("%s %s on %s", verb, t.Finalizer, t.Object()))
}

// explainLeft gives a reason to what was expected to go and has not.
func (r *run) explainLeft(ctx context.Context, plan *Plan) []*Item {
	tasks := r.pool.Engine.Tasks
	for _, item := range plan.Items {
		var reasons []string
		for _, step := range item.Steps {
			if item.Stays != "" || r.drivers[step.target.ID()] == nil {
				continue
			}
			if t, err := tasks.Get(context.WithoutCancel(ctx), step.target.ID()); err == nil && t.Wait != nil {
				reasons = append(reasons, step.Finalizer+": "+t.Wait.Message)
			} else if err == nil && t.Message != "" {
				reasons = append(reasons, step.Finalizer+": the cleanup has not finished: "+t.Message)
			}
		}
		switch {
		case item.Stays != "":
		case len(reasons) > 0:
			item.Stays = strings.Join(reasons, "; ")
		case !item.Object.Terminating():
			item.Stays = "nothing has deleted it yet"
		case item.waits:
			item.Stays = "what it waits for has not gone yet"
		default:
			item.Stays = "it has not gone yet"
		}
	}
	return plan.Items
}
