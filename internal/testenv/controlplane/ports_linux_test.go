package controlplane_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

func TestAFreePortGoesOnlyToAServerThatNamesIt(t *testing.T) {
	ports, err := controlplane.FreePorts(100)
	require.NoError(t, err)
	listen := func(port string) string {
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		require.NoError(t, err)
		defer listener.Close()
		_, port, err = net.SplitHostPort(listener.Addr().String())
		require.NoError(t, err)
		return port
	}

	for range 2000 {
		require.NotContains(t, ports, listen("0"))
	}
	for _, port := range ports {
		require.Equal(t, port, listen(port))
	}
}
