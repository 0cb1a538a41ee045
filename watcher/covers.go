package watcher

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
)

// Covers reports whether the config's namespaces and groups include an object.
func (w *Watcher) Covers(ref events.ObjectReference) bool {
	object := kube.Object{Kind: kube.Kind{
		Group: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group, Kind: ref.Kind, Namespaced: ref.Namespace != "",
	}}
	object.Namespace, object.Name = ref.Namespace, ref.Name
	return w.scope.hasKind(object.Kind) && w.scope.hasObject(object.Kind, &object.ObjectMeta)
}
