// Package lease shows that a process is alive, and picks one of several that
// share a store. Two can hold a lease for a moment, so nothing may rely on it for safety.
package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/store"
)

const (
	// renewals is how many times in a term a lease is renewed or looked at.
	renewals  = 5
	pollEvery = 250 * time.Millisecond
)

var errHeld = errors.New("another process holds the lease")

// record is empty once its holder has released it.
type record struct {
	Holder string    `json:"holder"`
	Until  time.Time `json:"until,omitzero"`
}

// Candidate competes for one lease.
type Candidate struct {
	Leases    store.Table
	LeaseName string
	// Term is how long a silent holder keeps the lease.
	Term time.Duration
	// Healthy is nil while this process could do the work.
	Healthy func() error
	Log     *slog.Logger

	id      string
	leading atomic.Bool
	// A rival's lease ages on our own clock from when we first saw it, so clocks need not agree.
	seen   uint64
	seenAt time.Time
}

// Leading reports whether this process holds the lease.
func (c *Candidate) Leading() bool { return c.leading.Load() }

// Run acquires and renews the lease whenever it can until ctx ends, and then releases it.
func (c *Candidate) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, c.compete, c.Term/renewals)
	c.release(context.WithoutCancel(ctx))
}

func (c *Candidate) compete(ctx context.Context) {
	err := c.Healthy()
	if err == nil {
		// A store that fails is reported elsewhere, and costs the lease.
		err = c.tryAcquire(ctx)
	}
	leading := err == nil
	if ctx.Err() == nil && leading != c.Leading() {
		c.leading.Store(leading)
		c.Log.Info("leadership changed", "leading", leading)
	}
}

func (c *Candidate) tryAcquire(ctx context.Context) error {
	if c.id == "" {
		c.id = rand.Text()
	}
	current, revision, err := read(ctx, c.Leases, c.LeaseName)
	if err != nil {
		return err
	}
	if revision != c.seen {
		c.seen = revision
		c.seenAt = time.Now()
	}
	if current.Holder != "" && current.Holder != c.id && time.Since(c.seenAt) < c.Term {
		return errHeld
	}
	_, err = c.Leases.Put(ctx, c.LeaseName, revision, record{Holder: c.id, Until: time.Now().Add(c.Term)})
	return err
}

// release spares the next holder a term's wait, if it can.
func (c *Candidate) release(ctx context.Context) {
	c.leading.Store(false)
	ctx, cancel := context.WithTimeout(ctx, c.Term/renewals)
	defer cancel()
	// A renewal that was cut off may still arrive, and win against the first try.
	if errors.Is(c.tryRelease(ctx), store.ErrConflict) {
		_ = c.tryRelease(ctx)
	}
}

func (c *Candidate) tryRelease(ctx context.Context) error {
	current, revision, err := read(ctx, c.Leases, c.LeaseName)
	if err != nil || current.Holder != c.id {
		return err
	}
	_, err = c.Leases.Put(ctx, c.LeaseName, revision, record{})
	return err
}

// Hold acquires a lease that is free, and renews it until release is called or ctx ends.
func Hold(ctx context.Context, leases store.Table, name string, term time.Duration) (release func(), err error) {
	c := &Candidate{Leases: leases, LeaseName: name, Term: term, Healthy: func() error { return nil }, Log: slog.New(slog.DiscardHandler)}
	if err := c.tryAcquire(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}, nil
}

// Held reports whether a lease's holder may still be alive.
func Held(ctx context.Context, leases store.Table, name string) (bool, error) {
	current, _, err := read(ctx, leases, name)
	return time.Now().Before(current.Until), err
}

// AwaitChange returns once a lease has lapsed or been renewed, which tells a dead holder from a live one.
func AwaitChange(ctx context.Context, leases store.Table, name string) error {
	_, first, err := read(ctx, leases, name)
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, pollEvery, true, func(ctx context.Context) (bool, error) {
		current, revision, err := read(ctx, leases, name)
		return revision != first || time.Now().After(current.Until), err
	})
}

func read(ctx context.Context, leases store.Table, name string) (current record, revision uint64, err error) {
	revision, err = store.Read(ctx, leases, name, &current)
	return current, revision, err
}
