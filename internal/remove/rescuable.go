package remove

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
)

// RescueHold is the value of the hold by which a rescue keeps every other lastrites off its object.
const RescueHold = "lastrites rescue is under way"

// UnderRescue reports whether an object has a rescue's hold.
func UnderRescue(object *kube.Object) bool {
	return object.Annotations[marks.HoldAnnotation] == RescueHold
}

// MayRescue says why an object, with its body, cannot be let go and created again. The hold of a rescue does not count.
func (e Editor) MayRescue(ctx context.Context, object *kube.Object) error {
	for _, check := range []func(context.Context, *kube.Object) error{
		e.rescuableKind, e.beingDeleted, e.storedWhole, e.namespaceLives, e.definitionLives, e.ownersLive, e.notHeldByOthers,
	} {
		if err := check(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

func (Editor) rescuableKind(_ context.Context, object *kube.Object) error {
	if why := kube.Irreplaceable(object.Kind); why != "" {
		return errors.New(why)
	}
	return nil
}

func (Editor) beingDeleted(_ context.Context, object *kube.Object) error {
	if !object.Terminating() || len(object.Finalizers) == 0 {
		return errors.New("no finalizer is holding its deletion")
	}
	return nil
}

func (e Editor) storedWhole(_ context.Context, object *kube.Object) error {
	paths := e.Catalog.SecretPaths(object.Kind.GroupKind())
	snapshot, err := object.Redacted(paths...)
	if err != nil {
		return err
	}
	if !covers(object.Kind, snapshot, object.Body) {
		return fmt.Errorf("the ledger holds neither its annotations nor %s, since they can be secret, so a crash would lose them",
			strings.Join(paths, ", "))
	}
	return nil
}

func (e Editor) namespaceLives(ctx context.Context, object *kube.Object) error {
	if object.Namespace == "" {
		return nil
	}
	namespace, err := e.Client.Get(ctx, kube.Namespaces, "", object.Namespace)
	if err != nil {
		return fmt.Errorf("read its namespace: %w", err)
	}
	if namespace.Terminating() {
		return fmt.Errorf("its namespace %s is being deleted, and nothing can be created in it", namespace.Name)
	}
	return nil
}

func (e Editor) definitionLives(ctx context.Context, object *kube.Object) error {
	crd, err := e.Client.Definition(ctx, object.Kind.GVR().GroupResource())
	if err != nil {
		return fmt.Errorf("read its CRD: %w", err)
	}
	if crd != nil && crd.Terminating() {
		return fmt.Errorf("its CRD %s is being deleted, and no object of it can be created", crd.Name)
	}
	return nil
}

// ownersLive looks all the way up: the copy would be collected again once any of them has gone.
func (e Editor) ownersLive(ctx context.Context, object *kube.Object) error {
	seen := map[types.UID]bool{object.UID: true}
	for queue := []*kube.Object{object}; len(queue) > 0; queue = queue[1:] {
		for _, ref := range queue[0].OwnerReferences {
			owner, err := Owner(ctx, e.Client.Lookup, queue[0].Namespace, ref)
			switch {
			case err != nil:
				return err
			case owner == nil || seen[owner.UID]:
				continue
			case owner.Terminating():
				return fmt.Errorf("its owner %s is being deleted: rescue that first", owner)
			}
			seen[owner.UID] = true
			queue = append(queue, owner)
		}
	}
	return nil
}

// Owner reads what a reference in a namespace names. It is nil if that has gone.
func Owner(ctx context.Context, lookup marks.Lookup, namespace string, ref metav1.OwnerReference) (*kube.Object, error) {
	owner, err := lookup(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(), namespace, ref.Name)
	switch {
	case kube.Absent(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read the owner %s %s: %w", ref.Kind, ref.Name, err)
	case owner.UID != ref.UID:
		return nil, nil
	}
	return owner, nil
}

func (e Editor) notHeldByOthers(ctx context.Context, object *kube.Object) error {
	return e.NotHeldAround(ctx, object, object)
}

// NotHeldAround fails if any of the objects that a rescue changes is held, other than by that rescue.
func (e Editor) NotHeldAround(ctx context.Context, rescued *kube.Object, changed ...*kube.Object) error {
	unmarked := func(object *kube.Object) *kube.Object {
		if object == nil || object.UID != rescued.UID || !UnderRescue(object) {
			return object
		}
		bare := *object
		bare.Annotations = maps.Clone(object.Annotations)
		delete(bare.Annotations, marks.HoldAnnotation)
		return &bare
	}
	lookup := marks.Remembered(func(ctx context.Context, kind schema.GroupKind, namespace, name string) (*kube.Object, error) {
		object, err := e.Client.Lookup(ctx, kind, namespace, name)
		return unmarked(object), err
	})
	for _, object := range changed {
		hold, err := e.Catalog.FindHold(ctx, unmarked(object), lookup)
		if hold != nil {
			return fmt.Errorf("%s is held: %s", object, hold)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Dependents lists, without their bodies, all the objects that name an owner. It fails if there may be more.
func (e Editor) Dependents(ctx context.Context, owner *kube.Object) ([]*kube.Object, error) {
	found, err := e.Client.Inventory(ctx, owner.Namespace)
	if err != nil {
		return nil, fmt.Errorf("look for its dependents: %w", err)
	}
	found.Gaps = slices.DeleteFunc(found.Gaps, storesNothing)
	if err := found.Incomplete(); err != nil {
		return nil, fmt.Errorf("a dependent that cannot be listed would be collected: %w", err)
	}
	dependents := slices.DeleteFunc(found.OwnedBy(owner.UID), func(object *kube.Object) bool { return object.UID == owner.UID })
	slices.SortFunc(dependents, func(a, b *kube.Object) int { return cmp.Compare(a.UID, b.UID) })
	// A kind can be served in two groups.
	return slices.CompactFunc(dependents, func(a, b *kube.Object) bool { return a.UID == b.UID }), nil
}

// storesNothing excuses the metrics APIs, which are often down.
func storesNothing(gap kube.Gap) bool {
	return strings.HasSuffix("."+gap.Kind.Group, ".metrics.k8s.io")
}
