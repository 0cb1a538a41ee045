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

func remains(dependent *kube.Object) error {
	return &task.Wait{Reason: task.DependentsRemain, Message: fmt.Sprintf("%s has to go first", dependent)}
}

func ownedBy(dependent, owner *kube.Object, how func(metav1.OwnerReference) bool) bool {
	if dependent.UID == owner.UID || marks.OnlyGuarded(dependent) {
		return false
	}
	return slices.ContainsFunc(dependent.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == owner.UID && how(ref) })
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
func (k *Checker) noTerminatingDependent(ctx context.Context, c *Case) error {
	candidates, gaps, err := k.Scope.Terminating(ctx, c.Object)
	if err != nil {
		return fmt.Errorf("look for dependents: %w", err)
	}
	for _, candidate := range candidates {
		if !ownedBy(candidate, c.Object, blockingOrControlled) {
			continue
		}
		dependent, err := k.Client.Get(ctx, candidate.Kind, candidate.Namespace, candidate.Name)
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
		if !k.excused(ctx, gap) {
			return fmt.Errorf("look for dependents: %w", gap.Err)
		}
	}
	return nil
}

// excused reports whether a gap is one that a cluster can have for good, so that
// waiting for it would stop every release: a missing right, or an aggregated API that is down.
func (k *Checker) excused(ctx context.Context, gap kube.Gap) bool {
	if gap.Undiscovered() || apierrors.IsForbidden(gap.Err) {
		return true
	}
	aggregated, err := k.Client.Aggregated(ctx, gap.Kind)
	return err == nil && aggregated
}

// noCatalogedDependent waits for what the finalizer's controller would wait for.
func (k *Checker) noCatalogedDependent(ctx context.Context, c *Case) error {
	for _, dependents := range c.Entry.WaitsFor {
		selection, err := dependents.Of(c.Object)
		if err != nil {
			return err
		} else if selection == nil {
			continue
		}
		objects, err := k.list(ctx, selection.Kind, c.Object.Namespace)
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
func (k *Checker) noForegroundDependent(ctx context.Context, c *Case) error {
	if !slices.Contains(c.Object.Finalizers, metav1.FinalizerDeleteDependents) {
		return nil
	}
	found, err := k.reads.inventories.Do(ctx, c.Object.Namespace)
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
func (k *Checker) emptied(ctx context.Context, c *Case) error {
	lastGuard := func(finalizer string) bool {
		return c.Finalizer == finalizer || !slices.Contains(c.Object.AllFinalizers(), finalizer)
	}
	switch {
	case c.Object.Kind.Is(kube.Namespaces) && lastGuard(namespaceContents):
		found, err := k.reads.inventories.Do(ctx, c.Object.Name)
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
		instances, err := k.list(ctx, kind, "")
		if err != nil || len(instances) == 0 {
			return err
		}
		return remains(instances[0])
	}
	return nil
}

// list finds nothing of a kind that the cluster does not define.
func (k *Checker) list(ctx context.Context, kind schema.GroupKind, namespace string) (objects []*kube.Object, err error) {
	err = withKind(ctx, k.Client, kind, func(served kube.Served) (err error) {
		objects, err = k.Client.ListStored(ctx, served, namespace)
		return err
	})
	if errors.Is(err, kube.ErrNoSuchKind) {
		return nil, nil
	}
	return objects, err
}

// withKind tries again if the remembered version is no longer served.
func withKind(ctx context.Context, client *kube.Client, kind schema.GroupKind, use func(kube.Served) error) error {
	try := func() error {
		served, err := client.Find(ctx, kind)
		if err != nil {
			return err
		}
		return use(served)
	}
	if err := try(); !apierrors.IsNotFound(err) {
		return err
	}
	if _, err := client.Discover(ctx); err != nil {
		return err
	}
	return try()
}
