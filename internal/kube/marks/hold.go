// Package marks reads the marks that tell lastrites to leave an object alone:
// holds, and those of the credential guard.
package marks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/memo"
)

// The annotations that hold an object. Their presence counts, not their value.
const (
	HoldAnnotation = "lastrites.dev/hold"
	Paused         = "cluster.x-k8s.io/paused"
	DeleteForMove  = "clusterctl.cluster.x-k8s.io/delete-for-move"
)

const clusterNameLabel = "cluster.x-k8s.io/cluster-name"

// Clusters is Cluster API's Cluster, whose pause holds all that belongs to it.
var Clusters = schema.GroupKind{Group: "cluster.x-k8s.io", Kind: "Cluster"}

// Hold is a mark, and the object that carries it.
type Hold struct {
	On *kube.Object
	// Annotation is empty for a Cluster's spec.paused.
	Annotation string
	// Pause is the catalog's reason, for the pause of another controller.
	Pause string
}

func (h *Hold) String() string {
	if h.Pause != "" {
		return fmt.Sprintf("%s %s", h.On, h.Pause)
	}
	if h.Annotation == "" {
		return fmt.Sprintf("%s is paused", h.On)
	}
	return fmt.Sprintf("%s has the annotation %s", h.On, h.Annotation)
}

// Lookup reads one object with its body. [kube.Client.Lookup] is one.
type Lookup func(ctx context.Context, kind schema.GroupKind, namespace, name string) (*kube.Object, error)

// FindHold returns the hold on an object, or nil: its own, its namespace's or its
// Cluster's. With an error there may be one. Ask the catalog, which adds other controllers' pauses.
func FindHold(ctx context.Context, object *kube.Object, lookup Lookup) (*Hold, error) {
	// Cluster API keeps a pause, and the name of an object's Cluster, in the spec.
	if object.Body == nil && inClusterAPI(object.Kind.Group) {
		whole, err := lookup(ctx, object.Kind.GroupKind(), object.Namespace, object.Name)
		if kube.Absent(err) {
			return nil, nil
		}
		if err != nil {
			return nil, fmt.Errorf("look for a hold on %s: %w", object, err)
		}
		object = whole
	}
	if mark := HoldOn(object); mark != nil || object.Namespace == "" {
		return mark, nil
	}
	if mark, err := onNamed(ctx, lookup, kube.Namespaces.GroupKind(), "", object.Namespace); mark != nil || err != nil {
		return mark, err
	}
	for _, name := range ClusterNames(object) {
		if mark, err := onNamed(ctx, lookup, Clusters, object.Namespace, name); mark != nil || err != nil {
			return mark, err
		}
	}
	return nil, nil
}

func onNamed(ctx context.Context, lookup Lookup, kind schema.GroupKind, namespace, name string) (*Hold, error) {
	carrier, err := lookup(ctx, kind, namespace, name)
	if kube.Absent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("look for a hold on %s %s: %w", kind.Kind, name, err)
	}
	return HoldOn(carrier), nil
}

// HoldOn returns the hold that an object itself carries, or nil. It holds the
// object, and also a Namespace's contents and a Cluster's members. A Cluster
// needs its body.
func HoldOn(object *kube.Object) *Hold {
	for _, annotation := range []string{HoldAnnotation, Paused, DeleteForMove} {
		if _, marked := object.Annotations[annotation]; marked {
			return &Hold{On: object, Annotation: annotation}
		}
	}
	if object.Kind.GroupKind() != Clusters {
		return nil
	}
	var cluster struct {
		Spec struct {
			Paused bool `json:"paused"`
		} `json:"spec"`
	}
	// A pause that cannot be read may be a pause.
	if err := object.Decode(&cluster); err != nil || cluster.Spec.Paused {
		return &Hold{On: object}
	}
	return nil
}

// ClusterNames lists the Clusters in its own namespace that an object says it
// belongs to: by label, by owner, or by spec.clusterName if it has its body.
func ClusterNames(object *kube.Object) []string {
	if object.Namespace == "" {
		return nil
	}
	names := []string{object.Labels[clusterNameLabel]}
	for _, owner := range object.OwnerReferences {
		if schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() == Clusters {
			names = append(names, owner.Name)
		}
	}
	var member struct {
		Spec struct {
			ClusterName string `json:"clusterName"`
		} `json:"spec"`
	}
	if inClusterAPI(object.Kind.Group) && object.Decode(&member) == nil {
		names = append(names, member.Spec.ClusterName)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// inClusterAPI reports whether a group is Cluster API's or a provider's.
func inClusterAPI(group string) bool {
	return group == Clusters.Group || strings.HasSuffix(group, "."+Clusters.Group)
}

// Remembered asks for each object once, for a look at many that share a
// namespace or a Cluster.
func Remembered(lookup Lookup) Lookup {
	type key struct {
		kind            schema.GroupKind
		namespace, name string
	}
	var answers memo.Map[key, *kube.Object]
	return func(ctx context.Context, kind schema.GroupKind, namespace, name string) (*kube.Object, error) {
		return answers.Get(key{kind, namespace, name}, func() (*kube.Object, error) { return lookup(ctx, kind, namespace, name) })
	}
}
