// Package engine holds the moves that the workers and the dead-letter consumer
// both make on a task: wait, save, settle and finish.
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/lastrites/lastrites/internal/announce"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/budget"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

// Engine is one process's means of moving one cluster's tasks.
type Engine struct {
	Cluster   string
	Tasks     *task.Store
	Remover   *remove.Remover
	Announcer *announce.Announcer
	Log       *slog.Logger
	// Removed, if set, is told of each finalizer that this engine removes.
	Removed func(t *task.Task, action ledger.Action, act string)

	budgets *budget.Budgets
	// holder names this process in leases.
	holder  string
	started time.Time
	// outage is when the store was last seen not to work.
	outage atomic.Pointer[time.Time]
}

// New returns an Engine. It sets removal's ledger.
func New(records *store.Store, cluster string, removal remove.Config, log *slog.Logger) *Engine {
	removal.Ledger = ledger.New(records, cluster)
	return &Engine{
		Cluster: cluster, Tasks: task.NewStore(records, cluster), Remover: remove.New(removal),
		Announcer: announce.New(records, removal.Client, cluster, log), Log: log,
		budgets: budget.New(records, cluster, time.Now), holder: rand.Text(), started: time.Now(),
	}
}

// NoteOutage records that the store is not working now.
func (e *Engine) NoteOutage() { e.outage.Store(new(time.Now())) }

// beforeOutage reports whether the store has failed since a time.
func (e *Engine) beforeOutage(moment time.Time) bool {
	outage := e.outage.Load()
	return outage != nil && moment.Before(*outage)
}

// Missed reports whether this process was not serving the store at a time, or
// has lost it since. The store may then be a restored one.
func (e *Engine) Missed(moment time.Time) bool {
	return moment.Before(e.started) || e.beforeOutage(moment)
}

// ByPerson reports whether a person has confirmed what this engine does.
func (e *Engine) ByPerson() bool { return e.Remover.Consent != nil }

// Delay is how long the task's lease and its own timer say to leave it alone.
func (e *Engine) Delay(t *task.Task) time.Duration {
	working := t.State == task.Running || t.State == task.Stripping
	if leased := time.Until(t.Lease.Until); leased > 0 && (working || !e.ByPerson()) {
		return leased
	}
	if working || (t.State == task.Waiting || t.State == task.DeadLettered) && !e.Judged(t) {
		return 0
	}
	return max(0, time.Until(t.NotBefore))
}

// Judged reports whether the task was last judged by today's rules.
func (e *Engine) Judged(t *task.Task) bool { return t.Policy == e.Remover.Rules().Version() }

// Reconsider wakes every task that other rules have judged and, if unjudged is
// set, those that none have. It reports whether it woke any.
func (e *Engine) Reconsider(ctx context.Context, unjudged bool) (bool, error) {
	woken := map[string]bool{}
	for t, err := range e.Tasks.All(ctx) {
		if task.Undecodable(err) {
			continue
		}
		if err != nil {
			return false, err
		}
		waiting := t.State == task.Waiting || t.State == task.DeadLettered
		if !waiting || e.Judged(t) || woken[t.ID()] || (t.Policy == "" && !unjudged) {
			continue
		}
		// The scan comes upon its own writes.
		woken[t.ID()] = true
		if err := e.Tasks.Wake(ctx, t); err != nil && !errors.Is(err, store.ErrConflict) {
			return false, err
		}
	}
	return len(woken) > 0, nil
}
