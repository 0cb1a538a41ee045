package diagnose

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/memo"
)

// remembered is a [View] that sends each request once, so that many diagnoses of
// one moment cost no more than the first. Its objects are shared, and must not be changed.
type remembered struct {
	View

	discovery memo.Map[struct{}, kube.Discovery]
	version   memo.Map[struct{}, *version.Version]
	kinds     memo.Map[schema.GroupKind, kube.Served]
	objects   memo.Map[request, []*kube.Object]
	answers   memo.Map[request, error]
	rights    memo.Map[right, bool]
}

type request struct {
	verb, name string
	kind       kube.Kind
	query      kube.Query
	write      kube.Write
}

func (r *remembered) Discover(ctx context.Context) (kube.Discovery, error) {
	return r.discovery.Get(struct{}{}, func() (kube.Discovery, error) { return r.View.Discover(ctx) })
}

func (r *remembered) Version(ctx context.Context) (*version.Version, error) {
	return r.version.Get(struct{}{}, func() (*version.Version, error) { return r.View.Version(ctx) })
}

func (r *remembered) Find(ctx context.Context, kind schema.GroupKind) (kube.Served, error) {
	return r.kinds.Get(kind, func() (kube.Served, error) { return r.View.Find(ctx, kind) })
}

func (r *remembered) Get(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	key := request{verb: "get", kind: kind, query: kube.Query{Namespace: namespace}, name: name}
	found, err := r.objects.Get(key, func() ([]*kube.Object, error) {
		object, err := r.View.Get(ctx, kind, namespace, name)
		return []*kube.Object{object}, err
	})
	if err != nil {
		return nil, err
	}
	// A snapshot takes the body off a Secret.
	return new(*found[0]), nil
}

func (r *remembered) ListMetadata(ctx context.Context, kind kube.Kind, query kube.Query) ([]*kube.Object, error) {
	return r.objects.Get(request{verb: "list", kind: kind, query: query}, func() ([]*kube.Object, error) {
		objects, err := r.View.ListMetadata(ctx, kind, query)
		return objects, UnlessRemoved(ctx, r.View, kind, err)
	})
}

func (r *remembered) Each(ctx context.Context, kind kube.Kind, query kube.Query, visit func(*kube.Object)) error {
	objects, err := r.objects.Get(request{verb: "each", kind: kind, query: query}, func() (all []*kube.Object, err error) {
		err = r.View.Each(ctx, kind, query, func(object *kube.Object) { all = append(all, object) })
		return all, UnlessRemoved(ctx, r.View, kind, err)
	})
	for _, object := range objects {
		visit(object)
	}
	return err
}

func (r *remembered) DryRun(ctx context.Context, write kube.Write) error {
	key := request{verb: "dry-run", name: string(write.Object.UID), write: write}
	key.write.Object = nil
	return r.answers.Value(key, func() error { return r.View.DryRun(ctx, write) })
}

func (r *remembered) ProbeCache(ctx context.Context, kind kube.Kind, namespace string) error {
	key := request{verb: "probe", kind: kind, name: namespace}
	return r.answers.Value(key, func() error { return r.View.ProbeCache(ctx, kind, namespace) })
}

func (r *remembered) AllowedTo(ctx context.Context, account kube.Account, a kube.Access) (bool, error) {
	key := right{account, a.Verb, a.Group, a.Resource, a.Subresource, a.Namespace, a.Name}
	return r.rights.Get(key, func() (bool, error) { return r.View.AllowedTo(ctx, account, a) })
}

// UnlessRemoved is the error of a list, or nil on proof that the kind has been removed since it was discovered.
func UnlessRemoved(ctx context.Context, view View, kind kube.Kind, listErr error) error {
	if !apierrors.IsNotFound(listErr) {
		return listErr
	}
	if _, err := view.Discover(ctx); err != nil {
		return listErr
	}
	if _, err := view.Find(ctx, kind.GroupKind()); kube.Absent(err) {
		return nil
	}
	return listErr
}
