package remove

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
)

func (o *relatedObjects) CheckRight(ctx context.Context, verb string, body json.RawMessage) error {
	object, err := o.parse(ctx, body)
	if err != nil {
		return err
	}
	access := accessTo(object, verb)
	allowed, err := o.Client.Allowed(ctx, access)
	if allowed || err != nil {
		return err
	}
	user, err := o.Client.User(ctx)
	if err != nil {
		return err
	}
	// These are the API server's own words, from which package rbachint tells the chart's value.
	why := fmt.Sprintf("User %q cannot %s resource %q in API group %q", user, verb, access.Resource, access.Group)
	if access.Namespace != "" {
		why += fmt.Sprintf(" in the namespace %q", access.Namespace)
	}
	return workers.Terminal(workers.Refused, apierrors.NewForbidden(object.Kind.GVR().GroupResource(), object.Name, errors.New(why)))
}

func accessTo(object *kube.Object, verb string) kube.Access {
	kind := object.Kind
	access := kube.Access{Verb: verb, Group: kind.Group, Resource: kind.Resource, Namespace: object.Namespace, Name: object.Name}
	// The API server takes a request for a Namespace to be inside it.
	if kind.Is(kube.Namespaces) {
		access.Namespace = object.Name
	}
	return access
}

func (o *relatedObjects) CheckHoldsOnDeletion(ctx context.Context, bodies []json.RawMessage) error {
	var queue []*kube.Object
	for _, body := range bodies {
		object, err := o.parse(ctx, body)
		if err != nil {
			return err
		}
		queue = append(queue, object)
	}
	listing, lookup := NewListing(o.Client), marks.Remembered(o.Client.Lookup)
	seen := map[types.UID]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		object := queue[0]
		if seen[object.UID] || object.Terminating() {
			continue
		}
		seen[object.UID] = true
		if err := o.checkHoldWith(ctx, object, lookup); err != nil {
			return err
		}
		more, err := o.takenAlong(ctx, listing, object)
		if err != nil {
			return fmt.Errorf("look for a hold on what would go with %s: %w", object, err)
		}
		queue = append(queue, more...)
	}
	return nil
}

// takenAlong is what Kubernetes deletes with an object. Contents must be known in full. Dependents are looked for in the kinds
// that can be listed, so that one dead API does not stop every cleanup.
func (o *relatedObjects) takenAlong(ctx context.Context, listing *Listing, object *kube.Object) ([]*kube.Object, error) {
	kind := object.Kind
	switch {
	case kind.Is(kube.Namespaces), kind.Group == "project.openshift.io" && kind.Kind == "Project":
		contents, err := listing.inventoryOf(ctx, object.Name)
		if err != nil {
			return nil, err
		}
		return contents.Objects, related.IgnoreMetrics(contents.Incomplete())
	case kind.Is(kube.CRDs):
		return o.instances(ctx, object)
	case object.Namespace == "" && (kind.Group == "" || strings.HasSuffix(kind.Group, ".k8s.io")):
		// Most charts have a ClusterRole, which is not worth a listing of the whole cluster.
		return nil, nil
	}
	dependents, _, err := listing.Dependents(ctx, object)
	return dependents, err
}

func (o *relatedObjects) instances(ctx context.Context, crd *kube.Object) ([]*kube.Object, error) {
	served, err := o.Client.FindResource(ctx, schema.ParseGroupResource(crd.Name))
	if err != nil {
		return nil, err
	}
	return o.Client.ListStored(ctx, served, "")
}
