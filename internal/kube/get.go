package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/lastrites/lastrites/internal/related"
)

// requestTimeout outlasts an admission webhook's longest time-out.
const requestTimeout = 35 * time.Second

// The two proofs of absence. Every other error means unknown.
var (
	ErrNotFound   = related.ErrNotFound
	ErrNoSuchKind = related.ErrNoSuchKind
)

// Absent reports whether err proves that the object does not exist.
func Absent(err error) bool { return errors.Is(err, ErrNotFound) || errors.Is(err, ErrNoSuchKind) }

// Do sends a request and returns the body of the answer.
func Do(ctx context.Context, request *rest.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

// Get reads one object, at another version if this one is no longer served.
func (c *Client) Get(ctx context.Context, kind Kind, namespace, name string) (*Object, error) {
	object, err := c.get(ctx, kind, namespace, name)
	if !apierrors.IsNotFound(err) {
		return object, err
	}
	served, err := c.FindAfresh(ctx, kind.GroupKind())
	if err != nil {
		return nil, err
	}
	return c.get(ctx, served.Kind, namespace, name)
}

func (c *Client) get(ctx context.Context, kind Kind, namespace, name string) (*Object, error) {
	if _, only := c.listOnly.Load(kind.GroupKind()); only {
		if object, err := c.getByList(ctx, kind, namespace, name); !apierrors.IsForbidden(err) {
			return object, err
		}
		c.listOnly.Delete(kind.GroupKind())
	}
	body, err := Do(ctx, kind.Request(c.REST.Get(), namespace).Name(name))
	if apierrors.IsForbidden(err) {
		if object, listErr := c.getByList(ctx, kind, namespace, name); !apierrors.IsForbidden(listErr) {
			c.listOnly.Store(kind.GroupKind(), true)
			return object, listErr
		}
	}
	if isMissing(err, name) {
		return nil, fmt.Errorf("%s %q %w", kind, name, ErrNotFound)
	}
	if err != nil {
		return nil, err
	}
	return NewObject(kind, body)
}

// getByList needs only the right to list. That is all the service has on most
// kinds, because `get` on a wildcard also opens pods/exec and nodes/proxy.
func (c *Client) getByList(ctx context.Context, kind Kind, namespace, name string) (*Object, error) {
	if name == "" || (kind.Namespaced && namespace == "") {
		return nil, fmt.Errorf("get %s: a name and its namespace are needed", kind)
	}
	objects, err := c.List(ctx, kind, Query{Namespace: namespace, Fields: named(name), unretried: true})
	switch {
	case cacheNotReady(err):
		// A dead conversion webhook makes that last. A page with no selector is read from etcd.
		objects, err = c.List(ctx, kind, Query{Namespace: namespace})
	case err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err):
		objects, err = c.List(ctx, kind, Query{Namespace: namespace, Fields: named(name)})
	}
	if err != nil {
		return nil, err
	}
	// An aggregated API may ignore the selector.
	for _, object := range objects {
		if object.Name == name {
			return object, nil
		}
	}
	return nil, fmt.Errorf("%s %q %w", kind, name, ErrNotFound)
}

func named(name string) string { return fields.OneTermEqualSelector("metadata.name", name).String() }

// CacheNotReady is all that an API server before 1.33 says of a cache that does not fill.
const CacheNotReady = "storage is (re)initializing"

func cacheNotReady(err error) bool {
	return apierrors.IsTooManyRequests(err) && strings.Contains(err.Error(), CacheNotReady)
}

// Lookup is Get for a kind at whichever version can be read.
func (c *Client) Lookup(ctx context.Context, kind schema.GroupKind, namespace, name string) (*Object, error) {
	served, err := c.Find(ctx, kind)
	if err != nil {
		return nil, err
	}
	return InAnyVersion(served, func(kind Kind) (*Object, error) { return c.Get(ctx, kind, namespace, name) })
}

// isMissing tells a missing object from an unserved path. Both are a 404, but
// only the first is a Status from storage that names the object.
func isMissing(err error, name string) bool {
	var status *apierrors.StatusError
	if !errors.As(err, &status) || !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Name == name
}
