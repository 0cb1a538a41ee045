// Package pipeline takes a task from its intake to its outcome: released after a
// cleanup, dead-lettered, or stripped. The service feeds it from JetStream with
// [Pipeline.Serve], and a command from its plan with a [Driver].
package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/budget"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
)

// Config is what a [Pipeline] works with.
type Config struct {
	Records store.Records
	Cluster string
	Checker *remove.Checker
	// Actor is who the ledger says is acting.
	Actor string
	// Attended means that a person is watching. Nothing is escalated, and a task is
	// leased between its steps, which keeps a service with other rules off it.
	Attended bool

	// Handler returns the handler that a rule names.
	Handler func(name string) workers.Handler
	// Concurrency bounds the attempts on each handler and config.
	Concurrency int

	// Holds is nil in a process that watches nothing.
	Holds *Holds

	// Namespace is lastrites' own, or empty outside a cluster.
	Namespace string
	// Diagnose, if set, finds a dead letter's root causes.
	Diagnose func(context.Context, *kube.Object) []task.Cause
	// Removed, if set, is told of each finalizer that is removed.
	Removed func(t *task.Task, action ledger.Action, act string)
	// Log may be nil.
	Log *slog.Logger
}

// Pipeline is one process's means of moving one cluster's tasks.
type Pipeline struct {
	Config
	Tasks     *task.Store
	Ledger    *ledger.Ledger
	Announcer *Announcer

	remover *remove.Remover
	budgets *budget.Budgets
	// holder names this process in leases.
	holder  string
	started time.Time
	// outage is when the store was last seen not to work.
	outage atomic.Pointer[time.Time]
}

// New returns a Pipeline.
func New(config Config) *Pipeline {
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	if config.Holds == nil {
		config.Holds = NewHolds(func(task.Target) bool { return false })
	}
	acts := ledger.New(config.Records, config.Cluster)
	return &Pipeline{
		Config: config, Tasks: task.NewStore(config.Records, config.Cluster), Ledger: acts, Announcer: newAnnouncer(config),
		remover: remove.NewRemover(config.Checker, acts, config.Actor), budgets: budget.New(config.Records, config.Cluster, time.Now),
		holder: rand.Text(), started: time.Now(),
	}
}

// NoteOutage records that the store is not working now.
func (p *Pipeline) NoteOutage() { p.outage.Store(new(time.Now())) }

// beforeOutage reports whether the store has failed since a time.
func (p *Pipeline) beforeOutage(moment time.Time) bool {
	outage := p.outage.Load()
	return outage != nil && moment.Before(*outage)
}

// missed reports whether this process was not serving the store at a time, or
// has lost it since. The store may then be a restored one.
func (p *Pipeline) missed(moment time.Time) bool {
	return moment.Before(p.started) || p.beforeOutage(moment)
}

// judged reports whether the task was last judged by today's rules.
func (p *Pipeline) judged(t *task.Task) bool { return t.Policy == p.Checker.Rules().Version() }

// Reconsider wakes every task that other rules have judged, and those of the
// unjudged that it is given the IDs of. It reports whether it woke any.
func (p *Pipeline) Reconsider(ctx context.Context, unjudged []string) (bool, error) {
	listed := sets.New(unjudged...)
	woken := map[string]bool{}
	for t, err := range p.Tasks.All(ctx) {
		if task.Undecodable(err) {
			continue
		}
		if err != nil {
			return false, err
		}
		if !t.State.Wakeable() || p.judged(t) || woken[t.ID()] || (t.Policy == "" && !listed.Has(t.ID())) {
			continue
		}
		// The scan comes upon its own writes.
		woken[t.ID()] = true
		if err := p.Tasks.Wake(ctx, t); err != nil && !errors.Is(err, store.ErrConflict) {
			return false, err
		}
	}
	return len(woken) > 0, nil
}
