package watcher

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
)

const (
	firstRetry = 500 * time.Millisecond
	lastRetry  = time.Minute

	// believeAfter is how many times in a row a failure, or an absence from
	// discovery, must be seen before anyone is told.
	believeAfter = 2
	// believeSettlingAfter is for the failures that a change of CRD brings.
	believeSettlingAfter = 5
)

// target is what one stream watches.
type target struct {
	resource schema.GroupResource
	// namespace is empty for all. For Namespaces themselves it is a name.
	namespace string
	// unreported marks a kind that is watched only because it defines others.
	unreported bool
}

// stream keeps one target watched, through failures and changes of version.
type stream struct {
	target
	w         *Watcher
	wake      signal
	tried     chan struct{}
	markTried func()

	// These belong to the stream's goroutine.
	tracker  tracker
	position position
	retry    backoff.BackOff
	failures int

	mu     sync.Mutex
	served kube.Served
	misses int // discoveries in a row that lacked the kind
	err    error
}

func newStream(w *Watcher, target target, served kube.Served) *stream {
	s := &stream{
		target: target, w: w, served: served, wake: newSignal(), tried: make(chan struct{}),
		tracker: tracker{observer: w.observer, open: map[identity]Deletion{}},
		retry: backoff.NewExponentialBackOff(backoff.WithInitialInterval(firstRetry), backoff.WithMultiplier(2),
			backoff.WithMaxInterval(lastRetry), backoff.WithMaxElapsedTime(0)),
	}
	s.markTried = sync.OnceFunc(func() { close(s.tried) })
	return s
}

func (s *stream) run(ctx context.Context) {
	for ctx.Err() == nil {
		err := s.followAnyVersion(ctx)
		if err == nil || ctx.Err() != nil {
			continue
		}
		s.setFailure(err)
		s.markTried()
		if !s.w.server.ready(ctx) {
			s.failures = 0
		} else if retired := s.judge(err); retired {
			return
		}
		if seconds, asked := apierrors.SuggestsClientDelay(err); asked {
			pause(ctx, min(time.Duration(seconds)*time.Second, lastRetry), nil)
		}
		pause(ctx, s.retry.NextBackOff(), s.wake)
	}
}

// followAnyVersion returns nil after a watch that worked has ended. It tries
// each version because the stored one needs no conversion webhook.
func (s *stream) followAnyVersion(ctx context.Context) error {
	s.mu.Lock()
	kind, versions := s.served.Kind, s.served.Versions
	s.mu.Unlock()

	var broken, unserved error
	for _, kind.Version = range versions {
		err := s.follow(ctx, kind, patience(len(versions), s.failures), func() { s.recovered(broken) })
		if err == nil || ctx.Err() != nil {
			return nil
		}
		s.w.onError(s.resource.String())
		if apierrors.IsNotFound(err) {
			unserved = err
		} else {
			broken = cmp.Or(broken, err)
		}
		if len(versions) > 1 && !s.worthAnotherVersion(ctx, err) {
			return err
		}
	}
	return cmp.Or(broken, unserved)
}

func (s *stream) worthAnotherVersion(ctx context.Context, err error) bool {
	if interrupted(err) && s.failures < believeSettlingAfter {
		return false
	}
	return !apierrors.IsForbidden(err) && s.w.server.ready(ctx)
}

// interrupted reports whether a new watch may only have met a CRD being made or
// edited, which closes watches and starts a cache that is newer than our list.
func interrupted(err error) bool { return errors.Is(err, errClosedAtOnce) || isExpired(err) }

// recovered notes a working watch, and why a better version is not being used.
func (s *stream) recovered(passedOver error) {
	s.failures = 0
	s.retry.Reset()
	select {
	case <-s.wake: // It would cut the next failure's backoff short.
	default:
	}
	s.setFailure(nil)
	if passedOver != nil {
		s.w.troubles.raise(s, versionTrouble(s.resource), passedOver)
	} else {
		s.w.troubles.clear(s)
	}
}

// judge acts on a failure that is the kind's own, not the API server's.
func (s *stream) judge(err error) (retired bool) {
	s.failures++
	unserved := apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err)
	forbidden := apierrors.IsForbidden(err)
	if s.failures == 1 && (unserved || definesKinds(s.resource)) {
		s.w.kindsChanged.send()
	}
	if s.failures < believeAfter && !errors.Is(err, errNoAnswer) {
		return false
	}
	if (unserved || forbidden) && s.withdrawn() {
		s.lose()
		return s.w.retire(s)
	}
	if (unserved || interrupted(err)) && s.failures < believeSettlingAfter {
		return false
	}
	if unserved || (forbidden && errors.Is(err, errList)) {
		s.lose()
	} else if forbidden {
		// Whoever may list but not watch still sees deletions, at each retry.
		s.position = position{}
	}
	// Until then, Run may yet sum up every failure in one error.
	if s.w.isReady() {
		s.w.troubles.raise(s, s.blame(err), err)
	}
	return false
}

func (s *stream) blame(err error) trouble {
	switch {
	case s.unreported:
		return definitionsTrouble
	case apierrors.IsServiceUnavailable(err):
		return groupTrouble(s.resource.Group)
	default:
		return kindTrouble(s.resource)
	}
}

func (s *stream) lose() {
	s.position = position{}
	s.tracker.loseAll()
}

// offer passes on how discovery now describes the kind.
func (s *stream) offer(served kube.Served) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.misses > 0 || !slices.Equal(served.Versions, s.served.Versions) {
		s.wake.send()
	}
	s.served = served
	s.misses = 0
}

// missed notes a discovery that lacked the kind.
func (s *stream) missed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.misses++
	if s.misses == believeAfter {
		s.wake.send()
	}
}

func (s *stream) withdrawn() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.misses >= believeAfter
}

// failure is why the stream is not watching, or nil.
func (s *stream) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *stream) setFailure(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
}
