package guard

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/lastrites/lastrites/internal/kube"
)

// followed is a watch on one kind's metadata. What it holds may lag, so it only
// says where to look: nothing is decided on its word.
type followed struct {
	kind     kube.Kind
	informer cache.SharedInformer
}

// follow keeps of each object what trim leaves. It tells changed, if that is not
// nil, of each object that comes, changes or goes.
func follow(
	ctx context.Context, client *kube.Client, kind kube.Kind, namespace string,
	trim func(*metav1.ObjectMeta), changed func(meta *metav1.ObjectMeta, isNew bool),
) followed {
	resource := client.Metadata().Resource(kind.GVR()).Namespace(namespace)
	informer := cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return resource.List(ctx, options)
		},
		WatchFuncWithContext: resource.Watch,
	}, &metav1.PartialObjectMetadata{}, 0)
	// Neither setting can fail before the informer has started.
	_ = informer.SetTransform(func(item any) (any, error) {
		if object, ok := item.(*metav1.PartialObjectMetadata); ok {
			object.ManagedFields = nil
			trim(&object.ObjectMeta)
		}
		return item, nil
	})
	tell := func(item any, isNew bool) {
		if lost, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = lost.Obj
		}
		if object, ok := item.(*metav1.PartialObjectMetadata); ok && changed != nil {
			changed(&object.ObjectMeta, isNew)
		}
	}
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { tell(item, true) },
		UpdateFunc: func(_, item any) { tell(item, false) },
		DeleteFunc: func(item any) { tell(item, false) },
	})
	go informer.RunWithContext(ctx)
	return followed{kind, informer}
}

func (f followed) objects() (objects []*kube.Object) {
	for _, item := range f.informer.GetStore().List() {
		objects = append(objects, &kube.Object{Kind: f.kind, ObjectMeta: item.(*metav1.PartialObjectMetadata).ObjectMeta})
	}
	return objects
}
