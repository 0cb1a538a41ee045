package remove

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/store/task"
)

// The finalizers that stand for a container's contents.
const (
	namespaceContents = "kubernetes"
	crdInstances      = "customresourcecleanup.apiextensions.k8s.io"
)

// Terminating knows which objects are being deleted. It may lag behind.
type Terminating interface {
	// OwnedBy returns those that name owner in an owner reference, and the
	// kinds in which there may be more.
	OwnedBy(ctx context.Context, owner *kube.Object) ([]*kube.Object, []kube.Gap, error)
}

func remains(dependent *kube.Object) error {
	return &task.Wait{Reason: task.DependentsRemain, Message: fmt.Sprintf("%s has to go first", dependent)}
}

func ownedBy(dependent, owner *kube.Object, how func(metav1.OwnerReference) bool) bool {
	return dependent.UID != owner.UID && !marks.OnlyGuarded(dependent) && slices.ContainsFunc(dependent.OwnerReferences, func(ref metav1.OwnerReference) bool {
		return ref.UID == owner.UID && how(ref)
	})
}

func blocking(ref metav1.OwnerReference) bool { return ptr.Deref(ref.BlockOwnerDeletion, false) }

func blockingOrControlled(ref metav1.OwnerReference) bool {
	return blocking(ref) || ptr.Deref(ref.Controller, false)
}

// GoesBefore reports whether one terminating object has to go before another, its owner.
func GoesBefore(dependent, owner *kube.Object) bool {
	return dependent.Terminating() && owner.Terminating() && ownedBy(dependent, owner, blockingOrControlled)
}

// noTerminatingDependent lets a dependent finish its own deletion while its
// owner still exists. A live one is not waited for: in a background deletion
// the garbage collector starts on it only once the owner has gone.
func (r *Remover) noTerminatingDependent(ctx context.Context, c *Case) error {
	candidates, gaps, err := r.Terminating.OwnedBy(ctx, c.Object)
	if err != nil {
		return fmt.Errorf("look for dependents: %w", err)
	}
	for _, candidate := range candidates {
		if !ownedBy(candidate, c.Object, blockingOrControlled) {
			continue
		}
		dependent, err := r.Client.Get(ctx, candidate.Kind, candidate.Namespace, candidate.Name)
		if kube.Absent(err) {
			continue
		} else if err != nil {
			return fmt.Errorf("read the dependent %s: %w", candidate, err)
		}
		if GoesBefore(dependent, c.Object) {
			return remains(dependent)
		}
	}
	for _, gap := range gaps {
		if !r.excused(ctx, gap) {
			return fmt.Errorf("look for dependents: %w", gap.Err)
		}
	}
	return nil
}

// excused reports whether a gap is one that a cluster can have for good, so that
// waiting for it would stop every release: a missing right, or an aggregated API that is down.
func (r *Remover) excused(ctx context.Context, gap kube.Gap) bool {
	if gap.Undiscovered() || apierrors.IsForbidden(gap.Err) {
		return true
	}
	aggregated, err := r.Client.Aggregated(ctx, gap.Kind)
	return err == nil && aggregated
}

// noCatalogedDependent waits for what the finalizer's controller would wait for.
func (r *Remover) noCatalogedDependent(ctx context.Context, c *Case) error {
	entry := r.Catalog.Lookup(c.Finalizer)
	if entry == nil {
		return nil
	}
	for _, dependents := range entry.WaitsFor {
		selection, err := dependents.Of(c.Object)
		if err != nil {
			return err
		} else if selection == nil {
			continue
		}
		objects, err := r.list(ctx, selection.Kind, c.Object.Namespace)
		if err != nil {
			return fmt.Errorf("look for dependents: %w", err)
		}
		if i := slices.IndexFunc(objects, selection.Includes); i >= 0 {
			return remains(objects[i])
		}
	}
	return nil
}

// noForegroundDependent keeps the order that a foreground deletion asked for.
func (r *Remover) noForegroundDependent(ctx context.Context, c *Case) error {
	if !slices.Contains(c.Object.Finalizers, metav1.FinalizerDeleteDependents) {
		return nil
	}
	found, err := r.inventories.fresh.Do(ctx, c.Object.Namespace)
	if err != nil {
		return err
	}
	for _, dependent := range found.OwnedBy(c.Object.UID) {
		if ownedBy(dependent, c.Object, blocking) {
			return remains(dependent)
		}
	}
	return found.Incomplete()
}

// emptied keeps a namespace or a CRD from going before its contents, which
// would stay in storage out of everyone's reach. If the finalizer that stands
// for the contents has been forced off, the others take its place.
func (r *Remover) emptied(ctx context.Context, c *Case) error {
	lastGuard := func(finalizer string) bool {
		return c.Finalizer == finalizer || !slices.Contains(c.Object.AllFinalizers(), finalizer)
	}
	switch {
	case c.Object.Kind.Is(kube.Namespaces) && lastGuard(namespaceContents):
		found, err := r.inventories.fresh.Do(ctx, c.Object.Name)
		if err != nil {
			return err
		} else if len(found.Objects) > 0 {
			return remains(found.Objects[0])
		}
		return found.Incomplete()
	case c.Object.Kind.Is(kube.CRDs) && lastGuard(crdInstances):
		kind, err := kube.DefinedKind(c.Object)
		if err != nil {
			return err
		}
		instances, err := r.list(ctx, kind, "")
		if err != nil || len(instances) == 0 {
			return err
		}
		return remains(instances[0])
	}
	return nil
}

// list finds nothing of a kind that the cluster does not define.
func (r *Remover) list(ctx context.Context, kind schema.GroupKind, namespace string) (objects []*kube.Object, err error) {
	err = r.withKind(ctx, kind, func(served kube.Served) (err error) {
		objects, err = r.Client.ListStored(ctx, served, namespace)
		return err
	})
	if errors.Is(err, kube.ErrNoSuchKind) {
		return nil, nil
	}
	return objects, err
}

// withKind tries again if the remembered version is no longer served.
func (r *Remover) withKind(ctx context.Context, kind schema.GroupKind, use func(kube.Served) error) error {
	for fresh := false; ; fresh = true {
		served, err := r.Client.Find(ctx, kind)
		if err != nil {
			return err
		}
		if err = use(served); fresh || !apierrors.IsNotFound(err) {
			return err
		}
		if _, err := r.Client.Discover(ctx); err != nil {
			return err
		}
	}
}
