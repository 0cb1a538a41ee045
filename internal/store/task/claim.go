package task

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// LeaseTime is how long a task waits for a process that has died.
const LeaseTime = 15 * time.Second

const heartbeat = LeaseTime / 3

// ErrClaimLost means that the task may now be somebody else's.
var ErrClaimLost = errors.New("the claim on the task was lost")

// Claim is the sole right to work on a task, kept alive by a heartbeat.
type Claim struct {
	store *Store
	task  *Task
	lose  context.CancelCauseFunc

	mu sync.Mutex
	// stored is the claim's own copy, so that the holder can change the task freely.
	stored Task
	timer  *time.Timer
	ended  bool
}

// Claim stores the task as Running or Stripping, with a fresh ID for the act
// that may follow. The context ends if the claim is lost.
func (s *Store) Claim(ctx context.Context, t *Task, holder string) (context.Context, *Claim, error) {
	first := t.untouched()
	if t.Dead == nil {
		t.move(Running)
	} else {
		t.move(Stripping)
	}
	t.Act = ledger.NewID()
	t.Lease = Lease{Holder: holder, Until: time.Now().Add(LeaseTime)}
	var record any = t
	if first {
		record = firstClaim{t}
	}
	if err := s.put(ctx, t, record); err != nil {
		return nil, nil, err
	}
	c := &Claim{store: s, task: t, stored: *t.Clone()}
	s.claims.Store(t.ID(), c)
	ctx, c.lose = context.WithCancelCause(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(heartbeat, func() { _ = c.Confirm() })
	return ctx, c, nil
}

// ClaimedHere reports whether a claim that was made through this Store has yet to end.
func (s *Store) ClaimedHere(id string) bool {
	_, claimed := s.claims.Load(id)
	return claimed
}

// firstClaim replaces a record that the watcher would make again.
type firstClaim struct{ *Task }

func (firstClaim) ReplacesExpendable() {}

// untouched reports whether the task has no history that a loss of its record would forget.
func (t *Task) untouched() bool {
	return t.State == Waiting && !t.Stuck && t.Round == 0 && len(t.Failures) == 0 && len(t.Deleted) == 0 && t.Unsettled == nil
}

// Task is the task that is claimed.
func (c *Claim) Task() *Task { return c.task }

// Confirm fails unless the claim still stands. A process that was paused finds
// out here that its task has moved on.
func (c *Claim) Confirm() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return ErrClaimLost
	}
	// Wall time, because that is what other processes judge the lease by.
	left := c.stored.Lease.Until.Round(0).Sub(time.Now().Round(0))
	if left > LeaseTime-heartbeat/2 {
		return nil
	}
	renewed := c.stored
	renewed.Lease.Until = time.Now().Add(LeaseTime)
	err := c.store.Put(context.Background(), &renewed)
	switch {
	case err == nil:
		c.stored = renewed
		c.timer.Reset(heartbeat)
		return nil
	case errors.Is(err, store.ErrConflict) || time.Until(c.stored.Lease.Until) < heartbeat:
		c.ended = true
		c.lose(ErrClaimLost)
	default:
		c.timer.Reset(time.Second)
	}
	return fmt.Errorf("%w: %w", ErrClaimLost, err)
}

// End stops the heartbeat and readies the task for its next write, which fails
// if the task has moved on.
func (c *Claim) End() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = true
	c.timer.Stop()
	c.lose(nil)
	c.store.claims.CompareAndDelete(c.task.ID(), c)
	c.task.Revision = c.stored.Revision
	c.task.Lease = Lease{}
}
