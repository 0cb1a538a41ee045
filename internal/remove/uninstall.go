package remove

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

// notUninstalled keeps the removal of an operator from destroying what its objects stand for.
func (k *Checker) notUninstalled(ctx context.Context, c *Case) error {
	if k.Overrides.Uninstall || c.Rule.CleanWhenCRDDeleted {
		return nil
	}
	if c.Inspects() && len(k.Catalog.SetsOff(c.Object, c.Namespace, c.Finalizer)) == 0 {
		return nil
	}
	why, err := k.DeletedWithCRD(ctx, c)
	if why != "" {
		return workers.Terminal(deadletter.CRDTerminating, errors.New(why))
	}
	return err
}

// DeletedWithCRD says why an object may have been deleted only because a CRD
// was: its own, or its owner's. It is empty if somebody deleted it before that.
func (k *Checker) DeletedWithCRD(ctx context.Context, c *Case) (string, error) {
	object := c.Object
	crd, err := k.definitionOf(ctx, c, object.Kind)
	if err != nil {
		return "", fmt.Errorf("see whether the CRD of %s is being deleted: %w", object.Kind, err)
	}
	if why := deletedWith(object, crd); why != "" {
		return why, nil
	}
	for _, owner := range object.OwnerReferences {
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
		// A CRD's group has a dot.
		if !strings.Contains(kind.Group, ".") || kind == object.Kind.GroupKind() {
			continue
		}
		crd, err := k.ownersDefinition(ctx, c, kind)
		if errors.Is(err, kube.ErrNoSuchKind) {
			return fmt.Sprintf("the CRD of its owner, %s %s, has been deleted", owner.Kind, owner.Name), nil
		}
		if err != nil {
			return "", fmt.Errorf("see whether the CRD of %s is being deleted: %w", kind, err)
		}
		if why := deletedWith(object, crd); why != "" {
			return why, nil
		}
	}
	return "", nil
}

// definitionOf can go by any read since the deletion, as the cause came before that.
func (k *Checker) definitionOf(ctx context.Context, c *Case, kind kube.Kind) (*kube.Object, error) {
	return k.reads.definition(ctx, kind.GVR().GroupResource(), k.Scope.DeletedBy(c.Object))
}

// ownersDefinition is nil for a kind that is built in or aggregated. It fails with [kube.ErrNoSuchKind] for one that has gone.
func (k *Checker) ownersDefinition(ctx context.Context, c *Case, kind schema.GroupKind) (*kube.Object, error) {
	served, err := k.Client.Find(ctx, kind)
	if err != nil {
		return nil, err
	}
	crd, err := k.definitionOf(ctx, c, served.Kind)
	if crd != nil || err != nil {
		return crd, err
	}
	// The client may remember the kind from before its CRD went.
	_, err = k.reads.kinds.Do(ctx, kind)
	return nil, err
}

func deletedWith(object, crd *kube.Object) string {
	switch {
	case crd == nil || !object.Terminating():
		return ""
	// The timestamps are whole seconds, so a tie counts.
	case crd.Terminating() && !object.DeletionTimestamp.Before(crd.DeletionTimestamp):
		return fmt.Sprintf("it was deleted along with the CRD %s", crd.Name)
	case object.DeletionTimestamp.Before(&crd.CreationTimestamp):
		return fmt.Sprintf("it is left over from an earlier CRD %s, which was deleted", crd.Name)
	}
	return ""
}
