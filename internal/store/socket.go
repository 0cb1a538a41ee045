package store

import (
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
)

const (
	// maxSocketPath is the shortest limit among the supported systems.
	maxSocketPath = 100
	// ownerURL is a placeholder, since the socket is dialled whatever the URL.
	ownerURL = "nats://owner"
)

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
