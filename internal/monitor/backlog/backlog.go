// Package backlog keeps a count of what is open in the store, for metrics and
// notifications. It reads only what has been written since it last looked.
package backlog

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

// fresh is how long one count serves every caller.
const fresh = time.Second

// Entry is an open task, or an orphan.
type Entry struct {
	// ID is the task's, or the orphan's.
	ID string
	task.Target
	// Home is its namespace as that was last seen, or nil.
	Home  *ledger.Home
	State task.State
	// Reason is what a person would be told: why the task waits, or else DeadOf.
	Reason, DeadOf string
	// Since is the deletionTimestamp, or the time of the strip.
	Since            time.Time
	Stuck, Escalated bool
	// Unattended is set while no worker has taken the task up, and HeadStart is when one was to, if it has said.
	Unattended bool
	HeadStart  time.Time
	// Reannounced is set once a dead letter has to be told of again, and for each request for approval.
	Reannounced time.Time
	// Cause is the first root cause, where there is a diagnosis.
	Cause *task.Cause
}

// Count is the store at one time. It is shared: change nothing.
type Count struct {
	Tasks, Orphans []Entry
	// Lost is how many records the ledger has lost. While it has, an orphan that is not listed may still be open.
	Lost uint64
}

// Backlog follows one cluster's records. It is safe for concurrent use.
type Backlog struct {
	store *store.Store
	table store.Table
	tasks *task.Store
	acts  *ledger.Reader

	mu            sync.Mutex
	taken         time.Time
	cursor        store.Cursor
	open, orphans map[string]Entry
	count         Count
}

// New counts one cluster's records.
func New(records *store.Store, cluster string) *Backlog {
	return &Backlog{
		store: records, table: records.Tasks(cluster), tasks: task.NewStore(records, cluster), acts: ledger.New(records, cluster).Follow(),
	}
}

// Count fails if the store cannot be read, so that an outage never passes for an empty queue.
func (b *Backlog) Count(ctx context.Context) (Count, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.taken) < fresh {
		return b.count, nil
	}
	if err := b.readTasks(ctx); err != nil {
		return Count{}, err
	}
	if err := b.readOrphans(ctx); err != nil {
		return Count{}, err
	}
	loss, err := b.store.LedgerLoss(ctx)
	if err != nil {
		return Count{}, err
	}
	b.count = Count{Tasks: slices.Collect(maps.Values(b.open)), Orphans: slices.Collect(maps.Values(b.orphans))}
	b.taken = time.Now()
	if loss != nil {
		b.count.Lost = loss.Records
	}
	return b.count, nil
}

func (b *Backlog) readTasks(ctx context.Context) error {
	rewound, err := b.table.Rewind(ctx, &b.cursor)
	if err != nil {
		return err
	}
	if rewound {
		b.open = map[string]Entry{}
	}
	for t, err := range b.tasks.After(ctx, b.cursor.After) {
		if err == nil {
			b.open[t.ID()] = entryOf(t)
			b.cursor.After = t.Revision
		} else if !task.Undecodable(err) {
			return err
		}
	}
	ids, err := b.tasks.IDs(ctx)
	if err != nil {
		return err
	}
	stored := sets.New(ids...)
	maps.DeleteFunc(b.open, func(id string, _ Entry) bool { return !stored.Has(id) })
	return nil
}

func entryOf(t *task.Task) Entry {
	entry := Entry{ID: t.ID(), Target: t.Target, Home: t.Home, State: t.State, Since: t.DeletionTimestamp, Stuck: t.Stuck}
	entry.Unattended = t.State == task.Waiting && (t.Wait == nil || t.Wait.Reason == task.HeadStart)
	if entry.Unattended && t.Wait != nil {
		entry.HeadStart = t.Wait.Until
	}
	if t.Dead != nil {
		entry.DeadOf = string(t.Dead.Reason)
		entry.Reannounced = t.Dead.Reannounced
		entry.Reason = entry.DeadOf
		entry.Escalated = t.Dead.Escalated && t.State != task.Discarded
		if len(t.Dead.Causes) > 0 {
			entry.Cause = &task.Cause{Reason: t.Dead.Causes[0].Reason, Object: t.Dead.Causes[0].Object}
		}
	}
	if t.Wait != nil && t.Wait.Reason == task.AwaitingApproval {
		entry.Reannounced = t.Approval.Asked
	}
	// A strip that waits for its budget is news of its own.
	if wait := t.Wait; wait != nil && (wait.Escalated || t.Dead == nil) {
		entry.Reason = string(wait.Reason)
		entry.Escalated = wait.Escalated
	}
	return entry
}

func (b *Backlog) readOrphans(ctx context.Context) error {
	err := b.acts.Settled(ctx, func() { b.orphans = map[string]Entry{} }, func(act *ledger.Act) {
		switch object := act.Object; {
		case act.Outcome != ledger.Done:
		case act.Action == ledger.Strip:
			b.orphans[act.ID] = Entry{
				ID: act.ID, Reason: string(act.Reason), Since: act.Time, Home: act.Home,
				Target: task.Target{Kind: act.Kind, Namespace: object.Namespace, Name: object.Name, UID: object.UID, Finalizer: act.Finalizer},
			}
		default:
			delete(b.orphans, act.Orphan)
		}
	})
	if _, partial := errors.AsType[*ledger.Unreadable](err); partial {
		return nil
	}
	return err
}
