package openstack

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// fault is an error body of any of the services. A body in another shape
// leaves it empty.
type fault struct {
	// Nova and Cinder name the key after the status.
	NotFound   faultDetail `json:"itemNotFound"`
	Conflict   faultDetail `json:"conflictingRequest"`
	BadRequest faultDetail `json:"badRequest"`
	Forbidden  faultDetail `json:"forbidden"`
	Internal   faultDetail `json:"computeFault"`

	Neutron faultDetail `json:"NeutronError"`
	Octavia string      `json:"faultstring"`
}

type faultDetail struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

func faultOf(err error) fault {
	var parsed fault
	if reply, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		_ = json.Unmarshal(reply.Body, &parsed)
	}
	return parsed
}

// statusOf is the HTTP status of a failed request, or 0 if it has none.
func statusOf(err error) int {
	reply, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	return reply.Actual
}

// notFound reports whether the service itself says that it has no such
// resource. A 404 from a proxy, or for a path that is not served, does not.
func notFound(err error) bool {
	f := faultOf(err)
	fromNeutron := f.Neutron.Type != "" && f.Neutron.Type != "HTTPNotFound"
	fromOctavia := f.Octavia != "" && f.Octavia != "Not Found"
	return statusOf(err) == http.StatusNotFound && (f.NotFound.Message != "" || fromNeutron || fromOctavia)
}

// explain gives a failed request its reason. Only the message of an OpenStack
// fault is quoted, so that no other server's reply lands in a dead letter.
func explain(action string, err error) error {
	status := statusOf(err)
	if status == 0 {
		return noReply(action, err)
	}
	f := faultOf(err)
	text := fmt.Sprintf("%s: status %d", action, status)
	if message := cmp.Or(cmp.Or(f.NotFound, f.Conflict, f.BadRequest, f.Forbidden, f.Internal, f.Neutron).Message, f.Octavia); message != "" {
		text += fmt.Sprintf(": %.300q", message)
	}
	return failed(status, errors.New(text))
}

func failed(status int, err error) error {
	switch {
	case status == http.StatusUnauthorized:
		return workers.Retryable(workers.CredentialsRejected, err)
	case status == http.StatusForbidden:
		return workers.Terminal(workers.Refused, err)
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest:
		return backend.Refuse("%w: lastrites follows no redirect", err)
	}
	return workers.Retryable(workers.CleanupFailed, err)
}

func noReply(action string, err error) error {
	var transport *url.Error
	switch {
	case errors.Is(err, errLinkLocal):
		return backend.Refuse("%s: %w", action, errLinkLocal)
	case errors.Is(err, errOddHost):
		return backend.Refuse("%s: %w", action, errOddHost)
	case errors.As(err, &transport):
		return backend.TransportError(fmt.Errorf("%s: %w", action, transport.Err))
	case errors.As(err, new(*http.MaxBytesError)):
		return backend.Refuse("%s: the reply is over %d bytes", action, maxReplyBytes)
	}
	return fmt.Errorf("%s: unreadable reply: %w", action, err)
}
