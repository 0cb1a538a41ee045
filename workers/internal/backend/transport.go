package backend

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"

	"github.com/lastrites/lastrites/workers"
)

const idleConnectionsPerHost = 64

var errNoCertificate = errors.New("holds no PEM certificate")

// TransportError gives a reason to the error of a request that got no HTTP
// reply. Policy may strip on [workers.Unreachable], so that is kept for
// silence: a bad certificate or another protocol is something answering.
func TransportError(err error) error {
	if silent(err) {
		return workers.Retryable(workers.Unreachable, err)
	}
	return workers.Retryable(workers.CleanupFailed, err)
}

func silent(err error) bool {
	var (
		certificate *tls.CertificateVerificationError
		notTLS      tls.RecordHeaderError
		operation   *net.OpError
		network     net.Error
	)
	switch {
	case errors.Is(err, context.Canceled), errors.As(err, &certificate), errors.As(err, &notTLS):
		return false
	case errors.As(err, &operation):
		// crypto/tls reports the alerts that it receives and sends this way.
		return operation.Op != "remote error" && operation.Op != "local error"
	case errors.Is(err, io.EOF), errors.Is(err, context.DeadlineExceeded):
		return true
	}
	return errors.As(err, &network) && network.Timeout()
}

// transports keeps connections open between attempts. It is keyed by the CA
// bundle, so a rotated CA takes effect at once; only administrators add keys.
var transports sync.Map

// transportTrusting trusts the PEM bundle alone or, with none, the system's.
func transportTrusting(bundle string) (*http.Transport, error) {
	if cached, found := transports.Load(bundle); found {
		return cached.(*http.Transport), nil
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns = 0
	transport.MaxIdleConnsPerHost = idleConnectionsPerHost
	if bundle != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(bundle)) {
			return nil, errNoCertificate
		}
	}
	cached, _ := transports.LoadOrStore(bundle, transport)
	return cached.(*http.Transport), nil
}
