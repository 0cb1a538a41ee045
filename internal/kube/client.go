// Package kube reads a cluster without mistaking a failure for an absence.
package kube

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// Component is what lastrites calls itself, in its requests and its Events.
const Component = "lastrites"

// Client is one connection to an API server. It is safe for concurrent use.
type Client struct {
	// REST makes the requests that have no method here; see [Kind.Request].
	REST rest.Interface

	config    *rest.Config
	http      *http.Client
	metadata  metadata.Interface
	discovery *discovery.DiscoveryClient

	// listOnly holds the kinds that may be listed and not got.
	listOnly sync.Map
	// known is the last discovery.
	known atomic.Pointer[Discovery]
}

// New runs any credential plugin, and otherwise connects lazily. A config.QPS of
// zero sets no limit and leaves pacing to the API server, whose 429 answers are honoured.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = Component
	config.WarningHandler = rest.NoWarnings{}
	if config.QPS > 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(config.QPS, max(1, int(config.QPS)))
	} else {
		config.QPS = -1
	}

	if err := logIn(config); err != nil {
		return nil, err
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return sendOnce{next} })

	c := &Client{config: config}
	c.known.Store(&Discovery{})
	var err error
	c.http, err = rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c.REST, err = rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), c.http)
	if err != nil {
		return nil, err
	}
	c.metadata, err = metadata.NewForConfigAndClient(config, c.http)
	if err != nil {
		return nil, err
	}
	c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, c.http)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// logIn lets a credential plugin, which may wait for a person in a browser, take
// its time before any request's time-out runs. client-go keeps what it returns.
func logIn(config *rest.Config) error {
	if config.ExecProvider == nil {
		return nil
	}
	authenticated, err := rest.HTTPWrappersForConfig(config, unsent{})
	if err != nil {
		return err
	}
	response, err := authenticated.RoundTrip(&http.Request{URL: &url.URL{}, Header: http.Header{}})
	if err != nil {
		return fmt.Errorf("log in to %s: %w", config.Host, err)
	}
	return response.Body.Close()
}

type unsent struct{}

func (unsent) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
}

// Config is a copy of the client's settings, its shared rate limit included.
func (c *Client) Config() *rest.Config { return rest.CopyConfig(c.config) }

// Metadata lists and watches objects without their bodies.
func (c *Client) Metadata() metadata.Interface { return c.metadata }

// contactTimeout bounds what is usually the first request, so that a wrong address fails soon.
const contactTimeout = 15 * time.Second

// ClusterID is the UID of kube-system, which lasts as long as the cluster.
func (c *Client) ClusterID(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	system, err := c.Get(ctx, Namespaces, "", "kube-system")
	if err != nil {
		return "", fmt.Errorf("identify the cluster at %s by its kube-system namespace: %w", c.config.Host, err)
	}
	return string(system.UID), nil
}
