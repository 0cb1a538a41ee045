package store

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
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

// Dial is a [nats.CustomDialer] that goes to the socket whatever it is asked for.
func (s socket) Dial(string, string) (net.Conn, error) { return openSocket(s, net.Dial) }

// openSocket goes through a short link to a path that is too long.
func openSocket[T any](s socket, open func(network, path string) (T, error)) (none T, err error) {
	if len(s) <= maxSocketPath {
		return open("unix", string(s))
	}
	temporary, err := os.MkdirTemp("", "lastrites")
	if err != nil {
		return none, fmt.Errorf("the path %s is too long for a socket: %w", s, err)
	}
	defer os.RemoveAll(temporary)
	link := filepath.Join(temporary, "d")
	if err := os.Symlink(filepath.Dir(string(s)), link); err != nil {
		return none, err
	}
	return open("unix", filepath.Join(link, filepath.Base(string(s))))
}
