package remove

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/kube"
)

// recentLife is how long a right is taken to last, and a CRD is kept.
const recentLife = time.Minute

// namespacePace ignores companies, so that one read serves the releases of one and the attempts of the next.
var namespacePace = batch.Pace{First: batch.Together, Busy: 10 * time.Millisecond}

// definition is a kind's CRD, if it has one, as of some time after asked.
type definition struct {
	crd   *kube.Object
	asked time.Time
}

// reads lets checks that run together share their requests. An object or a
// namespace always comes from a request that was sent after it was asked for.
type reads struct {
	client      *kube.Client
	pages       *batch.Batcher[collection, string, map[string]*kube.Object]
	namespaces  *batch.Batcher[string, struct{}, *kube.Object]
	definitions *batch.Batcher[schema.GroupResource, struct{}, *kube.Object]
	kinds       *batch.Batcher[schema.GroupKind, struct{}, kube.Served]
	inventories *batch.Batcher[string, struct{}, *kube.Inventory]
	reviews     *batch.Batcher[kube.Access, struct{}, bool]
	// recent has the definitions, and the rights that were granted.
	recent *cache.Expiring
}

func newReads(client *kube.Client) *reads {
	return &reads{
		pages:  batch.New(batch.Promptly, pager{client, cache.NewExpiring()}.read),
		client: client, recent: cache.NewExpiring(),
		namespaces: batch.New(namespacePace, func(name string, _ []struct{}) (*kube.Object, error) {
			return client.Get(context.Background(), kube.Namespaces, "", name)
		}),
		definitions: batch.Reads(client.Definition),
		kinds:       batch.Reads(client.FindAfresh),
		inventories: batch.Reads(client.Inventory),
		reviews:     batch.Reads(client.Allowed),
	}
}

// Get takes an object from a page that it shares with others, or else asks for it by name.
func (r *reads) Get(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	// A page that fails proves nothing, and the read by name has its own error.
	page, _ := r.pages.Do(ctx, collection{kind, namespace}, name)
	if object := page[name]; object != nil {
		return object, nil
	}
	return r.client.Get(ctx, kind, namespace, name)
}

// definition reads a CRD, unless that has been done since a time.
func (r *reads) definition(ctx context.Context, resource schema.GroupResource, since time.Time) (*kube.Object, error) {
	if last, known := r.recent.Get(resource); known && last.(definition).asked.After(since) {
		return last.(definition).crd, nil
	}
	asked := time.Now()
	crd, err := r.definitions.Do(ctx, resource)
	if err == nil {
		r.recent.Set(resource, definition{crd, asked}, recentLife)
	}
	return crd, err
}

func (r *reads) allowed(ctx context.Context, access kube.Access) (bool, error) {
	if _, granted := r.recent.Get(access); granted {
		return true, nil
	}
	allowed, err := r.reviews.Do(ctx, access)
	if allowed {
		r.recent.Set(access, true, recentLife)
	}
	return allowed, err
}
