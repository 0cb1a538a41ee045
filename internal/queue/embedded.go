package queue

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/lastrites/lastrites/internal/isolation"
)

const (
	startPatience = time.Minute
	// guestPatience is how long a command stays for others that use its socket.
	guestPatience = 30 * time.Second
	// unlimitedStore leaves the limit to the disk. The default is a share of the
	// space that is free at start-up, which can be less than is already stored.
	unlimitedStore = 1 << 50
	// maxPayload carries to a handler an object as large as etcd stores by default.
	maxPayload = 8 << 20
)

// ErrStopped means that the embedded server has stopped taking writes.
var ErrStopped = errors.New("the embedded NATS server cannot write; free disk space or mend the directory, and start again")

// embedded is a NATS server inside this process.
type embedded struct {
	server   *server.Server
	log      *serverLog
	lock     *flock.Flock
	listener net.Listener
	guests   sync.WaitGroup
}

// startEmbedded takes over lock, which is held.
func startEmbedded(dir string, lock *flock.Flock, path socket, port *isolation.Listener, log *slog.Logger) (*embedded, error) {
	e := &embedded{lock: lock, log: &serverLog{log: log}}
	if err := e.start(dir, path, port); err != nil {
		e.stop(false)
		return nil, err
	}
	return e, nil
}

func (e *embedded) start(dir string, path socket, port *isolation.Listener) (err error) {
	options := &server.Options{
		ServerName: "lastrites", DontListen: true, NoSigs: true, MaxPayload: maxPayload,
		JetStream: true, StoreDir: dir, SyncAlways: true, JetStreamMaxStore: unlimitedStore,
	}
	if port != nil {
		port.Configure(options)
	}
	if e.server, err = server.NewServer(options); err != nil {
		return err
	}
	e.server.SetLogger(e.log, false, false)
	e.server.Start()
	if fatal := e.log.fatal.Load(); fatal != nil {
		return errors.New(*fatal)
	}
	if !e.server.ReadyForConnections(startPatience) {
		return errors.New("the embedded NATS server did not start")
	}
	if e.listener, err = path.listen(); err != nil {
		return err
	}
	e.guests.Go(e.acceptGuests)
	return nil
}

// acceptGuests joins each connection on the socket to the server.
func (e *embedded) acceptGuests() {
	for {
		guest, err := e.listener.Accept()
		if err != nil {
			return
		}
		e.guests.Go(func() {
			defer guest.Close()
			inside, err := e.server.InProcessConn()
			if err != nil {
				return
			}
			go func() {
				_, _ = io.Copy(inside, guest)
				_ = inside.Close()
			}()
			_, _ = io.Copy(guest, inside)
		})
	}
}

// check fails once a write has. JetStream does not recover from that.
func (e *embedded) check() error {
	// The health check also fails when it is merely slow, or meets a stream that is being made.
	health := e.server.Healthz(&server.HealthzOptions{})
	if e.server.JetStreamEnabled() && !strings.Contains(health.Error, "write error") {
		return nil
	}
	if cause := e.log.lastError.Load(); cause != nil {
		return fmt.Errorf("%w (%s)", ErrStopped, *cause)
	}
	return fmt.Errorf("%w (%s)", ErrStopped, health.Error)
}

func (e *embedded) stop(waitForGuests bool) {
	if e.listener != nil {
		_ = e.listener.Close()
	}
	if waitForGuests {
		left := make(chan struct{})
		go func() {
			e.guests.Wait()
			close(left)
		}()
		select {
		case <-left:
		case <-time.After(guestPatience):
		}
	}
	if e.server != nil {
		e.server.Shutdown()
		e.server.WaitForShutdown()
	}
	_ = e.lock.Unlock()
}

// serverLog keeps the server's chatter at debug level and remembers its errors,
// which come one per failed write, for the one message that reports them.
type serverLog struct {
	log              *slog.Logger
	lastError, fatal atomic.Pointer[string]
}

func (l *serverLog) Debugf(string, ...any)             {}
func (l *serverLog) Tracef(string, ...any)             {}
func (l *serverLog) Noticef(string, ...any)            {}
func (l *serverLog) Warnf(format string, args ...any)  { l.note(format, args) }
func (l *serverLog) Errorf(format string, args ...any) { l.lastError.Store(l.note(format, args)) }
func (l *serverLog) Fatalf(format string, args ...any) { l.fatal.Store(l.note(format, args)) }

func (l *serverLog) note(format string, args []any) *string {
	text := fmt.Sprintf(format, args...)
	l.log.Debug("embedded NATS", "message", text)
	return &text
}
