// Package lease picks one of several processes that share a store. Two can
// lead for a moment, so it only saves work: nothing may rely on it for safety.
package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/lastrites/lastrites/internal/store"
)

// Candidate stands for one office.
type Candidate struct {
	Leases store.Table
	Office string
	// Term is how long a silent leader keeps the office.
	Term time.Duration
	// Fit is nil while this process could do the work.
	Fit func() error
	Log *slog.Logger

	id      string
	leading atomic.Bool
	// A lease ages on our own clock from when we first saw it, so clocks need not agree.
	seen   uint64
	seenAt time.Time
}

type lease struct {
	// Holder is empty once the leader has resigned.
	Holder string `json:"holder"`
}

// renewals is how many times in a term the lease is renewed or looked at.
const renewals = 5

// Leading reports whether this process holds the office.
func (c *Candidate) Leading() bool { return c.leading.Load() }

// Run stands until ctx ends, and then resigns.
func (c *Candidate) Run(ctx context.Context) {
	c.id = rand.Text()
	for {
		// A store that fails is reported elsewhere, and costs the office.
		won := c.Fit() == nil && c.stand(ctx)
		if ctx.Err() == nil && c.leading.Swap(won) != won {
			c.Log.Info("leadership changed", "leading", won)
		}
		select {
		case <-ctx.Done():
			c.resign(context.WithoutCancel(ctx))
			return
		case <-time.After(c.Term / renewals):
		}
	}
}

func (c *Candidate) stand(ctx context.Context) bool {
	holder, revision, err := c.read(ctx)
	if err != nil {
		return false
	}
	if revision != c.seen {
		c.seen, c.seenAt = revision, time.Now()
	}
	if holder != "" && holder != c.id && time.Since(c.seenAt) < c.Term {
		return false
	}
	_, err = c.Leases.Put(ctx, c.Office, revision, lease{Holder: c.id})
	return err == nil
}

// resign spares the next leader a term's wait, if it can.
func (c *Candidate) resign(ctx context.Context) {
	c.leading.Store(false)
	ctx, cancel := context.WithTimeout(ctx, c.Term/renewals)
	defer cancel()
	if holder, revision, err := c.read(ctx); err == nil && holder == c.id {
		_, _ = c.Leases.Put(ctx, c.Office, revision, lease{})
	}
}

func (c *Candidate) read(ctx context.Context) (holder string, revision uint64, err error) {
	entry, err := c.Leases.Get(ctx, c.Office)
	if errors.Is(err, store.ErrNotFound) {
		return "", 0, nil
	} else if err != nil {
		return "", 0, err
	}
	var current lease
	err = entry.Decode(&current)
	return current.Holder, entry.Revision, err
}
