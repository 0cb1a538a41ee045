package remove

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
)

var errReadOnly = errors.New("nothing may be changed while a plan is being made")

// Related is a handler's way to the objects around a task. With no ledger it
// only reads.
func (r *Remover) Related(t *task.Task) related.Kubernetes {
	return &relatedObjects{remover: r, target: t.Target, rule: t.Rule, handler: t.Handler, purpose: "for the cleanup of " + t.Object().String()}
}

// Delete deletes an object for a person, unless it is held, with the ledger
// around it. The object needs its body.
func (r *Remover) Delete(ctx context.Context, object *kube.Object, purpose string) error {
	return (&relatedObjects{remover: r, purpose: purpose}).Delete(ctx, object.Body)
}

type relatedObjects struct {
	remover                *Remover
	target                 task.Target
	rule, handler, purpose string
}

func keyed(served kube.Served, key related.Key) kube.Kind {
	served.Version = cmp.Or(key.Version, served.Version)
	return served.Kind
}

func (k *relatedObjects) Get(ctx context.Context, key related.Key) (body json.RawMessage, err error) {
	err = k.remover.withKind(ctx, schema.GroupKind{Group: key.Group, Kind: key.Kind}, func(served kube.Served) error {
		if key.Version != "" && !slices.Contains(served.Versions, key.Version) {
			key.Version = ""
		}
		object, err := k.remover.Client.Get(ctx, keyed(served, key), key.Namespace, key.Name)
		if err == nil {
			body = object.Body
		}
		return err
	})
	return body, err
}

func (k *relatedObjects) List(ctx context.Context, key related.Key, selector string) (bodies []json.RawMessage, err error) {
	err = k.remover.withKind(ctx, schema.GroupKind{Group: key.Group, Kind: key.Kind}, func(served kube.Served) error {
		objects, err := k.remover.Client.List(ctx, keyed(served, key), kube.Query{Namespace: key.Namespace, Labels: selector})
		for _, object := range objects {
			bodies = append(bodies, object.Body)
		}
		return err
	})
	return bodies, err
}

func (k *relatedObjects) Create(ctx context.Context, body json.RawMessage) (created json.RawMessage, err error) {
	object, err := k.parse(ctx, body)
	if err != nil {
		return nil, err
	}
	err = k.change(ctx, ledger.Create, object, nil, func(ctx context.Context) error {
		created, err = kube.Do(ctx, object.Kind.Request(k.remover.Client.REST.Post(), object.Namespace).
			SetHeader("Content-Type", "application/json").Body([]byte(body)))
		return err
	})
	return created, err
}

func (k *relatedObjects) Delete(ctx context.Context, body json.RawMessage) error {
	seen, err := k.parse(ctx, body)
	if err != nil {
		return err
	}
	// The handler's copy may predate a hold.
	object, err := k.undeleted(ctx, seen)
	if object == nil {
		return err
	}
	err = k.change(ctx, ledger.Delete, object, nil, func(ctx context.Context) error { return k.deleteDespiteWrites(ctx, object) })
	if errors.Is(err, errDeletedAlready) {
		return nil
	}
	return err
}

// undeleted reads an object again. It is nil if somebody has deleted it.
func (k *relatedObjects) undeleted(ctx context.Context, seen *kube.Object) (*kube.Object, error) {
	object, err := k.remover.Client.Get(ctx, seen.Kind, seen.Namespace, seen.Name)
	if kube.Absent(err) {
		return nil, nil
	}
	if err != nil || object.UID != seen.UID || object.Terminating() {
		return nil, err
	}
	return object, nil
}

// deleteDespiteWrites repeats the hold check each time that the object has changed.
func (k *relatedObjects) deleteDespiteWrites(ctx context.Context, object *kube.Object) error {
	for range maxConflicts {
		failure := k.remover.Client.DeleteUnchanged(ctx, object)
		if !apierrors.IsConflict(failure) && !apierrors.IsNotFound(failure) {
			return failure
		}
		current, err := k.undeleted(ctx, object)
		switch {
		case err != nil:
			return unwritten{err}
		case current == nil:
			return unwritten{errDeletedAlready}
		case current.ResourceVersion == object.ResourceVersion:
			return failure
		}
		if err := k.checkHold(ctx, current); err != nil {
			return unwritten{err}
		}
		object = current
	}
	return unwritten{fmt.Errorf("%s was not deleted, because something changed it before each of %d tries", object, maxConflicts)}
}

var errDeletedAlready = errors.New("somebody else deleted it first")

// unwritten marks the failure of a write that certainly had no effect.
type unwritten struct{ error }

func (u unwritten) Unwrap() error { return u.error }

func (k *relatedObjects) CheckHold(ctx context.Context, body json.RawMessage) error {
	object, err := k.parse(ctx, body)
	if err != nil {
		return err
	}
	return k.checkHold(ctx, object)
}

func (k *relatedObjects) checkHold(ctx context.Context, object *kube.Object) error {
	err := k.remover.NotHeld(ctx, object)
	if _, held := errors.AsType[*task.Wait](err); held {
		return fmt.Errorf("%s is %w: %w", object, related.ErrHeld, err)
	}
	return err
}

func (k *relatedObjects) Patch(ctx context.Context, body, patch json.RawMessage) (patched json.RawMessage, err error) {
	object, err := k.parse(ctx, body)
	if err != nil {
		return nil, err
	}
	conditional, err := conditionalPatch(object, patch)
	if err != nil {
		return nil, fmt.Errorf("patch %s: %w", object, err)
	}
	change, err := kube.Redact(patch, k.remover.Catalog.SecretPaths(object.Kind.GroupKind()))
	if err != nil {
		return nil, fmt.Errorf("patch %s: %w", object, err)
	}
	describe := func(act *ledger.Act) {
		if !object.Kind.Is(kube.Secrets) {
			act.Change = change
		}
	}
	err = k.change(ctx, ledger.Patch, object, describe, func(ctx context.Context) error {
		patched, err = k.remover.Client.MergePatch(ctx, object, conditional)
		return err
	})
	return patched, err
}

// conditionalPatch adds the object's UID and resourceVersion to a merge patch.
func conditionalPatch(object *kube.Object, patch json.RawMessage) (map[string]json.RawMessage, error) {
	fields, metadata := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	if err := json.Unmarshal(patch, &fields); err != nil {
		return nil, err
	}
	if raw, ok := fields["metadata"]; ok {
		if err := json.Unmarshal(raw, &metadata); err != nil {
			return nil, err
		}
	}
	if _, sets := metadata["finalizers"]; sets || fields == nil || metadata == nil || object.ResourceVersion == "" {
		return nil, errors.New("a patch needs the object as it was read, and may not set finalizers")
	}
	metadata["uid"], _ = json.Marshal(object.UID)
	metadata["resourceVersion"], _ = json.Marshal(object.ResourceVersion)
	var err error
	fields["metadata"], err = json.Marshal(metadata)
	return fields, err
}

func (k *relatedObjects) RemoveFinalizer(ctx context.Context, body json.RawMessage, finalizer string) (json.RawMessage, error) {
	object, err := k.parse(ctx, body)
	if err != nil {
		return nil, err
	}
	entry := k.remover.Catalog.Lookup(k.target.Finalizer)
	sameController := finalizer == k.target.Finalizer || entry != nil && entry.Covers(finalizer)
	if !sameController || k.remover.Catalog.Protected(finalizer) || string(object.UID) == k.target.UID {
		return nil, workers.Terminal(workers.Refused, fmt.Errorf("a handler for %s may not remove %s from %s", k.target.Finalizer, finalizer, object))
	}
	if !slices.Contains(object.Finalizers, finalizer) {
		return body, nil
	}
	err = k.change(ctx, ledger.RemoveFinalizer, object, func(act *ledger.Act) { act.Finalizer = finalizer }, func(ctx context.Context) error {
		updated, err := k.remover.withoutFinalizer(ctx, object, finalizer)
		if err == nil {
			body = updated.Body
		}
		return err
	})
	return body, err
}

func (k *relatedObjects) parse(ctx context.Context, body json.RawMessage) (*kube.Object, error) {
	var head metav1.TypeMeta
	if err := json.Unmarshal(body, &head); err != nil {
		return nil, err
	}
	kind := head.GroupVersionKind()
	served, err := k.remover.Client.Find(ctx, kind.GroupKind())
	if err != nil {
		return nil, err
	}
	return kube.NewObject(keyed(served, related.Key{Version: kind.Version}), body)
}

// change puts the hold check and the ledger around a write.
func (k *relatedObjects) change(
	ctx context.Context, action ledger.Action, object *kube.Object, describe func(*ledger.Act), write func(context.Context) error,
) error {
	r := k.remover
	if r.Ledger == nil {
		return errReadOnly
	}
	if err := k.checkHold(ctx, object); err != nil {
		return err
	}
	act, err := r.about(action, object)
	if err != nil {
		return err
	}
	act.Rule, act.Handler, act.Message = k.rule, k.handler, k.purpose
	if k.target.UID != "" {
		act.Task = k.target.ID()
	}
	if describe != nil {
		describe(act)
	}
	if err := r.Ledger.Begin(ctx, act); err != nil {
		return err
	}

	// Once it is sent, its answer is needed for the ledger.
	err = write(context.WithoutCancel(ctx))
	_, noEffect := errors.AsType[unwritten](err)
	switch {
	case err == nil:
		return r.Ledger.Finish(ctx, act.ID, ledger.Result{Outcome: ledger.Done})
	case noEffect || kube.Answered(err):
		if unrecorded := r.Ledger.Finish(ctx, act.ID, ledger.Result{Outcome: ledger.Failed, Note: err.Error()}); unrecorded != nil {
			return unrecorded
		}
	}
	return err
}
