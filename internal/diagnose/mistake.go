package diagnose

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
)

// offerRescue adds the way back, where a protection holds an object that is still in use and was deleted by itself.
func (w *walk) offerRescue(n *Node, finalizer string, cause *Cause) {
	if !w.Catalog.Protected(n.Object.Kind, finalizer) || kube.Irreplaceable(n.Object.Kind) != "" || !w.deletedAlone(n.Object) {
		return
	}
	if !cause.Steps.has("rescue") {
		cause.Steps.Advice += " If it was a mistake, rescue undoes the deletion."
	}
	// Pasting a remedy must not both finish a deletion and undo it.
	cause.Steps.Commands = append(cause.Steps.Commands, w.lastrites(n.Object, "rescue").Commented())
}

// deletedAlone reports whether an object is being deleted while its namespace, its CRD and its owners are not.
func (w *walk) deletedAlone(object *kube.Object) bool {
	if !object.Terminating() {
		return false
	}
	namespace, err := w.namespaceOf(object)
	if err != nil || (namespace != nil && namespace.Terminating()) {
		return false
	}
	if defined := w.crdOf(object.Kind); defined != nil && defined.object.Terminating() {
		return false
	}
	return !slices.ContainsFunc(object.OwnerReferences, func(ref metav1.OwnerReference) bool {
		owner, err := w.find(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(), object.Namespace, ref.Name)
		return err == nil && owner.UID == ref.UID && owner.Terminating()
	})
}
