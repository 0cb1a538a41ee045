// Package capi holds the Cluster API conventions that the core handler and the
// providers' handlers share.
package capi

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// Names that Cluster API fixes.
const (
	Group               = "cluster.x-k8s.io"
	InfrastructureGroup = "infrastructure." + Group

	ClusterNameLabel  = Group + "/cluster-name"
	ControlPlaneLabel = Group + "/control-plane"
)

// ClusterName is the Cluster that an object belongs to, or empty.
func ClusterName(object metav1.Object) string {
	for _, ref := range object.GetOwnerReferences() {
		if ref.Kind == "Cluster" && strings.HasPrefix(ref.APIVersion, Group+"/") {
			return ref.Name
		}
	}
	return object.GetLabels()[ClusterNameLabel]
}

// IsControlPlane reports whether a machine is part of its cluster's control plane.
func IsControlPlane(machine metav1.Object) bool {
	_, labelled := machine.GetLabels()[ControlPlaneLabel]
	return labelled
}

// Orphaning reports whether an object was deleted with --cascade=orphan and
// the garbage collector has yet to cut its dependents loose.
func Orphaning(object metav1.Object) bool {
	return slices.Contains(object.GetFinalizers(), metav1.FinalizerOrphanDependents)
}

// NotOwned is the refusal to delete a child that does not name its owner.
func NotOwned(owner, child fmt.Stringer) error {
	return backend.Refuse("%s has no owner reference to %s, so it was left alone; if it should go too, delete it and replay", child, owner)
}

// Resource is how an object appears in a result.
func Resource[T any](object *backend.Object[T]) workers.Resource {
	return workers.Resource{Type: "kubernetes/" + object.Kind, ID: path.Join(object.Namespace, object.Name)}
}

// Delete asks for an object's deletion unless that has begun, and notes it in
// result. A held object is left, with the reason in the result's message.
func Delete[T any](ctx context.Context, cluster related.Kubernetes, object *backend.Object[T], result *workers.Result) error {
	if object.DeletionTimestamp != nil {
		return nil
	}
	switch err := cluster.Delete(ctx, object.Raw); {
	case errors.Is(err, related.ErrHeld):
		result.Message = fmt.Sprintf("cannot delete %s yet: %v", object, err)
	case err != nil:
		return fmt.Errorf("delete %s: %w", object, err)
	default:
		result.Deleted = append(result.Deleted, Resource(object))
	}
	return nil
}

// Key names an object of one of Cluster API's own kinds, or with no name all of them.
func Key(kind, namespace, name string) related.Key {
	return related.Key{Group: Group, Kind: kind, Namespace: namespace, Name: name}
}
