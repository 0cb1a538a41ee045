package diagnose

import (
	"context"

	"github.com/lastrites/lastrites/internal/kube"
)

// From diagnoses the given objects, which become the graph's roots and are
// taken as doomed. Its causes come without gathered evidence or cost.
func (d Diagnoser) From(ctx context.Context, roots []*kube.Object) (*Graph, error) {
	cluster, err := d.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	w := newWalk(ctx, cluster, causesOnly)
	w.removing = true
	return w.from(roots)
}

// OnlyWaits reports whether a finalizer goes by itself as soon as the
// objects that it waits for are gone.
func OnlyWaits(finalizer string) bool { return listed(followed, finalizer) }
