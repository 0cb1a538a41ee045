package prune

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

var (
	claimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}

	// guardedKinds hold data, or take along objects that are not the owner's.
	guardedKinds = []schema.GroupKind{
		{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"},
		{Kind: "Namespace"},
		{Kind: "PersistentVolume"},
		claimKind,
	}
)

// AllowKinds is the config field allowKinds: the guarded kinds that a cleanup may delete.
type AllowKinds []string

// Check refuses a name that would allow nothing.
func (a AllowKinds) Check() error {
	names := make([]string, len(guardedKinds))
	for i, kind := range guardedKinds {
		names[i] = kind.Kind
	}
	for _, name := range a {
		if !slices.Contains(names, name) {
			return fmt.Errorf(`field "allowKinds" takes %s, not %q; other kinds need no permission`, strings.Join(names, ", "), name)
		}
	}
	return nil
}

// objection says why an object may not be deleted, and is empty if it may.
func (a AllowKinds) objection(ctx context.Context, cluster related.Kubernetes, object *Object) (string, error) {
	kind := object.GroupVersionKind().GroupKind()
	if slices.Contains(guardedKinds, kind) && !slices.Contains(a, kind.Kind) {
		return "the config's allowKinds lacks " + kind.Kind, nil
	}
	if kind != statefulSetKind || slices.Contains(a, claimKind.Kind) {
		return "", nil
	}
	// The caller may have only its metadata.
	set, err := backend.Find[statefulSet](ctx, cluster, keyOf(object))
	if set == nil || set.Fields.Spec.Retention.WhenDeleted != "Delete" || len(set.Fields.Spec.Templates) == 0 {
		return "", err
	}
	return "its claims go with it, and the config's allowKinds lacks " + claimKind.Kind, nil
}

type statefulSet struct {
	Spec struct {
		Retention struct {
			WhenDeleted string `json:"whenDeleted"`
		} `json:"persistentVolumeClaimRetentionPolicy"`
		Templates []struct{} `json:"volumeClaimTemplates"`
	} `json:"spec"`
}
