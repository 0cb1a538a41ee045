package clusterapi

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

const addonsGroup = "addons." + capi.Group

// binding records which ClusterResourceSets were applied to the Cluster of its name.
type binding = backend.Object[bindingFields]

type bindingFields struct {
	Spec bindingSpec `json:"spec"`
}

type bindingSpec struct {
	Bindings []boundSet `json:"bindings"`
}

type boundSet struct {
	Name string `json:"clusterResourceSetName"`
	// Resources are written back as they were read.
	Resources json.RawMessage `json:"resources,omitempty"`
}

// resourceSet takes a ClusterResourceSet out of the bindings of the live Clusters
// that it selects, and deletes a binding that lists no other.
func (t *teardown) resourceSet(ctx context.Context) error {
	t.evidence = "no binding of a Cluster that it selects lists it; what it applied stays in the workload clusters"
	selector, err := metav1.LabelSelectorAsSelector(&t.owner.Fields.Spec.ClusterSelector)
	if err != nil {
		return backend.Refuse("spec.clusterSelector of %s: %w", t.owner, err)
	}
	// To the controller, an empty selector matches nothing.
	if selector.Empty() {
		return nil
	}
	clusters, err := backend.List[struct{}](ctx, t.kubernetes, capi.Key("Cluster", t.owner.Namespace, ""), selector.String())
	if err != nil {
		return err
	}
	var emptied []child
	for _, cluster := range clusters {
		if cluster.DeletionTimestamp != nil {
			continue
		}
		key := related.Key{Group: addonsGroup, Kind: "ClusterResourceSetBinding", Namespace: cluster.Namespace, Name: cluster.Name}
		found, err := backend.Find[bindingFields](ctx, t.kubernetes, key)
		switch {
		case err != nil:
			return err
		case found == nil || !slices.ContainsFunc(found.Fields.Spec.Bindings, t.isOwner):
		case len(found.Fields.Spec.Bindings) == 1:
			emptied = append(emptied, child{metadataOf(found), true})
		default:
			t.sharedBindings = append(t.sharedBindings, found)
		}
	}
	t.then(emptied)
	return nil
}

func (t *teardown) isOwner(set boundSet) bool { return set.Name == t.owner.Name }

// unbind takes the owner out of the bindings that list other sets too.
func (t *teardown) unbind(ctx context.Context) error {
	for _, shared := range t.sharedBindings {
		var patch struct {
			Metadata struct {
				Owners []metav1.OwnerReference `json:"ownerReferences"`
			} `json:"metadata"`
			Spec bindingSpec `json:"spec"`
		}
		patch.Metadata.Owners = slices.DeleteFunc(shared.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == t.owner.UID })
		patch.Spec.Bindings = slices.DeleteFunc(shared.Fields.Spec.Bindings, t.isOwner)
		if err := shared.Patch(ctx, t.kubernetes, patch); err != nil {
			return err
		}
	}
	return nil
}
