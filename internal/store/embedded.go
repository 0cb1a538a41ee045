package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/lastrites/lastrites/internal/store/natsauth"
)

const (
	startPatience = time.Minute
	// unlimitedStore leaves the limit to the disk. The default is a share of the
	// space that is free at start-up, which can be less than is already stored.
	unlimitedStore = 1 << 50
	// maxPayload carries to a handler an object as large as etcd stores by default.
	maxPayload = 8 << 20
)

// ErrStopped means that the embedded server has stopped taking writes.
var ErrStopped = errors.New(
	"the embedded NATS server cannot write; free disk space, shorten --ledger-retention or fix the directory, and start again")

// embedded is a NATS server inside this process.
type embedded struct {
	dir string
	log *serverLog
	// release gives the directory up, once the server has stopped.
	release    func()
	hadReserve bool
	// removeStaging is set while batches are staged in memory.
	removeStaging atomic.Pointer[func()]

	server   *server.Server
	listener net.Listener
	// conns has each open connection as a key.
	conns sync.Map
}

func (e *embedded) start(port *natsauth.Listener) (err error) {
	if err := fixLedger(e.dir); err != nil {
		return err
	}
	e.unlinkStaging()
	options := &server.Options{
		ServerName: "lastrites", DontListen: true, NoSigs: true, MaxPayload: maxPayload,
		JetStream: true, StoreDir: e.dir, SyncAlways: true, JetStreamMaxStore: unlimitedStore,
	}
	if port != nil {
		port.Configure(options)
	}
	e.server, err = server.NewServer(options)
	if err != nil {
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
	return nil
}

func (e *embedded) connect() (net.Conn, error) {
	conn, err := e.server.InProcessConn()
	if err != nil {
		return nil, err
	}
	e.conns.Store(conn, nil)
	return conn, nil
}

func (e *embedded) admitGuests() (err error) {
	path := socketIn(e.dir)
	if err := os.RemoveAll(string(path)); err != nil {
		return err
	}
	e.listener, err = openSocket(path, net.Listen)
	if err == nil {
		go e.acceptGuests()
	}
	return err
}

// acceptGuests joins each connection on the socket to the server.
func (e *embedded) acceptGuests() {
	for {
		guest, err := e.listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer guest.Close()
			inside, err := e.connect()
			if err != nil {
				return
			}
			defer e.conns.Delete(inside)
			go func() {
				_, _ = io.Copy(inside, guest)
				_ = inside.Close()
			}()
			_, _ = io.Copy(guest, inside)
		}()
	}
}

// check fails once a write has. JetStream does not recover from that.
func (e *embedded) check() error {
	// The health check also fails when it is merely slow, or meets a stream that is being made.
	health := e.server.Healthz(&server.HealthzOptions{})
	if e.server.JetStreamEnabled() && !strings.Contains(health.Error, "write error") {
		return nil
	}
	cause := cmp.Or(e.log.lastError.Load(), &health.Error)
	return fmt.Errorf("%w (%s)", ErrStopped, *cause)
}

// stop hangs up first, so that a client sees a lost connection, which it gets
// over, and not the errors of a server that is half gone.
func (e *embedded) stop() {
	if e.listener != nil {
		_ = e.listener.Close()
	}
	for conn := range e.conns.Range {
		_ = conn.(net.Conn).Close()
	}
	if e.server != nil {
		e.server.Shutdown()
		e.server.WaitForShutdown()
	}
	if remove := e.removeStaging.Load(); remove != nil {
		e.unlinkStaging()
		(*remove)()
	}
	e.release()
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
