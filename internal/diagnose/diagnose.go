// Package diagnose says why a deletion is stuck, as a graph of what waits for
// what. It reads a [View] of the cluster, and changes nothing.
//
// A diagnosis builds the graph (walk.go), then asks the root causes of each
// object, leaves first (judge.go). Each root cause is one cause_*.go file, which
// registers its check and its traits (reason.go). A [Survey] puts the same
// checks to the cluster as it would be after a deletion (future.go).
package diagnose

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

// DefaultTimeout is how long one request may take before its answer counts as unknown.
const DefaultTimeout = 8 * time.Second

// ErrNotTerminating means that nobody has asked for the object's deletion.
var ErrNotTerminating = errors.New("is not being deleted")

// Diagnoser reads the cluster afresh on every call. Client is required.
type Diagnoser struct {
	Client View
	// Catalog is the built-in one if nil.
	Catalog *catalog.Catalog
	// Now is [time.Now] if nil.
	Now func() time.Time
	// Timeout is [DefaultTimeout] if zero.
	Timeout time.Duration
	// Command starts the lastrites commands in remedies, by default "lastrites".
	Command string
	// Flags go on every command in a remedy, so that it reaches the same cluster.
	Flags []string
	// OwnFlags go on the lastrites commands alone.
	OwnFlags []string
	// TakesLive lets [Diagnoser.Target] be an object that is not being deleted.
	TakesLive bool

	sharedWorkloads *batch.Batcher[struct{}, *snapshot, []*workload]
	// gathersEvidence is for Explain, which pays for more than the root causes themselves.
	gathersEvidence bool
}

// Explain walks from an object down to its root causes. The object is the
// graph's one root, and is taken as given: read it again before each call.
func (d Diagnoser) Explain(ctx context.Context, object *kube.Object) (*Graph, error) {
	d.gathersEvidence = true
	return d.Causes(ctx, object)
}

// Causes is Explain without gathered evidence or cost, which take listing the namespace.
func (d Diagnoser) Causes(ctx context.Context, object *kube.Object) (*Graph, error) {
	w, err := d.newWalk(ctx)
	if err != nil {
		return nil, err
	}
	if err := w.checkDoomed(object); err != nil {
		return nil, err
	}
	return w.from([]*kube.Object{object})
}

// From is Causes for many objects, which are taken as doomed, and whose
// finalizers lastrites is to remove.
func (d Diagnoser) From(ctx context.Context, roots []*kube.Object) (*Graph, error) {
	w, err := d.newWalk(ctx)
	if err != nil {
		return nil, err
	}
	w.removing = true
	return w.from(roots)
}

func (w *walk) checkDoomed(object *kube.Object) error {
	if !w.TakesLive && !object.Terminating() && !w.stranded(object) {
		return fmt.Errorf("%s %w", object, ErrNotTerminating)
	}
	return nil
}

// View is the cluster as a diagnosis sees it, and can change nothing. A
// [kube.Client] is one, and documents the methods. Another can wrap it to hide
// objects. It is used concurrently.
type View interface {
	Discover(context.Context) (kube.Discovery, error)
	Find(context.Context, schema.GroupKind) (kube.Served, error)
	Version(context.Context) (*version.Version, error)

	Get(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error)
	ListMetadata(context.Context, kube.Kind, kube.Query) ([]*kube.Object, error)
	Each(ctx context.Context, kind kube.Kind, query kube.Query, visit func(*kube.Object)) error

	DryRun(context.Context, kube.Write) error
	AllowedTo(context.Context, kube.Account, kube.Access) (bool, error)
	ProbeCache(ctx context.Context, kind kube.Kind, namespace string) error
}
