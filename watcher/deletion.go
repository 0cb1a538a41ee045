package watcher

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
)

// Deletion is an object that has a deletionTimestamp. Its slices are shared
// between calls: do not change them.
type Deletion struct {
	// Object names it at the version at which it is being watched.
	Object events.ObjectReference
	// Resource is the plural of its kind.
	Resource string
	// Timestamp is the deletionTimestamp. A grace period puts it in the future.
	Timestamp time.Time
	// Finalizers has each name once, and includes a Namespace's spec.finalizers.
	Finalizers []string
	Owners     []metav1.OwnerReference
	// Revision changes with the object's labels, annotations, generation and the
	// fields above, but not with its status. It is the same in every process.
	Revision string
}

// Observer is told of deletions. It is called concurrently for different kinds
// and namespaces, and in order for one object. It must not block.
type Observer interface {
	// Deleting reports an object that is first seen, or whose Revision changed.
	Deleting(Deletion)
	// Gone repeats an object's last report once the API server has said that it
	// was deleted, or has left it out of a complete list.
	Gone(Deletion)
	// Lost repeats an object's last report once its kind is no longer served or
	// may no longer be listed, which proves nothing gone. If the object is seen
	// again, it is reported afresh. An outage loses nothing.
	Lost(Deletion)
}

func newDeletion(kind kube.Kind, object metav1.Object) Deletion {
	deletion := Deletion{
		Object: events.ObjectReference{
			APIVersion: kind.APIVersion(), Kind: kind.Kind,
			Namespace: object.GetNamespace(), Name: object.GetName(), UID: string(object.GetUID()),
		},
		Resource:   kind.Resource,
		Timestamp:  object.GetDeletionTimestamp().UTC(),
		Finalizers: finalizers(object),
		Owners:     object.GetOwnerReferences(),
	}
	// Encoding cannot fail: all of it was decoded from the API server's answer.
	content, _ := json.Marshal(struct {
		Deletion
		Labels, Annotations map[string]string
		Generation          int64
	}{deletion, object.GetLabels(), object.GetAnnotations(), object.GetGeneration()})
	sum := sha256.Sum256(content)
	deletion.Revision = hex.EncodeToString(sum[:12])
	return deletion
}

func finalizers(object metav1.Object) []string {
	var inSpec, all []string
	if namespace, whole := object.(*unstructured.Unstructured); whole {
		inSpec, _, _ = unstructured.NestedStringSlice(namespace.Object, "spec", "finalizers")
	}
	for _, name := range slices.Concat(object.GetFinalizers(), inSpec) {
		if !slices.Contains(all, name) {
			all = append(all, name)
		}
	}
	return all
}

// identity has the name too, because an aggregated API may give no UIDs.
type identity struct {
	namespace, name string
	uid             types.UID
}

func identify(object metav1.Object) identity {
	return identity{object.GetNamespace(), object.GetName(), object.GetUID()}
}

// tracker holds the deletions that one stream has reported and not yet closed.
type tracker struct {
	observer Observer
	open     map[identity]Deletion
}

func (t *tracker) see(kind kube.Kind, object metav1.Object) {
	id := identify(object)
	if object.GetDeletionTimestamp() == nil {
		// Restoring etcd from a backup can undo a deletion.
		t.close(id, t.observer.Lost)
		return
	}
	if deletion := newDeletion(kind, object); deletion.Revision != t.open[id].Revision {
		t.open[id] = deletion
		t.observer.Deleting(deletion)
	}
}

func (t *tracker) gone(id identity) { t.close(id, t.observer.Gone) }

func (t *tracker) loseAll() {
	for id := range t.open {
		t.close(id, t.observer.Lost)
	}
}

func (t *tracker) close(id identity, report func(Deletion)) {
	if deletion, open := t.open[id]; open {
		delete(t.open, id)
		report(deletion)
	}
}
