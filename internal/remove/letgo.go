package remove

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// ErrUnsafe means that something would be lost if the object went now. Its rescue has to save or secure that first.
var ErrUnsafe = errors.New("it is not safe to let go")

// LetGo removes every finalizer of an open rescue's object, with no cleanup.
// Protected ones go too, since each removal first shows that nothing can be lost.
// It fails with [ErrDone] if somebody else has let the object go.
func (e Editor) LetGo(ctx context.Context, rescue string) error {
	act, err := e.Ledger.Get(ctx, rescue)
	if err != nil {
		return err
	}
	if act.Action != ledger.Rescue || act.Outcome != ledger.Open || act.Saved == nil {
		return fmt.Errorf("ledger entry %s is not an open rescue", rescue)
	}
	for conflicts := 0; conflicts < maxConflicts; {
		object, err := e.safeToGo(ctx, act)
		if err != nil {
			return err
		}
		// Once a patch is sent, the object may need creating, whatever ends the command.
		sent := context.WithoutCancel(ctx)
		updated, patchErr := e.withoutFinalizer(sent, object, e.nextToGo(object))
		if patchErr == nil && len(updated.Finalizers) == 0 {
			return nil
		}
		if patchErr == nil {
			continue
		}
		current, err := e.original(sent, act)
		switch {
		case errors.Is(err, ErrDone) && !kube.Answered(patchErr):
			return nil
		case err != nil:
			return err
		case current.ResourceVersion == object.ResourceVersion:
			return fmt.Errorf("remove a finalizer: %w", patchErr)
		}
		conflicts++
	}
	return fmt.Errorf("something changed it before each of %d tries: stop its controller", maxConflicts)
}

// original reads the very object that an act is about, or fails with [ErrDone].
func (e Editor) original(ctx context.Context, act *ledger.Act) (*kube.Object, error) {
	object, err := e.Client.Get(ctx, act.Kind, act.Object.Namespace, act.Object.Name)
	if kube.Absent(err) || (err == nil && string(object.UID) != act.Object.UID) {
		return nil, ErrDone
	}
	return object, err
}

// safeToGo makes every check, and returns the version of the object that has passed.
func (e Editor) safeToGo(ctx context.Context, act *ledger.Act) (*kube.Object, error) {
	object, err := e.original(ctx, act)
	if err != nil {
		return nil, err
	}
	dependents, err := e.Dependents(ctx, object)
	if err != nil {
		return nil, err
	}
	if len(dependents) > 0 {
		return nil, fmt.Errorf("%w: %s would be collected", ErrUnsafe, dependents[0])
	}
	// Listing takes long enough for a status to change.
	object, err = e.original(ctx, act)
	if err != nil {
		return nil, err
	}
	if err := e.MayRescue(ctx, object); err != nil {
		return nil, err
	}
	if !covers(object.Kind, act.Snapshot, object.Body) {
		return nil, fmt.Errorf("%w: it has changed since its snapshot", ErrUnsafe)
	}
	return object, e.volumeRetained(ctx, object, act.Saved.Volume)
}

// covers reports whether a snapshot has all that a person wrote in an object. What a rescue itself changes is left out.
func covers(kind kube.Kind, snapshot, body []byte) bool {
	written := func(body []byte) map[string]any {
		var object unstructured.Unstructured
		if object.UnmarshalJSON(body) != nil {
			return nil
		}
		annotations := object.GetAnnotations()
		delete(annotations, marks.HoldAnnotation)
		if len(annotations) == 0 {
			annotations = nil
		}
		object.Object["metadata"] = []any{object.GetLabels(), annotations, object.GetOwnerReferences()}
		delete(object.Object, "status")
		if kind.Is(kube.Volumes) {
			unstructured.RemoveNestedField(object.Object, "spec", "persistentVolumeReclaimPolicy")
		}
		return object.Object
	}
	saved := written(snapshot)
	return saved != nil && reflect.DeepEqual(saved, written(body))
}

// VolumeOf reads the volume that an object is, or that it claims. It is nil for any other object.
func (e Editor) VolumeOf(ctx context.Context, object *kube.Object) (*kube.Object, error) {
	if object.Kind.Is(kube.Volumes) {
		return object, nil
	}
	if !object.Kind.Is(kube.Claims) {
		return nil, nil
	}
	var claim corev1.PersistentVolumeClaim
	if err := object.Decode(&claim); err != nil || claim.Spec.VolumeName == "" {
		return nil, err
	}
	volume, err := e.Client.Get(ctx, kube.Volumes, "", claim.Spec.VolumeName)
	if err != nil {
		return nil, fmt.Errorf("read its volume: %w", err)
	}
	if volume.Terminating() {
		return nil, fmt.Errorf("its volume is being deleted too, and would go with it: rescue pv/%s first", volume.Name)
	}
	return volume, nil
}

func (e Editor) volumeRetained(ctx context.Context, object *kube.Object, saved *ledger.Volume) error {
	found, err := e.VolumeOf(ctx, object)
	if found == nil {
		return err
	}
	var volume corev1.PersistentVolume
	if err := found.Decode(&volume); err != nil {
		return err
	}
	if saved == nil || saved.Name != volume.Name {
		return fmt.Errorf("%w: the ledger lacks %s", ErrUnsafe, found)
	}
	if volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain {
		return fmt.Errorf("%w: the reclaim policy of %s is not Retain", ErrUnsafe, found)
	}
	return nil
}

// nextToGo takes a finalizer whose controller waits for the others before those
// others, so that no removal gives it its turn.
func (e Editor) nextToGo(object *kube.Object) string {
	turn := func(finalizer string) int {
		switch entry := e.Catalog.Lookup(object.Kind, finalizer); {
		case entry.GoesLast:
			return 0
		case entry.SetsOff != "" || e.Catalog.Protected(object.Kind, finalizer):
			return 2
		}
		return 1
	}
	return slices.MinFunc(object.Finalizers, func(a, b string) int { return cmp.Compare(turn(a), turn(b)) })
}
