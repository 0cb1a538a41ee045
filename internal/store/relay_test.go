package store_test

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

// through reaches a store by a relay that alone has its options.
func through(t *testing.T, records store.Options) store.Options {
	return store.Options{Tunnel: &store.Tunnel{Name: "the relayed store", Open: func() (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			_ = records.Relay(t.Context(), far, far)
		}()
		return near, nil
	}}}
}

func TestARelayLogsInForItsGuest(t *testing.T) {
	t.Parallel()
	external := func(authorization, login string) store.Options {
		return store.Options{URL: strings.Replace(natstest.Start(t, "authorization "+authorization).URL, "//", "//"+login+"@", 1)}
	}
	stopped := natstest.Start(t, "")
	second := natstest.Start(t, "").URL
	stopped.Stop()
	for name, options := range map[string]store.Options{
		"embedded":      {DataDir: t.TempDir(), Service: true},
		"password":      external(`{user: u, password: "p@ss"}`, "u:p%40ss"),
		"token":         external("{token: secret}", "secret"),
		"second server": {URL: stopped.URL + ", " + strings.TrimPrefix(second, "nats://")},
	} {
		direct := open(t, options)
		large := strings.Repeat(name, 10_000)
		_, err := open(t, through(t, options)).Tasks("c").Put(t.Context(), "k", 0, large)
		require.NoError(t, err, name)
		assert.Equal(t, large, read(t, direct.Tasks("c"), "k"), name)
	}
}

func TestARelayNeverStartsAStore(t *testing.T) {
	t.Parallel()
	assert.ErrorContains(t, store.Options{DataDir: t.TempDir()}.Relay(t.Context(), nil, nil), "has not opened its store")
}
