// Package batch runs calls together: in parallel, or as one round trip that
// concurrent callers share. Nothing is cached: every answer comes from a run
// that began after the call did.
package batch

import (
	"context"
	"sync"
	"time"
)

const (
	// Together is long enough for callers that were woken together to arrive.
	Together = 2 * time.Millisecond
	// perCaller is how long each caller of a run has the next one wait.
	perCaller = 2 * time.Millisecond
)

// Pace is how long a run waits for more callers. The zero Pace waits for none.
type Pace struct {
	// First is the wait before a key's first run.
	First time.Duration
	// Busy bounds the wait of each run that follows closely, which is the longer the busier the key is.
	Busy time.Duration
	// Company has a run begin as soon as a caller's whole company has come. A first run waits up to Busy for that.
	Company bool
}

// Promptly is the pace of what stands between a look for a hold and an attempt.
var Promptly = Pace{First: Together, Busy: 5 * time.Millisecond, Company: true}

// Batcher serves the calls for each key one batch at a time.
type Batcher[K comparable, In, Out any] struct {
	run  func(K, []In) (Out, error)
	pace Pace

	mu sync.Mutex
	// next has the round that a caller joins, for each key that is being served.
	next map[K]*round[In, Out]
}

type round[In, Out any] struct {
	inputs  []In
	callers int
	// present counts the callers of each company, and whole is signalled when one is.
	present map[*company]int
	whole   chan struct{}

	done chan struct{}
	out  Out
	err  error
}

// New returns a Batcher. No caller's context reaches run, which must bound itself.
func New[K comparable, In, Out any](pace Pace, run func(K, []In) (Out, error)) *Batcher[K, In, Out] {
	return &Batcher[K, In, Out]{run: run, pace: pace, next: map[K]*round[In, Out]{}}
}

// Reads is a Batcher for a costly read that takes only its key.
func Reads[K comparable, Out any](read func(context.Context, K) (Out, error)) *Batcher[K, struct{}, Out] {
	return New(Pace{First: Together, Busy: Together}, func(key K, _ []struct{}) (Out, error) { return read(context.Background(), key) })
}

// Do adds inputs to the key's next batch and returns that batch's result.
func (b *Batcher[K, In, Out]) Do(ctx context.Context, key K, inputs ...In) (Out, error) {
	r := b.join(ctx, key, inputs)
	select {
	case <-r.done:
		return r.out, r.err
	case <-ctx.Done():
		var none Out
		return none, ctx.Err()
	}
}

func (b *Batcher[K, In, Out]) join(ctx context.Context, key K, inputs []In) *round[In, Out] {
	b.mu.Lock()
	defer b.mu.Unlock()
	r, served := b.next[key]
	if !served {
		r = b.open(key)
	}
	r.inputs = append(r.inputs, inputs...)
	r.callers++
	wait := b.pace.First
	if c, ok := ctx.Value(companyKey{}).(*company); ok && b.pace.Company {
		wait = b.pace.Busy
		r.admit(c)
	}
	if !served {
		go b.serve(key, r, wait)
	}
	return r
}

func (b *Batcher[K, In, Out]) open(key K) *round[In, Out] {
	b.next[key] = &round[In, Out]{present: map[*company]int{}, whole: make(chan struct{}, 1), done: make(chan struct{})}
	return b.next[key]
}

func (r *round[In, Out]) admit(c *company) {
	r.present[c]++
	if r.present[c] == c.size && len(r.whole) == 0 {
		r.whole <- struct{}{}
	}
}

// serve runs a key's rounds until one has no caller.
func (b *Batcher[K, In, Out]) serve(key K, r *round[In, Out], wait time.Duration) {
	for {
		select {
		case <-r.whole:
		case <-time.After(wait):
		}
		b.mu.Lock()
		if r.callers == 0 {
			delete(b.next, key)
			b.mu.Unlock()
			return
		}
		next := b.open(key)
		b.mu.Unlock()

		r.out, r.err = b.run(key, r.inputs)
		close(r.done)
		// It shrinks by halves, since a small run is often the straggler of a large one.
		wait = min(b.pace.Busy, max(wait/2, time.Duration(r.callers)*perCaller))
		r = next
	}
}
