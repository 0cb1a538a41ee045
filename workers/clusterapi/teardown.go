package clusterapi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

// object is any of Cluster API's own kinds, in v1beta1 or v1beta2.
type object = backend.Object[fields]

type fields struct {
	Spec struct {
		backing
		ClusterName     string               `json:"clusterName"`
		ProviderID      string               `json:"providerID"`
		ControlPlaneRef reference            `json:"controlPlaneRef"`
		Topology        *struct{}            `json:"topology"`
		Selector        metav1.LabelSelector `json:"selector"`
		ClusterSelector metav1.LabelSelector `json:"clusterSelector"`
		Template        struct {
			Spec backing `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

// backing names the providers' objects behind a machine.
type backing struct {
	InfrastructureRef reference `json:"infrastructureRef"`
	Bootstrap         struct {
		ConfigRef reference `json:"configRef"`
	} `json:"bootstrap"`
}

type reference struct {
	APIGroup   string `json:"apiGroup"`   // v1beta2
	APIVersion string `json:"apiVersion"` // v1beta1
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"` // v1beta1
	Name       string `json:"name"`
}

// teardown is what stands between one object and its release.
type teardown struct {
	kubernetes related.Kubernetes
	config     config
	owner      *object

	// hook describes a delete hook that has yet to finish.
	hook string
	// Each stage must be gone before the next is deleted.
	stages    [][]child
	remaining []workers.Resource
	// sharedBindings list the owner, a ClusterResourceSet, beside others.
	sharedBindings []*binding
	// evidence goes on the record when every stage is gone.
	evidence string
}

// child is an object that the owner waits for.
type child struct {
	*object
	// ours is set if the owner deletes it. Otherwise its own owner does.
	ours bool
}

// metadataOf lets an object of any kind be a child.
func metadataOf[T any](o *backend.Object[T]) *object {
	return &object{TypeMeta: o.TypeMeta, ObjectMeta: o.ObjectMeta, Raw: o.Raw}
}

func (c child) resource() workers.Resource { return capi.Resource(c.object) }

func (t *teardown) then(stage []child) {
	t.stages = append(t.stages, stage)
	t.remaining = append(t.remaining, backend.Resources(stage, child.resource)...)
}

func (t *teardown) thenOwned(ctx context.Context, kind string) error {
	children, err := t.list(ctx, kind)
	t.then(slices.DeleteFunc(children, func(c child) bool { return !c.ours }))
	return err
}

// thenSelected adds the owner's children, and those that its controller would
// adopt: they match its selector and have no controller. A selector is only the
// owner's word, so such a one is for a person to delete.
func (t *teardown) thenSelected(ctx context.Context, kind string) error {
	selector, err := metav1.LabelSelectorAsSelector(&t.owner.Fields.Spec.Selector)
	if err != nil {
		return backend.Refuse("spec.selector of %s: %w", t.owner, err)
	}
	children, err := t.list(ctx, kind)
	if err != nil {
		return err
	}
	children = slices.DeleteFunc(children, func(c child) bool {
		adoptable := metav1.GetControllerOf(c) == nil && !selector.Empty() && selector.Matches(labels.Set(c.Labels))
		return !c.ours && !adoptable
	})
	t.then(children)
	for _, c := range children {
		if !c.ours && c.DeletionTimestamp == nil {
			return capi.NotOwned(t.owner, c)
		}
	}
	return nil
}

// deletes reports whether the object behind a reference has yet to be deleted.
func (t *teardown) deletes(ref reference) bool {
	return slices.ContainsFunc(slices.Concat(t.stages...), func(c child) bool {
		return c.Kind == ref.Kind && c.Name == ref.Name && c.DeletionTimestamp == nil
	})
}

// thenReferenced adds the object that a field of the owner names. Anyone can
// write any name there, so the object must name the owner in return.
func (t *teardown) thenReferenced(ctx context.Context, field string, ref reference) error {
	if ref.Name == "" {
		return nil
	}
	group := cmp.Or(ref.APIGroup, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group)
	switch {
	case ref.Namespace != "" && ref.Namespace != t.owner.Namespace:
		return backend.Refuse("%s of %s points into namespace %q; lastrites stays in the object's own", field, t.owner, ref.Namespace)
	case !strings.HasSuffix(group, "."+capi.Group) && !slices.Contains(t.config.ProviderGroups, group):
		return backend.Refuse("%s of %s names kind %q of API group %q; if that is a provider's, "+
			"add it to providerGroups in the rule's handler.config",
			field, t.owner, ref.Kind, group)
	case ref.Kind == "" || len(validation.IsDNS1123Subdomain(ref.Name)) > 0:
		return backend.Refuse("%s of %s does not name an object: kind %q, name %q", field, t.owner, ref.Kind, ref.Name)
	}

	// A provider's spec is its own affair: only the metadata is decoded.
	key := related.Key{Group: group, Kind: ref.Kind, Namespace: t.owner.Namespace, Name: ref.Name}
	found, err := backend.Get[struct{}](ctx, t.kubernetes, key)
	switch {
	case errors.Is(err, related.ErrNotFound):
		return nil
	case errors.Is(err, related.ErrNoSuchKind):
		return t.providerMissing(field, key)
	case err != nil:
		return err
	}
	target := child{metadataOf(found), backend.Owns(t.owner, found)}
	if !target.ours && target.DeletionTimestamp == nil {
		return capi.NotOwned(t.owner, target)
	}
	t.then([]child{target})
	return nil
}

// providerMissing answers for a reference to a kind that is not installed. A bootstrap
// object stands for nothing outside the cluster; what any other did is unknown.
func (t *teardown) providerMissing(field string, key related.Key) error {
	if strings.HasSuffix(field, bootstrapRef) {
		return nil
	}
	t.remaining = append(t.remaining, workers.Resource{
		Type: "kubernetes/" + key.Kind, ID: key.Namespace + "/" + key.Name, Name: t.owner.Fields.Spec.ProviderID,
	})
	return backend.Refuse("%s of %s names kind %q, which this cluster does not define, so its infrastructure may still exist; "+
		"install the provider's CRD and replay, or check that it is gone and strip the finalizer", field, t.owner, key.Kind)
}

// members lists what belongs to a Cluster, directly or not.
func (t *teardown) members(ctx context.Context, cluster string, kinds ...string) ([]child, error) {
	var members []child
	for _, kind := range kinds {
		listed, err := t.list(ctx, kind)
		if err != nil {
			return nil, err
		}
		for _, c := range listed {
			named := c.Labels[capi.ClusterNameLabel] == cluster || c.Fields.Spec.ClusterName == cluster
			if c.ours || (cluster != "" && named) {
				members = append(members, c)
			}
		}
	}
	return members, nil
}

func (t *teardown) list(ctx context.Context, kind string) ([]child, error) {
	objects, err := backend.List[fields](ctx, t.kubernetes, capi.Key(kind, t.owner.Namespace, ""), "")
	children := make([]child, len(objects))
	for i, listed := range objects {
		children[i] = child{listed, backend.Owns(t.owner, listed)}
	}
	return children, err
}

// dismiss sets a child on its way, if that is for the owner to do.
func (t *teardown) dismiss(ctx context.Context, c child, result *workers.Result) error {
	if !c.ours {
		return nil
	}
	if err := t.liftControlPlaneHook(ctx, c); err != nil {
		return err
	}
	return capi.Delete(ctx, t.kubernetes, c.object, result)
}
