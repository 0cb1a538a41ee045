package openstack

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Every request ends at the test's own proxy, which forwards nothing, and no
// name is looked up.
func TestAProxyIsNotAskedForALinkLocalAddress(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	t.Cleanup(proxy.Close)
	proxyURL, err := url.Parse(proxy.URL)
	require.NoError(t, err)
	transport := httpClient(&login{}, time.Minute).Transport.(guardedTransport)
	transport.Proxy = http.ProxyURL(proxyURL)
	transport.lookUp = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		if host != "alias.example" {
			return nil, errors.New("no such host")
		}
		return []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("169.254.0.1")}, nil
	}

	for host, refusal := range map[string]error{
		"169.254.0.1":          errLinkLocal,
		"[::ffff:169.254.0.1]": errLinkLocal,
		"[fe80::1]:5000":       errLinkLocal,
		"alias.example":        errLinkLocal,
		"2851995649":           errOddHost,
		"0xA9FE0001":           errOddHost,
		"169.254.1.":           errOddHost,
		"169。254。0。1":          errOddHost,
		"192.0.2.1:5000":       nil,
		"keystone.example":     nil,
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+host+"/v3", nil)
		require.NoError(t, err)
		response, err := transport.RoundTrip(request)
		if err == nil {
			require.NoError(t, response.Body.Close())
		}
		assert.ErrorIs(t, err, refusal, host)
	}
}
