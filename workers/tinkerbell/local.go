package tinkerbell

import (
	"context"
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/workers/internal/backend"
)

// localMark is the annotation that says a machine's Hardware was in this
// cluster. Forging it changes no Hardware.
var localMark = map[string]string{localAnnotation: "true"}

const localAnnotation = "lastrites.dev/tinkerbell-local"

// oldProvider reports whether the machine was last seen by a provider before v0.7.
func (c *cleanup) oldProvider() bool { return !slices.Contains(c.machine.Finalizers, newFinalizer) }

// requireLocal decides what missing Hardware means. Since v0.7 the provider can
// keep it, with the Template and the Workflow, in another cluster.
func (c *cleanup) requireLocal(ctx context.Context, namespace, name string) error {
	if c.oldProvider() || len(c.provisioning) > 0 || c.machine.Annotated(localMark) {
		return nil
	}
	current, err := c.currentMachine(ctx)
	if err != nil {
		return err
	}
	if current != nil && current.Annotated(localMark) {
		return nil
	}
	return backend.Refuse("this cluster has neither Hardware %s/%s nor the Template or Workflow of %s, so they may be in an external "+
		"Tinkerbell cluster; power the server off and free it there, then strip the finalizer; "+
		"or, if the Hardware was here, annotate the machine with %s=true and replay", namespace, name, c.machine, localAnnotation)
}

// rememberLocal writes down the evidence that the cleanup is about to delete,
// if a later attempt will find no Hardware either.
func (c *cleanup) rememberLocal(ctx context.Context) error {
	going := slices.ContainsFunc(c.hardware, func(server *backend.Object[hardware]) bool { return server.DeletionTimestamp != nil })
	if c.oldProvider() || (!c.hardwareMissing && !going) {
		return nil
	}
	current, err := c.currentMachine(ctx)
	if current == nil {
		return err
	}
	if err := current.Annotate(ctx, c.cluster, localMark); err != nil {
		return fmt.Errorf("nothing is deleted until what was found is on record: %w", err)
	}
	return nil
}

// currentMachine is the machine as it is stored now, or nil.
func (c *cleanup) currentMachine(ctx context.Context) (*backend.Object[struct{}], error) {
	current, err := backend.Find[struct{}](ctx, c.cluster, key(machineKind, c.machine.Namespace, c.machine.Name))
	if current == nil || current.UID != c.machine.UID {
		return nil, err
	}
	return current, nil
}
