package related

import (
	"context"
	"encoding/json"
	"errors"
)

// ErrNotNow means that a Pod may be evicted later, as when its disruption budget has no room.
var ErrNotNow = errors.New("cannot be evicted yet")

// Drainer is the part of [Kubernetes] that empties a Node.
type Drainer interface {
	// PodsOn returns the Pods that are bound to a Node, in every namespace.
	PodsOn(ctx context.Context, node string) ([]json.RawMessage, error)
	// Evict asks a Pod to stop, and fails with [ErrNotNow] where a deletion would
	// break its disruption budget. A Pod that is gone or already terminating is a success.
	Evict(ctx context.Context, pod json.RawMessage) error
}
