package openstack

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"syscall"
	"time"
)

const maxReplyBytes = 32 << 20

var (
	errLinkLocal = errors.New("lastrites does not call link-local addresses")
	errOddHost   = errors.New("lastrites gives a proxy only an IP address in its usual form, or a host name in ASCII")

	// oddHost is a name that a proxy could read as an address: one that ends
	// in a number, or has characters that stand for others.
	oddHost = regexp.MustCompile(`(?i)(^|\.)(\d+|0x[0-9a-f]*)\.?$|[^a-z0-9._-]`)
)

// httpClient shares no connection with another login, whose trust may differ.
func httpClient(l *login, timeout time.Duration) http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = l.tls
	transport.DialContext = (&net.Dialer{Control: refuseLinkLocal}).DialContext
	return http.Client{
		Transport: guardedTransport{Transport: transport, lookUp: net.DefaultResolver.LookupNetIP},
		Timeout:   timeout,
		// A redirect would carry the password or the token elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// refuseLinkLocal keeps a tenant's URL away from our host's metadata service.
// It sees the address after DNS has been asked.
func refuseLinkLocal(_, address string, _ syscall.RawConn) error {
	if target, err := netip.ParseAddrPort(address); err != nil || linkLocal(target.Addr()) {
		return errLinkLocal
	}
	return nil
}

func linkLocal(address netip.Addr) bool { return address.Unmap().IsLinkLocalUnicast() }

// guardedTransport checks what a proxy is asked to reach, and caps replies,
// which gophercloud reads whole.
type guardedTransport struct {
	*http.Transport
	lookUp func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

func (t guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.checkProxied(request); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	response, err := t.Transport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
	}
	return response, err
}

// checkProxied stands in for the dialer, which sees only the proxy's address.
func (t guardedTransport) checkProxied(request *http.Request) error {
	if proxy, err := t.Proxy(request); proxy == nil {
		return err
	}
	host := request.URL.Hostname()
	if address, err := netip.ParseAddr(host); err == nil {
		if linkLocal(address) {
			return errLinkLocal
		}
		return nil
	}
	if oddHost.MatchString(host) {
		return errOddHost
	}
	// Often only the proxy can resolve names, so a failure here refuses nothing.
	addresses, _ := t.lookUp(request.Context(), "ip", host)
	if slices.ContainsFunc(addresses, linkLocal) {
		return errLinkLocal
	}
	return nil
}
