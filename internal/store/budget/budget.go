// Package budget limits how many cleanups and strips a policy may start in a
// sliding window, across replicas and restarts.
package budget

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

const (
	// bucketsPerWindow bounds a record's size. A charge counts for up to one
	// bucket longer than the window, never shorter.
	bucketsPerWindow = 60
	// remembered is how many tasks a record can recognise. A task stores that it
	// has paid with its next write; this covers a crash or a lost race before that.
	remembered = 256
)

// Limit is one budget of one policy.
type Limit struct {
	Policy string
	// Of is "cleanups" or "strips".
	Of    string
	Count int
	Per   time.Duration
}

// Budgets is one cluster's budgets.
type Budgets struct {
	table   store.Table
	now     func() time.Time
	charges *batch.Batcher[Limit, string, verdict]
}

// New opens a cluster's budgets.
func New(records store.Records, cluster string, now func() time.Time) *Budgets {
	b := &Budgets{table: records.Budgets(cluster), now: now}
	b.charges = batch.New(batch.Promptly, b.charge)
	return b
}

// Charge takes one from the budget for a task, or fails with a [task.Wait].
func (b *Budgets) Charge(ctx context.Context, limit Limit, id string) error {
	v, err := b.charges.Do(ctx, limit, id)
	if err != nil || v[id] {
		return err
	}
	return limit.Spent()
}

// Spent is the wait of a task that the budget does not cover.
func (l Limit) Spent() *task.Wait {
	return &task.Wait{
		Reason: task.OverBudget, Urgent: true,
		Message: fmt.Sprintf("policy %s has spent its budget of %d %s per %s", l.Policy, l.Count, l.Of, l.Per),
	}
}

// Left is how many more charges a budget would grant now.
func (b *Budgets) Left(ctx context.Context, limit Limit) (int, error) {
	spent, _, err := b.read(ctx, limit)
	return max(0, limit.Count-spent.within(limit, b.now())), err
}

func (l Limit) key() string { return fmt.Sprintf("%x.%s", sha256.Sum256([]byte(l.Policy)), l.Of) }

func (b *Budgets) read(ctx context.Context, limit Limit) (spent record, revision uint64, err error) {
	revision, err = store.Read(ctx, b.table, limit.key(), &spent)
	if err != nil {
		return spent, 0, fmt.Errorf("read the budget of policy %s: %w", limit.Policy, err)
	}
	return spent, revision, nil
}

// verdict has the tasks that were granted a charge.
type verdict map[string]bool

func (b *Budgets) charge(limit Limit, ids []string) (verdict, error) {
	ctx := context.Background()
	for {
		spent, revision, err := b.read(ctx, limit)
		if err != nil {
			return verdict{}, err
		}
		v, charged := spent.charge(limit, ids, b.now())
		if !charged {
			return v, nil
		}
		if _, err := b.table.Put(ctx, limit.key(), revision, spent); !errors.Is(err, store.ErrConflict) {
			return v, err
		}
	}
}

type record struct {
	Buckets []bucket `json:"buckets"`
	Recent  []string `json:"recent"`
}

type bucket struct {
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	Count int       `json:"count"`
}

// within forgets the charges that have left the window, and counts the rest.
func (r *record) within(limit Limit, now time.Time) (spent int) {
	r.Buckets = slices.DeleteFunc(r.Buckets, func(b bucket) bool { return !b.Last.Add(limit.Per).After(now) })
	for _, b := range r.Buckets {
		spent += b.Count
	}
	return spent
}

func (r *record) charge(limit Limit, ids []string, now time.Time) (v verdict, charged bool) {
	spent := r.within(limit, now)
	v = verdict{}
	for _, id := range ids {
		if slices.Contains(r.Recent, id) {
			v[id] = limit.Count > 0
		} else if spent < limit.Count {
			r.add(id, limit, now)
			v[id], charged = true, true
			spent++
		}
	}
	return v, charged
}

func (r *record) add(id string, limit Limit, now time.Time) {
	if len(r.Buckets) == 0 || now.Sub(r.Buckets[len(r.Buckets)-1].First) > limit.Per/bucketsPerWindow {
		r.Buckets = append(r.Buckets, bucket{First: now})
	}
	newest := &r.Buckets[len(r.Buckets)-1]
	newest.Count++
	if now.After(newest.Last) {
		newest.Last = now
	}
	r.Recent = append(r.Recent[max(0, len(r.Recent)-remembered+1):], id)
}
