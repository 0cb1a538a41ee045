package rescue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// creatable is an object without what the API server sets, and without what ties it to its old UID.
func creatable(kind kube.Kind, body []byte) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(body); err != nil {
		return nil, fmt.Errorf("decode the snapshot: %w", err)
	}
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "selfLink", "managedFields",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	if object.GetAnnotations()[marks.HoldAnnotation] == remove.RescueHold {
		dropAnnotations(object, marks.HoldAnnotation)
	}
	switch kind.GroupKind() {
	case kube.Claims.GroupKind():
		// With these, a claim that its volume does not name yet is Lost.
		dropAnnotations(object, "pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller")
	case jobs:
		// A generated selector holds the old UID, as the labels of its Pods do. Only a manual one may.
		return object, unstructured.SetNestedField(object.Object, true, "spec", "manualSelector")
	}
	return object, nil
}

func dropAnnotations(object *unstructured.Unstructured, names ...string) {
	for _, name := range names {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", name)
	}
	if len(object.GetAnnotations()) == 0 {
		object.SetAnnotations(nil)
	}
}

// copyOf is what a rescue creates. It is held until the rescue ends, which also shows whose it is.
func copyOf(kind kube.Kind, body []byte, saved *ledger.Saved) (*unstructured.Unstructured, error) {
	object, err := creatable(kind, body)
	if err != nil {
		return nil, err
	}
	object.SetFinalizers(slices.DeleteFunc(slices.Clone(saved.Finalizers), func(finalizer string) bool {
		return finalizer == metav1.FinalizerDeleteDependents || finalizer == metav1.FinalizerOrphanDependents
	}))
	err = unstructured.SetNestedField(object.Object, remove.RescueHold, "metadata", "annotations", marks.HoldAnnotation)
	if err != nil || !kind.Is(kube.Volumes) {
		return object, err
	}
	return object, unstructured.SetNestedField(object.Object, retain, "spec", "persistentVolumeReclaimPolicy")
}

// keepLiveOwners drops the references for which an object would be collected. With no client, that is all of them.
func keepLiveOwners(ctx context.Context, client *kube.Client, object *unstructured.Unstructured) (dead []metav1.OwnerReference, err error) {
	var live []metav1.OwnerReference
	for _, ref := range object.GetOwnerReferences() {
		var owner *kube.Object
		if client != nil {
			owner, err = remove.Owner(ctx, client.Lookup, object.GetNamespace(), ref)
		}
		switch {
		case err != nil:
			return nil, err
		case owner == nil || owner.Terminating():
			dead = append(dead, ref)
		default:
			live = append(live, ref)
		}
	}
	object.SetOwnerReferences(live)
	return dead, nil
}

// Manifest is an act's snapshot as kubectl create takes it, with what a person
// should know before that. The client may be nil.
func Manifest(
	ctx context.Context, client *kube.Client, known *catalog.Catalog, act *ledger.Act,
) (object *unstructured.Unstructured, notes []string, err error) {
	if act.Snapshot == nil {
		return nil, nil, fmt.Errorf("ledger entry %s, a %s, has no snapshot", act.ID, act.Action)
	}
	if act.Kind.Is(kube.Secrets) {
		return nil, nil, errors.New("the ledger holds no Secret's data, so it cannot give a manifest for one")
	}
	object, err = creatable(act.Kind, act.Snapshot)
	if err != nil {
		return nil, nil, err
	}
	notes = []string{"This is only the object: " + notUndone + "."}
	delete(object.Object, "status")
	if finalizers := object.GetFinalizers(); len(finalizers) > 0 {
		notes = append(notes, "Its finalizers are left for its controllers to add: "+strings.Join(finalizers, ", ")+".")
		object.SetFinalizers(nil)
	}
	if paths := known.SecretPaths(act.Kind.GroupKind()); len(paths) > 0 {
		notes = append(notes, "The ledger holds neither its annotations nor "+strings.Join(paths, ", ")+": add those that it had.")
	}
	dead, err := keepLiveOwners(ctx, client, object)
	for _, ref := range dead {
		notes = append(notes, fmt.Sprintf("Its owner %s %s is left out, since it is not known to be alive.", ref.Kind, ref.Name))
	}
	return object, append(notes, unbind(act.Kind, object)...), err
}

// unbind takes out of a manifest what would be refused, or would have a volume reclaimed.
func unbind(kind kube.Kind, object *unstructured.Unstructured) (notes []string) {
	switch kind.GroupKind() {
	case kube.Volumes.GroupKind():
		// A volume that names a claim which has gone is reclaimed at once.
		unstructured.RemoveNestedField(object.Object, "spec", "claimRef", "uid")
		unstructured.RemoveNestedField(object.Object, "spec", "claimRef", "resourceVersion")
	case kube.Claims.GroupKind():
		if volume, _, _ := unstructured.NestedString(object.Object, "spec", "volumeName"); volume != "" {
			return []string{"It stays Pending unless the volume " + volume + " is still there, with no uid in its claimRef."}
		}
	}
	return nil
}
