package diagnose

import (
	"context"

	"github.com/lastrites/lastrites/internal/kube"
)

// Unattended is a finalizer that would stick, because its controller is not running.
type Unattended struct {
	Object *kube.Object
	// Reason is [ControllerUnavailable] or [ControllerMissing].
	Reason             Reason
	Finalizer, Message string
}

// Unattended checks the controllers of objects that need not be terminating. The
// warnings say what could not be read. A controller that is unknown is not reported.
func (d Diagnoser) Unattended(ctx context.Context, objects []*kube.Object) (found []Unattended, warnings []string, err error) {
	w, err := d.newWalk(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, object := range objects {
		for _, name := range object.Finalizers {
			if OnlyWaits(name) {
				continue
			}
			state := w.controllerOf(object, Finalizer{Name: name, Manager: managerOf(object, name)})
			switch state.health {
			case unavailable:
				found = append(found, Unattended{object, ControllerUnavailable, name, state.summary})
			case missing:
				found = append(found, Unattended{object, ControllerMissing, name, state.summary})
			}
		}
	}
	return found, w.lines(), ctx.Err()
}
