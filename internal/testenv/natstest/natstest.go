// Package natstest gives tests a real, external NATS server with JetStream.
package natstest

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"
)

// Server listens on loopback.
type Server struct {
	URL string
	// Dir has its data.
	Dir string

	options *server.Options
	running *server.Server
}

// Start takes any further settings in the syntax of nats-server's config file.
func Start(t testing.TB, config string) *Server {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, "nats.conf")
	require.NoError(t, os.WriteFile(path, []byte("listen: \"127.0.0.1:-1\"\njetstream: enabled\n"+config), 0o600))
	options, err := server.ProcessConfigFile(path)
	require.NoError(t, err)
	options.StoreDir = dir
	options.NoSigs = true
	options.NoLog = true

	s := &Server{Dir: dir, options: options}
	s.Restart(t)
	s.URL = s.running.ClientURL()
	s.options.Port = s.running.Addr().(*net.TCPAddr).Port
	return s
}

// Stop shuts the server down and keeps its data.
func (s *Server) Stop() {
	s.running.Shutdown()
	s.running.WaitForShutdown()
}

// Restart brings a stopped server back at the same URL.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	var err error
	s.running, err = server.NewServer(s.options.Clone())
	require.NoError(t, err)
	s.running.Start()
	t.Cleanup(s.Stop)
	require.True(t, s.running.ReadyForConnections(time.Minute))
}
