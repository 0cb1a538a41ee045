package console

import (
	"context"
	"maps"
	"sync"
	"time"
)

const (
	// lookRest keeps the console idle for most of the time, however slow a large cluster makes each look.
	lookRest = 4
	// lookTimeout ends a look at something that has stopped answering.
	lookTimeout = 5 * time.Minute
	// outdatedAfter is how long past its due a look may be before a page would rather wait for the next.
	outdatedAfter = 10 * time.Second
	// forgetAfter frees what no page has asked for.
	forgetAfter = 5 * time.Minute
)

// sight is how the looks at something have gone.
type sight struct {
	// At is when the last look that succeeded began, and is zero if none has.
	At time.Time
	// Err is the last look's.
	Err error
	// Late means that it is outdated, and the next look has not ended.
	Late bool
}

func (s sight) loaded() bool  { return !s.At.IsZero() }
func (s sight) loading() bool { return !s.loaded() && s.Err == nil }

// seen is the last value that could be read. It is shared, and so never changed.
type seen[T any] struct {
	sight
	value T
}

// pace is how fresh a page wants something.
type pace struct {
	// every is the shortest rest between looks.
	every time.Duration
	// changed is when the console itself last changed anything. Looks from before that are outdated.
	changed time.Time
	// patience is how long after its start a look is waited for, where there is only an outdated one or none.
	patience time.Duration
}

// looks keeps slow reads out of pages' way. Nothing is read unless a page asks, and each thing by one look at a time.
type looks[K comparable, T any] struct {
	mu  sync.Mutex
	all map[K]*look[T]
}

type look[T any] struct {
	seen[T]
	// began and ended are those of the last look that has ended.
	began, ended, asked time.Time
	// running is closed when the look that started at runningSince ends, and is nil between looks.
	running      chan struct{}
	runningSince time.Time
}

// get returns what was last seen, and starts a look if one is due. That is given the last value, and lasts at most as long as life.
func (l *looks[K, T]) get(life context.Context, key K, p pace, read func(ctx context.Context, last T) (T, error)) seen[T] {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := l.find(key)
	overdue := time.Since(found.ended.Add(max(p.every, lookRest*found.ended.Sub(found.began))))
	outdated := found.began.Before(p.changed) || overdue > outdatedAfter
	if found.running == nil && (outdated || overdue >= 0) {
		l.start(life, found, read)
	}
	if !outdated {
		return found.seen
	}
	l.await(found.running, time.Until(found.runningSince.Add(p.patience)))
	latest := found.seen
	latest.Late = found.running != nil
	return latest
}

func (l *looks[K, T]) find(key K) *look[T] {
	maps.DeleteFunc(l.all, func(_ K, old *look[T]) bool { return old.running == nil && time.Since(old.asked) > forgetAfter })
	if l.all == nil {
		l.all = map[K]*look[T]{}
	}
	if l.all[key] == nil {
		l.all[key] = &look[T]{}
	}
	l.all[key].asked = time.Now()
	return l.all[key]
}

func (l *looks[K, T]) start(life context.Context, at *look[T], read func(context.Context, T) (T, error)) {
	at.running = make(chan struct{})
	at.runningSince = time.Now()
	last := at.value
	go func() {
		ctx, cancel := context.WithTimeout(life, lookTimeout)
		defer cancel()
		value, err := read(ctx, last)

		l.mu.Lock()
		defer l.mu.Unlock()
		at.began, at.ended = at.runningSince, time.Now()
		at.Err = err
		if err == nil {
			at.value, at.At = value, at.began
		}
		close(at.running)
		at.running = nil
	}()
}

// await lets go of the lock meanwhile.
func (l *looks[K, T]) await(ended <-chan struct{}, patience time.Duration) {
	l.mu.Unlock()
	defer l.mu.Lock()
	select {
	case <-ended:
	case <-time.After(patience):
	}
}
