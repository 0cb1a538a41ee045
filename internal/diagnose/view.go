package diagnose

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/lastrites/lastrites/internal/kube"
)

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
	ProbeCache(ctx context.Context, kind kube.Kind, namespace string) error
}
