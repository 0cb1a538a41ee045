package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// lockPatience lets a service that is stopping finish.
	lockPatience = 5 * time.Second
	lockRetry    = 50 * time.Millisecond
	privateDir   = "private"
	// ownerLock is held by the process that serves the directory, and serviceLock by `run`.
	ownerLock   = "lock"
	serviceLock = "service.lock"
)

// ErrLocked means that another process has the data directory.
var ErrLocked = errors.New("the directory is locked by another lastrites")

// local is the way to a data directory. One process serves it, and the others
// use that one's socket: JetStream has no lock of its own, and two servers on
// one directory lose acknowledged writes. A command serves it only while nobody
// else does, and makes way for the service.
type local struct {
	dir     string
	options Options
	log     *slog.Logger
	// life ends with the store.
	life context.Context
	end  context.CancelFunc
	// following keeps a reader of new events from settling for a copy.
	following atomic.Bool
	// embedded is set while this process runs a server.
	embedded atomic.Pointer[embedded]

	// mu guards service, and the starting and stopping of embedded.
	mu      sync.Mutex
	service *flock.Flock

	linkMu sync.Mutex
	// link ends when the connection that was dialled last is replaced.
	link context.Context
	cut  context.CancelFunc
}

func (s *Store) connectLocal(ctx context.Context) error {
	dir, err := filepath.Abs(s.options.DataDir)
	if err != nil {
		return err
	}
	l := &local{dir: dir, options: s.options, log: s.log}
	l.life, l.end = context.WithCancel(context.WithoutCancel(ctx))
	l.link, l.cut = context.WithCancel(context.Background())
	s.local = l
	if err := l.prepare(ctx); err != nil {
		return err
	}
	// The client would report any failure to dial as "no servers available".
	first, err := l.await(ctx)
	if err != nil {
		return err
	}
	_ = first.Close()
	return s.connect(ownerURL, nats.SetCustomDialer(l), nats.SkipHostLookup(), nats.Timeout(requestTimeout),
		nats.RetryOnFailedConnect(!s.options.Service), nats.ReconnectWait(lockRetry), nats.ReconnectJitter(0, 0))
}

func (l *local) private(name string) string { return filepath.Join(l.dir, privateDir, name) }

func (l *local) prepare(ctx context.Context) error {
	if l.options.Access == Reads || l.options.empty {
		return nil
	}
	if l.options.Access == Amends && !hasStreams(l.dir) {
		return ErrNoStore
	}
	// The socket admits anyone who can reach it, whatever the mode of dir itself.
	if err := os.MkdirAll(l.private(""), 0o700); err != nil {
		return err
	}
	if !l.options.Service {
		return nil
	}
	patience, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	l.service = flock.New(l.private(serviceLock))
	_, err := l.service.TryLockContext(patience, lockRetry)
	if errors.Is(err, context.DeadlineExceeded) {
		holder, _ := os.ReadFile(l.private(serviceLock))
		return fmt.Errorf("%w run (%.80q); stop that one, or use another --data-dir", ErrLocked, holder)
	}
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	// Only a rival's error needs this, so a full disk is no reason to stop.
	_ = os.WriteFile(l.private(serviceLock), fmt.Appendf(nil, "process %d on %s", os.Getpid(), host), 0o600)
	return nil
}

// await outlasts a holder that is starting, stopping or copying.
func (l *local) await(ctx context.Context) (conn net.Conn, err error) {
	err = retry(ctx, lockRetry, startPatience, func() (mayPass bool, err error) {
		conn, err = l.reach()
		return errors.Is(err, ErrLocked), err
	})
	if errors.Is(err, ErrLocked) {
		return nil, fmt.Errorf("%w; stop the process that has %s open, or use another --data-dir", err, l.private(ownerLock))
	}
	return conn, err
}

// Dial is a [nats.CustomDialer], so every reconnection can take the directory over.
func (l *local) Dial(string, string) (net.Conn, error) {
	l.linkMu.Lock()
	l.cut()
	l.link, l.cut = context.WithCancel(context.Background())
	l.linkMu.Unlock()
	return l.reach()
}

func (l *local) currentLink() context.Context {
	l.linkMu.Lock()
	defer l.linkMu.Unlock()
	return l.link
}

// reach connects to whoever serves the directory, or else serves it.
func (l *local) reach() (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.life.Err(); err != nil {
		return nil, err
	}
	if running := l.embedded.Load(); running != nil {
		return running.connect()
	}
	if !l.options.Service && !l.options.empty {
		if conn, err := socketIn(l.dir).Dial("", ""); err == nil {
			return conn, nil
		}
		if l.following.Load() || l.serviceWaits() {
			return nil, ErrLocked
		}
	}
	started := &embedded{dir: l.dir, log: &serverLog{log: l.log}, release: func() {}}
	if err := l.serve(started); err != nil {
		started.stop()
		return nil, err
	}
	l.embedded.Store(started)
	return started.connect()
}

func (l *local) serviceWaits() bool {
	lock := flock.New(l.private(serviceLock), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// serve starts e, which has to be stopped even if this fails.
func (l *local) serve(e *embedded) error {
	switch {
	case l.options.empty:
		return e.startInTempDir(func(string) error { return nil })
	case l.options.Access == Reads:
		return l.serveCopy(e)
	}
	lock := flock.New(l.private(ownerLock))
	if locked, err := lock.TryLock(); !locked {
		return cmp.Or(err, ErrLocked)
	}
	e.release = func() { _ = lock.Unlock() }
	if l.options.Service || l.options.Prunes {
		e.spendReserve()
	}
	if err := e.start(l.options.Listener); err != nil {
		return err
	}
	err := e.admitGuests()
	if err == nil && !l.options.Service {
		go l.makeWay()
	}
	return err
}

// makeWay gives the directory up once the service wants it.
func (l *local) makeWay() {
	wanted := func(context.Context) (bool, error) { return l.serviceWaits(), nil }
	if wait.PollUntilContextCancel(l.life, 4*lockRetry, false, wanted) == nil {
		l.stopServing()
	}
}

func (l *local) stopServing() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if running := l.embedded.Swap(nil); running != nil {
		running.stop()
	}
}

// close must follow end, so that nothing serves the directory again.
func (l *local) close() {
	l.stopServing()
	if l.service != nil {
		_ = l.service.Unlock()
	}
}
