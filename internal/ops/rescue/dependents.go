package rescue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// sliceController deletes the EndpointSlices that its Service does not own, and makes new ones.
const sliceController = "endpointslice-controller.k8s.io"

func (r Rescuer) saveDependents(ctx context.Context, plan *Plan) error {
	objects, err := r.Dependents(ctx, plan.Object)
	if err != nil {
		return err
	}
	if err := r.NotHeldAround(ctx, plan.Object, objects...); err != nil {
		return err
	}
	lookup := marks.Remembered(r.Client.Lookup)
	var found []ledger.Dependent
	var terminating []string
	for _, object := range objects {
		dependent, err := asDependent(ctx, lookup, object, plan.Object.UID)
		if err != nil {
			return err
		}
		found = append(found, dependent)
		if object.Terminating() {
			terminating = append(terminating, object.String())
		}
	}
	plan.Saved.Dependents = merged(plan.Saved.Dependents, found)
	if len(terminating) > 0 {
		plan.Warnings = append(plan.Warnings,
			"dependents that are being deleted already need a rescue of their own, after this one: "+safetext.Some(terminating, 10))
	}
	if slices.Contains(plan.Saved.Finalizers, metav1.FinalizerDeleteDependents) {
		plan.Warnings = append(plan.Warnings, "it was deleted in the foreground: the dependents that have gone do not come back")
	}
	return nil
}

func asDependent(ctx context.Context, lookup marks.Lookup, object *kube.Object, owner types.UID) (ledger.Dependent, error) {
	dependent := ledger.Dependent{
		Kind: object.Kind, Namespace: object.Namespace, Name: object.Name, UID: object.UID,
		MayGo: object.Terminating() || object.Labels[discoveryv1.LabelManagedBy] == sliceController,
	}
	for _, ref := range object.OwnerReferences {
		if ref.UID == owner {
			dependent.Owner = ref
			continue
		}
		other, err := remove.Owner(ctx, lookup, object.Namespace, ref)
		if err != nil {
			return dependent, err
		}
		if other == nil || other.Terminating() {
			dependent.Doomed = append(dependent.Doomed, ref)
		}
	}
	return dependent, nil
}

// merged has each dependent once, as it was seen last.
func merged(earlier, later []ledger.Dependent) []ledger.Dependent {
	byUID := map[types.UID]ledger.Dependent{}
	for _, dependent := range slices.Concat(earlier, later) {
		byUID[dependent.UID] = dependent
	}
	return slices.SortedFunc(maps.Values(byUID), func(a, b ledger.Dependent) int {
		return cmp.Or(cmp.Compare(a.Kind.Kind, b.Kind.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.UID, b.UID))
	})
}

// detach keeps the dependents from the garbage collector. A second DELETE could have
// the collector orphan them, but it may be down, or may not yet watch a new kind.
func (r Rescuer) detach(ctx context.Context, plan *Plan) error {
	return cmp.Or(batch.Map(atOnce, plan.Saved.Dependents, func(dependent ledger.Dependent) error {
		_, err := r.edit(ctx, dependent.Object(), func(current *kube.Object) (*patch, error) {
			return ownersPatch(current, detached(current.OwnerReferences, dependent, plan.Object.UID)), nil
		})
		if err != nil && !kube.Absent(err) {
			return fmt.Errorf("detach %s: %w", dependent.Object(), err)
		}
		return nil
	})...)
}

// detachLate saves those that the garbage collector has not come to, of an object that has
// gone. A failure must not keep the copy from being made, and attach will report it.
func (r Rescuer) detachLate(ctx context.Context, plan *Plan) { _ = r.detach(ctx, plan) }

func detached(refs []metav1.OwnerReference, dependent ledger.Dependent, owner types.UID) []metav1.OwnerReference {
	if !names(refs, owner) {
		return refs
	}
	return slices.DeleteFunc(slices.Clone(refs), func(ref metav1.OwnerReference) bool {
		return ref.UID == owner || names(dependent.Doomed, ref.UID)
	})
}

var errAdopted = errors.New("has been adopted by another controller")

// attached gives a dependent to the copy, in the place of the original.
func attached(refs []metav1.OwnerReference, dependent ledger.Dependent, original, owner types.UID) ([]metav1.OwnerReference, error) {
	refs = slices.DeleteFunc(slices.Clone(refs), func(ref metav1.OwnerReference) bool { return ref.UID == original })
	own := dependent.Owner
	own.UID = owner
	for _, ref := range append([]metav1.OwnerReference{own}, dependent.Doomed...) {
		switch {
		case names(refs, ref.UID):
		case !controls(ref) || !slices.ContainsFunc(refs, controls):
			refs = append(refs, ref)
		case ref.UID == owner:
			return nil, errAdopted
		}
	}
	return refs, nil
}

func controls(ref metav1.OwnerReference) bool { return ptr.Deref(ref.Controller, false) }

func names(refs []metav1.OwnerReference, owner types.UID) bool {
	return slices.ContainsFunc(refs, func(ref metav1.OwnerReference) bool { return ref.UID == owner })
}

func ownersPatch(object *kube.Object, refs []metav1.OwnerReference) *patch {
	if slices.EqualFunc(object.OwnerReferences, refs, func(a, b metav1.OwnerReference) bool { return a.UID == b.UID }) {
		return nil
	}
	return metadataPatch(kube.MetadataPatch{OwnerReferences: refs})
}

// attach gives the dependents to the copy, and checks that each is alive and names it.
func (r Rescuer) attach(ctx context.Context, plan *Plan, result *Result) error {
	type attempt struct {
		object *kube.Object
		err    error
	}
	owner := result.Object.UID
	attempts := batch.Map(atOnce, plan.Saved.Dependents, func(dependent ledger.Dependent) attempt {
		object, err := r.edit(ctx, dependent.Object(), func(current *kube.Object) (*patch, error) {
			refs, err := attached(current.OwnerReferences, dependent, plan.Object.UID, owner)
			if err != nil {
				return nil, err
			}
			return ownersPatch(current, refs), nil
		})
		return attempt{object, err}
	})
	for i, dependent := range plan.Saved.Dependents {
		switch a, name := attempts[i], dependent.Object().String(); {
		case errors.Is(a.err, errAdopted):
			result.fallShort("%s %s", name, a.err)
		case a.err != nil && !kube.Absent(a.err):
			return fmt.Errorf("attach %s: %w", name, a.err)
		case a.err == nil && !names(a.object.OwnerReferences, owner):
			result.fallShort("%s did not keep its new owner reference", name)
		case a.err == nil && !a.object.Terminating():
			result.Owned++
		case !dependent.MayGo:
			result.fallShort("%s has been deleted meanwhile", name)
		}
	}
	return nil
}
