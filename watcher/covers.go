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

// Failing lists the resources that should be watched in a namespace, or in any
// if it is empty, and are not. Their deletions go unseen.
func (w *Watcher) Failing(namespace string) map[schema.GroupResource]error {
	w.mu.Lock()
	defer w.mu.Unlock()
	failing := map[schema.GroupResource]error{}
	for _, s := range w.streams {
		elsewhere := namespace != "" && s.namespace != "" && s.namespace != namespace
		if err := s.failure(); err != nil && !s.unreported && !elsewhere {
			failing[s.resource] = err
		}
	}
	return failing
}
