// Package diagnose says why a deletion is stuck, as a graph of what waits for
// what. It changes nothing: the most that it sends is a server-side dry run.
package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

// DefaultTimeout is how long one request may take before its answer counts as unknown.
const DefaultTimeout = 8 * time.Second

// ErrNotTerminating means that nobody has asked for the object's deletion.
var ErrNotTerminating = errors.New("is not being deleted")

// Diagnoser reads the cluster afresh on every call. Client is required.
type Diagnoser struct {
	Client *kube.Client
	// Catalog is the built-in one if nil.
	Catalog *catalog.Catalog
	// Timeout is [DefaultTimeout] if zero.
	Timeout time.Duration
	// Command starts the lastrites commands in remedies, by default "lastrites".
	Command string
	// Flags go on every command in a remedy, so that it reaches the same cluster.
	Flags []string
	// OwnFlags go on the lastrites commands alone.
	OwnFlags []string
}

// depth is how much a diagnosis gathers beyond the root causes themselves.
type depth int

const (
	causesOnly depth = iota
	withEvidence
)

// Explain walks from an object down to its root causes. The object is the
// graph's one root, and is taken as given: read it again before each call.
func (d Diagnoser) Explain(ctx context.Context, object *kube.Object) (*Graph, error) {
	cluster, err := d.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	w := newWalk(ctx, cluster, withEvidence)
	if err := w.checkDoomed(object); err != nil {
		return nil, err
	}
	return w.from([]*kube.Object{object})
}

func (w *walk) checkDoomed(object *kube.Object) error {
	if !object.Terminating() && !w.stranded(object) {
		return fmt.Errorf("%s %w", object, ErrNotTerminating)
	}
	return nil
}

func (d Diagnoser) snapshot(ctx context.Context) (*snapshot, error) {
	d.Timeout = cmp.Or(d.Timeout, DefaultTimeout)
	d.Command = cmp.Or(d.Command, "lastrites")
	if d.Catalog == nil {
		d.Catalog = catalog.Builtin()
	}
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	discovery, err := d.Client.Discover(ctx)
	if err != nil {
		return nil, err
	}
	return newSnapshot(d, discovery), nil
}
