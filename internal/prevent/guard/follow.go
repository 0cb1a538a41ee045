package guard

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/lastrites/lastrites/internal/kube"
)

// follow watches one kind's metadata, and keeps of each object what trim leaves.
// It tells changed of each object that comes, changes or goes. What it holds may
// lag, so it only says where to look: nothing is decided on its word.
func follow(
	ctx context.Context, client *kube.Client, kind kube.Kind, namespace string,
	trim func(*metav1.ObjectMeta), changed func(meta *metav1.ObjectMeta, isNew bool),
) cache.Store {
	resource := client.Metadata().Resource(kind.GVR()).Namespace(namespace)
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return resource.List(ctx, options)
	}
	tell := func(item any, isNew bool) {
		if lost, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = lost.Obj
		}
		if object, ok := item.(*metav1.PartialObjectMetadata); ok {
			changed(&object.ObjectMeta, isNew)
		}
	}
	objects, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: &cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: resource.Watch},
		ObjectType:    &metav1.PartialObjectMetadata{},
		Transform: func(item any) (any, error) {
			if object, ok := item.(*metav1.PartialObjectMetadata); ok {
				object.ManagedFields = nil
				trim(&object.ObjectMeta)
			}
			return item, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(item any) { tell(item, true) },
			UpdateFunc: func(_, item any) { tell(item, false) },
			DeleteFunc: func(item any) { tell(item, false) },
		},
	})
	go informer.RunWithContext(ctx)
	return objects
}
