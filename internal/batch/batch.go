// Package batch runs calls together: in parallel, or as one round trip that
// concurrent callers share. Nothing is cached: every answer comes from a run
// that began after the call did.
package batch

import (
	"context"
	"sync"
	"time"
)

// Batcher serves the calls for each key one batch at a time.
type Batcher[K comparable, In, Out any] struct {
	run func(K, []In) (Out, error)
	// first and later are how long callers may gather: before a key's first run, and while it stays busy.
	first, later time.Duration

	mu sync.Mutex
	// next has an entry while a key's batch runs. It is nil until a caller waits.
	next map[K]*round[In, Out]
}

type round[In, Out any] struct {
	inputs  []In
	callers int
	done    chan struct{}
	out     Out
	err     error
}

// New returns a Batcher. No caller's context reaches run, which must bound itself.
func New[K comparable, In, Out any](run func(K, []In) (Out, error)) *Batcher[K, In, Out] {
	return &Batcher[K, In, Out]{run: run, next: map[K]*round[In, Out]{}}
}

// Do adds inputs to the key's next batch and returns that batch's result.
func (b *Batcher[K, In, Out]) Do(ctx context.Context, key K, inputs ...In) (Out, error) {
	b.mu.Lock()
	r, running := b.next[key]
	if r == nil {
		r = &round[In, Out]{done: make(chan struct{})}
		b.next[key] = r
	}
	r.inputs = append(r.inputs, inputs...)
	r.callers++
	b.mu.Unlock()
	if !running {
		go b.drain(key)
	}

	select {
	case <-r.done:
		return r.out, r.err
	case <-ctx.Done():
		var none Out
		return none, ctx.Err()
	}
}

func (b *Batcher[K, In, Out]) drain(key K) {
	for gather := b.first; ; {
		time.Sleep(gather)
		b.mu.Lock()
		r := b.next[key]
		if r == nil {
			delete(b.next, key)
			b.mu.Unlock()
			return
		}
		b.next[key] = nil
		b.mu.Unlock()

		r.out, r.err = b.run(key, r.inputs)
		close(r.done)
		// It shrinks by halves, since a small run is often the straggler of a large one.
		gather = min(b.later, max(gather/2, time.Duration(r.callers)*perCaller))
	}
}

// Gather has each run wait for more callers: a key's first for one time, and those
// that follow it closely for up to another, the longer the busier the key is.
func (b *Batcher[K, In, Out]) Gather(first, later time.Duration) *Batcher[K, In, Out] {
	b.first = first
	b.later = later
	return b
}

// Together is long enough for callers that were woken together to arrive.
const Together = 2 * time.Millisecond

// perCaller is how long each caller of a run has the next one wait.
const perCaller = 2 * time.Millisecond

// Reads is a Batcher for a costly read that takes only its key.
func Reads[K comparable, Out any](read func(context.Context, K) (Out, error)) *Batcher[K, struct{}, Out] {
	return New(func(key K, _ []struct{}) (Out, error) { return read(context.Background(), key) }).Gather(Together, Together)
}
