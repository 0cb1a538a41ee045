package store

import (
	"net"

	"github.com/nats-io/nats.go"
)

// Tunnel leads to a process that relays to the store, as package relay does.
type Tunnel struct {
	// Name says where the store is.
	Name string
	Open func() (net.Conn, error)
}

// Dial is a [nats.CustomDialer].
func (t *Tunnel) Dial(string, string) (net.Conn, error) { return t.Open() }

func (s *Store) connectTunnel() error {
	// The client reports a failed dial as "no servers available" if it looks like a refusal.
	first, err := s.options.Tunnel.Open()
	if err != nil {
		return err
	}
	unused := make(chan net.Conn, 1)
	unused <- first
	dialer := &Tunnel{Open: func() (net.Conn, error) {
		select {
		case conn := <-unused:
			return conn, nil
		default:
			return s.options.Tunnel.Open()
		}
	}}
	return s.connect(ownerURL, nats.SetCustomDialer(dialer), nats.SkipHostLookup(), nats.Timeout(requestTimeout))
}
