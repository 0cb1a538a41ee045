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

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
)

// Editor changes objects other than a task's own, with the hold check and the ledger around each change.
type Editor struct {
	Client  *kube.Client
	Catalog *catalog.Catalog
	Ledger  *ledger.Ledger
	// Actor is who the ledger says is acting.
	Actor string
}

// Related is a handler's way to the objects around a task.
func (e Editor) Related(t *task.Task) related.Kubernetes {
	return &relatedObjects{Editor: e, target: t.Target, rule: t.Rule, handler: t.Handler, purpose: "for the cleanup of " + t.Object().String()}
}

// Delete deletes an object for a person, unless it is held. The object needs its body.
func (e Editor) Delete(ctx context.Context, object *kube.Object, purpose string) error {
	return (&relatedObjects{Editor: e, purpose: purpose}).Delete(ctx, object.Body)
}

// about starts an act on an object.
func (e Editor) about(action ledger.Action, object *kube.Object) (*ledger.Act, error) {
	act, err := ledger.About(action, object, e.Catalog.SecretPaths(object.Kind.GroupKind())...)
	act.Actor = e.Actor
	return act, err
}

type relatedObjects struct {
	Editor
	target                 task.Target
	rule, handler, purpose string
}

func keyed(served kube.Served, key related.Key) kube.Kind {
	served.Version = cmp.Or(key.Version, served.Version)
	return served.Kind
}

func (o *relatedObjects) Get(ctx context.Context, key related.Key) (body json.RawMessage, err error) {
	err = withKind(ctx, o.Client, schema.GroupKind{Group: key.Group, Kind: key.Kind}, func(served kube.Served) error {
		if key.Version != "" && !slices.Contains(served.Versions, key.Version) {
			key.Version = ""
		}
		object, err := o.Client.Get(ctx, keyed(served, key), key.Namespace, key.Name)
		if err == nil {
			body = object.Body
		}
		return err
	})
	return body, err
}

func (o *relatedObjects) List(ctx context.Context, key related.Key, selector string) (bodies []json.RawMessage, err error) {
	err = withKind(ctx, o.Client, schema.GroupKind{Group: key.Group, Kind: key.Kind}, func(served kube.Served) error {
		objects, err := o.Client.List(ctx, keyed(served, key), kube.Query{Namespace: key.Namespace, Labels: selector})
		for _, object := range objects {
			bodies = append(bodies, object.Body)
		}
		return err
	})
	return bodies, err
}

func (o *relatedObjects) Search(ctx context.Context, selector string) (bodies []json.RawMessage, err error) {
	found, err := o.Client.Discover(ctx)
	if err != nil {
		return nil, err
	}
	inventory := found.Inventory("", func(served kube.Served) ([]*kube.Object, error) {
		return o.Client.ListMetadata(ctx, served.Kind, kube.Query{Labels: selector})
	})
	for _, object := range inventory.Objects {
		kind := metav1.TypeMeta{APIVersion: object.Kind.APIVersion(), Kind: object.Kind.Kind}
		body, err := json.Marshal(metav1.PartialObjectMetadata{TypeMeta: kind, ObjectMeta: object.ObjectMeta})
		if err != nil {
			return nil, err
		}
		bodies = append(bodies, body)
	}
	return bodies, inventory.Incomplete()
}

func (o *relatedObjects) AllowedTo(ctx context.Context, account related.Key, verb string, body json.RawMessage) (bool, error) {
	object, err := o.parse(ctx, body)
	if err != nil {
		return false, err
	}
	kind := object.Kind
	access := kube.Access{Verb: verb, Group: kind.Group, Resource: kind.Resource, Namespace: object.Namespace, Name: object.Name}
	// The API server takes a request for a Namespace to be inside it.
	if kind.Is(kube.Namespaces) {
		access.Namespace = object.Name
	}
	return o.Client.AllowedTo(ctx, kube.Account{Namespace: account.Namespace, Name: account.Name}, access)
}

func (o *relatedObjects) Create(ctx context.Context, body json.RawMessage) (created json.RawMessage, err error) {
	object, err := o.parse(ctx, body)
	if err != nil {
		return nil, err
	}
	err = o.change(ctx, ledger.Create, object, nil, func(ctx context.Context) error {
		created, err = kube.Do(ctx, object.Kind.Request(o.Client.REST.Post(), object.Namespace).
			SetHeader("Content-Type", "application/json").Body([]byte(body)))
		return err
	})
	return created, err
}

func (o *relatedObjects) Delete(ctx context.Context, body json.RawMessage) error {
	return o.delete(ctx, body, metav1.DeletePropagationBackground)
}

func (o *relatedObjects) DeleteInForeground(ctx context.Context, body json.RawMessage) error {
	return o.delete(ctx, body, metav1.DeletePropagationForeground)
}

func (o *relatedObjects) delete(ctx context.Context, body json.RawMessage, propagation metav1.DeletionPropagation) error {
	seen, err := o.parse(ctx, body)
	if err != nil {
		return err
	}
	// The handler's copy may predate a hold.
	object, err := o.undeleted(ctx, seen)
	if object == nil {
		return err
	}
	err = o.change(ctx, ledger.Delete, object, nil, func(ctx context.Context) error { return o.deleteDespiteWrites(ctx, object, propagation) })
	if errors.Is(err, errDeletedAlready) {
		return nil
	}
	return err
}

// undeleted reads an object again. It is nil if somebody has deleted it.
func (o *relatedObjects) undeleted(ctx context.Context, seen *kube.Object) (*kube.Object, error) {
	object, err := o.Client.Get(ctx, seen.Kind, seen.Namespace, seen.Name)
	if kube.Absent(err) {
		return nil, nil
	}
	if err != nil || object.UID != seen.UID || object.Terminating() {
		return nil, err
	}
	return object, nil
}

// deleteDespiteWrites repeats the hold check each time that the object has changed.
func (o *relatedObjects) deleteDespiteWrites(ctx context.Context, object *kube.Object, propagation metav1.DeletionPropagation) error {
	for range maxConflicts {
		failure := o.Client.DeleteUnchangedWith(ctx, object, propagation)
		if !apierrors.IsConflict(failure) && !apierrors.IsNotFound(failure) {
			return failure
		}
		current, err := o.undeleted(ctx, object)
		switch {
		case err != nil:
			return unwritten{err}
		case current == nil:
			return unwritten{errDeletedAlready}
		case current.ResourceVersion == object.ResourceVersion:
			return failure
		}
		if err := o.checkHold(ctx, current); err != nil {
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

func (o *relatedObjects) CheckHold(ctx context.Context, body json.RawMessage) error {
	object, err := o.parse(ctx, body)
	if err != nil {
		return err
	}
	return o.checkHold(ctx, object)
}

func (o *relatedObjects) checkHold(ctx context.Context, object *kube.Object) error {
	err := NotHeld(ctx, o.Catalog, object, o.Client.Lookup)
	if _, held := errors.AsType[*task.Wait](err); held {
		return fmt.Errorf("%s is %w: %w", object, related.ErrHeld, err)
	}
	return err
}

func (o *relatedObjects) Patch(ctx context.Context, body, patch json.RawMessage) (patched json.RawMessage, err error) {
	object, err := o.parse(ctx, body)
	if err != nil {
		return nil, err
	}
	conditional, err := conditionalPatch(object, patch)
	if err != nil {
		return nil, fmt.Errorf("patch %s: %w", object, err)
	}
	change, err := kube.Redact(patch, o.Catalog.SecretPaths(object.Kind.GroupKind()))
	if err != nil {
		return nil, fmt.Errorf("patch %s: %w", object, err)
	}
	describe := func(act *ledger.Act) {
		if !object.Kind.Is(kube.Secrets) {
			act.Change = change
		}
	}
	err = o.change(ctx, ledger.Patch, object, describe, func(ctx context.Context) error {
		patched, err = o.Client.MergePatch(ctx, object, conditional)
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

func (o *relatedObjects) RemoveFinalizer(ctx context.Context, body json.RawMessage, finalizer string) (json.RawMessage, error) {
	object, err := o.parse(ctx, body)
	if err != nil {
		return nil, err
	}
	if !o.mayRemove(object, finalizer) {
		refusal := fmt.Errorf("a handler for %s may not remove %s from %s", o.target.Finalizer, finalizer, object)
		return nil, workers.Terminal(workers.Refused, refusal)
	}
	if !slices.Contains(object.Finalizers, finalizer) {
		return body, nil
	}
	describe := func(act *ledger.Act) { act.Finalizer = finalizer }
	err = o.change(ctx, ledger.RemoveFinalizer, object, describe, func(ctx context.Context) error {
		updated, err := o.withoutFinalizer(ctx, object, finalizer)
		if err == nil {
			body = updated.Body
		}
		return err
	})
	return body, err
}

// mayRemove allows only what the task's own controller put on another object.
func (o *relatedObjects) mayRemove(object *kube.Object, finalizer string) bool {
	if o.Catalog.Protected(object.Kind, finalizer) || string(object.UID) == o.target.UID {
		return false
	}
	return finalizer == o.target.Finalizer || o.Catalog.Lookup(o.target.Kind, o.target.Finalizer).Covers(finalizer)
}

func (o *relatedObjects) parse(ctx context.Context, body json.RawMessage) (*kube.Object, error) {
	var head metav1.TypeMeta
	if err := json.Unmarshal(body, &head); err != nil {
		return nil, err
	}
	kind := head.GroupVersionKind()
	served, err := o.Client.Find(ctx, kind.GroupKind())
	if err != nil {
		return nil, err
	}
	return kube.NewObject(keyed(served, related.Key{Version: kind.Version}), body)
}

// change puts the hold check and the ledger around a write.
func (o *relatedObjects) change(
	ctx context.Context, action ledger.Action, object *kube.Object, describe func(*ledger.Act), write func(context.Context) error,
) error {
	if err := o.checkHold(ctx, object); err != nil {
		return err
	}
	act, err := o.about(action, object)
	if err != nil {
		return err
	}
	act.Rule = o.rule
	act.Handler = o.handler
	act.Message = o.purpose
	if o.target.UID != "" {
		act.Task = o.target.ID()
	}
	if describe != nil {
		describe(act)
	}
	if err := o.Ledger.Begin(ctx, act); err != nil {
		return err
	}

	// Once it is sent, its answer is needed for the ledger.
	err = write(context.WithoutCancel(ctx))
	_, noEffect := errors.AsType[unwritten](err)
	switch {
	case err == nil:
		return o.Ledger.Finish(ctx, act.ID, ledger.Result{Outcome: ledger.Done})
	case noEffect || kube.Answered(err):
		if unrecorded := o.Ledger.Finish(ctx, act.ID, ledger.Result{Outcome: ledger.Failed, Note: err.Error()}); unrecorded != nil {
			return unrecorded
		}
	}
	return err
}
