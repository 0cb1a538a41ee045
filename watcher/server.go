package watcher

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/kube"
)

const (
	probeTimeout  = 10 * time.Second
	probeFresh    = 200 * time.Millisecond
	probeInterval = time.Second
)

// server tells an outage from one kind's failure. An API server that is
// starting answers 403 and 404 for kinds that are fine, so no error can be
// judged by itself. The verdict decides what is said, never whether to retry.
type server struct {
	client   *kube.Client
	troubles *troubles
	wentDown signal
	down     atomic.Pointer[error]

	mu     sync.Mutex
	probed time.Time
	// everReady is false behind a proxy that does not pass /readyz on.
	everReady bool
}

// ready asks the API server, unless it has just been asked.
func (s *server) ready(ctx context.Context) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.probed) < probeFresh {
		return s.outage() == nil
	}
	err := s.client.REST.Get().AbsPath("/readyz").MaxRetries(0).Throttle(nil).Timeout(probeTimeout).Do(ctx).Error()
	if ctx.Err() != nil {
		return false
	}
	s.probed = time.Now()
	s.everReady = s.everReady || err == nil
	_, answered := errors.AsType[*apierrors.StatusError](err)
	if err == nil || (answered && !s.everReady) {
		s.down.Store(nil)
		s.troubles.clear(s)
		return true
	}
	s.troubles.raise(s, serverTrouble(s.client.Config().Host), err)
	err = fmt.Errorf("the API server is not ready: %w", err)
	if s.down.Swap(&err) == nil {
		s.wentDown.send()
	}
	return false
}

// outage is why the API server was not ready when last asked, or nil.
func (s *server) outage() error {
	if err := s.down.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *server) afterEachOutage(ctx context.Context, resume func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wentDown:
		}
		err := wait.PollUntilContextCancel(ctx, probeInterval, true, func(ctx context.Context) (bool, error) { return s.ready(ctx), nil })
		if err != nil {
			return
		}
		resume()
	}
}
