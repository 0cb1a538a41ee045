package queue

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"
)

const (
	// lockPatience lets a command that has the directory finish, or a service start.
	lockPatience = 5 * time.Second
	// maxSocketPath is the shortest limit among the supported systems.
	maxSocketPath = 100
	privateDir    = "private"
	// ownerURL is a placeholder, since the socket is dialled whatever the URL.
	ownerURL = "nats://owner"
)

// ErrLocked means that another process has the data directory.
var ErrLocked = errors.New("the directory is locked by another lastrites; stop that one, or use another --data-dir")

// connectLocal takes the data directory and serves it or, for a command, goes
// through the socket of the process that has it. JetStream has no lock of its
// own, and two servers on one directory lose acknowledged writes.
func (s *Store) connectLocal(ctx context.Context) error {
	dir, err := filepath.Abs(s.options.DataDir)
	if err != nil {
		return err
	}
	// The socket admits anyone who can reach it, whatever the mode of dir itself.
	private := filepath.Join(dir, privateDir)
	if err := os.MkdirAll(private, 0o700); err != nil {
		return err
	}
	lock, owner := flock.New(filepath.Join(private, "lock")), socketIn(dir)

	for giveUp := time.Now().Add(lockPatience); time.Now().Before(giveUp); {
		locked, err := lock.TryLock()
		if err != nil {
			return err
		}
		if locked {
			if s.embedded, err = startEmbedded(dir, lock, owner, s.options.Listener, s.log); err != nil {
				return err
			}
			return s.connect("", nats.InProcessServer(s.embedded.server))
		}
		if !s.options.Service && s.connect(ownerURL, owner.natsOptions()...) == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
	return ErrLocked
}

// socket is the path of a Unix socket, of any length.
type socket string

func socketIn(dataDir string) socket { return socket(filepath.Join(dataDir, privateDir, "nats.sock")) }

func (s socket) natsOptions() []nats.Option {
	return []nats.Option{nats.SetCustomDialer(s), nats.SkipHostLookup()}
}

// Dial is a [nats.CustomDialer] that goes to the socket whatever it is asked for.
func (s socket) Dial(string, string) (conn net.Conn, err error) {
	err = s.withShortPath(func(path string) error {
		conn, err = net.Dial("unix", path)
		return err
	})
	return conn, err
}

func (s socket) listen() (listener net.Listener, err error) {
	if err := os.RemoveAll(string(s)); err != nil {
		return nil, err
	}
	err = s.withShortPath(func(path string) error {
		listener, err = net.Listen("unix", path)
		return err
	})
	return listener, err
}

func (s socket) withShortPath(use func(path string) error) error {
	if len(s) <= maxSocketPath {
		return use(string(s))
	}
	temporary, err := os.MkdirTemp("", "lastrites")
	if err != nil {
		return fmt.Errorf("the path %s is too long for a socket: %w", s, err)
	}
	defer os.RemoveAll(temporary)
	link := filepath.Join(temporary, "d")
	if err := os.Symlink(filepath.Dir(string(s)), link); err != nil {
		return err
	}
	return use(filepath.Join(link, filepath.Base(string(s))))
}
