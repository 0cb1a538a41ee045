// Package intake turns what the watcher sees into tasks and deletion events,
// and keeps the stored tasks in step with the cluster.
package intake

import (
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/watcher"
)

type presence int

const (
	present presence = iota
	// lost objects count as present until a read proves otherwise.
	lost
	gone
)

// tracked is an object that is being deleted.
type tracked struct {
	// object lacks the guard's finalizer, which is never a task.
	object    *kube.Object
	firstSeen time.Time
	guarded   bool
	revision  string
	presence  presence
	synced    synced
}

// sameDeletion is false for an object that a restore of etcd brought back, and that was deleted again.
func (t *tracked) sameDeletion(object *kube.Object) bool {
	return t.object != nil && t.object.DeletionTimestamp.Equal(object.DeletionTimestamp)
}

// synced is what the store has been told of an object.
type synced struct {
	announced  bool
	revision   string
	finalizers []string
}

// Index is the watcher's observer. It holds the objects that are being deleted.
type Index struct {
	changed workqueue.TypedRateLimitingInterface[types.UID]

	mu      sync.Mutex
	objects map[types.UID]*tracked
	byOwner map[types.UID]map[types.UID]bool
}

// NewIndex returns an Index, which an [Intake] must drain.
func NewIndex() *Index {
	return &Index{
		changed: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](firstRetry, lastRetry)),
		objects: map[types.UID]*tracked{}, byOwner: map[types.UID]map[types.UID]bool{},
	}
}

// Deleting implements [watcher.Observer].
func (x *Index) Deleting(d watcher.Deletion) { x.observe(d, present) }

// Gone implements [watcher.Observer].
func (x *Index) Gone(d watcher.Deletion) { x.observe(d, gone) }

// Lost implements [watcher.Observer].
func (x *Index) Lost(d watcher.Deletion) { x.observe(d, lost) }

func (x *Index) observe(d watcher.Deletion, now presence) {
	object := objectOf(d)
	object.Finalizers = slices.DeleteFunc(slices.Clone(d.Finalizers), func(name string) bool { return name == marks.GuardFinalizer })
	x.mu.Lock()
	defer x.mu.Unlock()
	t := x.objects[object.UID]
	if t == nil {
		t = &tracked{}
		x.objects[object.UID] = t
	} else {
		x.unlink(t.object)
	}
	if !t.sameDeletion(object) {
		t.firstSeen = time.Now()
	}
	t.object = object
	t.revision = d.Revision
	t.presence = now
	t.guarded = len(object.Finalizers) < len(d.Finalizers)
	if now != gone {
		x.link(object)
	}
	x.changed.Add(object.UID)
}

func objectOf(d watcher.Deletion) *kube.Object {
	kind := schema.FromAPIVersionAndKind(d.Object.APIVersion, d.Object.Kind)
	return &kube.Object{
		Kind: kube.Kind{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Resource: d.Resource, Namespaced: d.Object.Namespace != ""},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Object.Namespace, Name: d.Object.Name, UID: types.UID(d.Object.UID),
			DeletionTimestamp: &metav1.Time{Time: d.Timestamp}, OwnerReferences: d.Owners,
		},
	}
}

func (x *Index) link(object *kube.Object) {
	for _, owner := range object.OwnerReferences {
		if x.byOwner[owner.UID] == nil {
			x.byOwner[owner.UID] = map[types.UID]bool{}
		}
		x.byOwner[owner.UID][object.UID] = true
	}
}

func (x *Index) unlink(object *kube.Object) {
	for _, owner := range object.OwnerReferences {
		delete(x.byOwner[owner.UID], object.UID)
		if len(x.byOwner[owner.UID]) == 0 {
			delete(x.byOwner, owner.UID)
		}
	}
}

// OwnedBy returns the objects being deleted that name owner in an owner reference.
func (x *Index) OwnedBy(owner types.UID) []*kube.Object {
	x.mu.Lock()
	defer x.mu.Unlock()
	var dependents []*kube.Object
	for uid := range x.byOwner[owner] {
		dependents = append(dependents, x.objects[uid].object)
	}
	return dependents
}

// FirstSeen is when the watch first showed an object's deletion, or now if it has not.
func (x *Index) FirstSeen(object *kube.Object) time.Time {
	if t, _ := x.get(object.UID); t.sameDeletion(object) {
		return t.firstSeen
	}
	return time.Now()
}

// Guarded returns the objects being deleted that have the guard's finalizer.
func (x *Index) Guarded() (objects []*kube.Object) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, t := range x.objects {
		if t.guarded && t.presence != gone {
			objects = append(objects, t.object)
		}
	}
	return objects
}

func (x *Index) get(uid types.UID) (tracked, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if t := x.objects[uid]; t != nil {
		return *t, true
	}
	return tracked{}, false
}

// remember stores how far an object was synced, or forgets one that is gone
// and has not been seen again since.
func (x *Index) remember(t tracked) {
	x.mu.Lock()
	defer x.mu.Unlock()
	current := x.objects[t.object.UID]
	if t.presence == gone && current.presence != present {
		x.unlink(current.object)
		delete(x.objects, t.object.UID)
		return
	}
	current.synced = t.synced
}
