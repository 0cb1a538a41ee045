package diagnose

import (
	"context"
	"fmt"

	"github.com/lastrites/lastrites/internal/kube"
)

// Attended is a finalizer whose controller runs, or may, so that its cleanup may have begun.
type Attended struct {
	Finalizer, Message string
	// Stop stops the workloads that can be scaled.
	Stop []Command
}

// Attended checks the controllers of a terminating object, which needs its body. The warnings say what could not be read.
func (d Diagnoser) Attended(ctx context.Context, object *kube.Object) (found []Attended, warnings []string, err error) {
	w, err := d.newWalk(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range object.Finalizers {
		if OnlyWaits(name) {
			continue
		}
		finalizer := Finalizer{Name: name, Manager: managerOf(object, name), entry: w.Catalog.Lookup(object.Kind, name)}
		w.lookAtController(&Node{Object: object}, &finalizer)
		if !finalizer.state.down() {
			found = append(found, w.attended(finalizer))
		}
	}
	return found, w.lines(), ctx.Err()
}

func (w *walk) attended(finalizer Finalizer) Attended {
	attended := Attended{Finalizer: finalizer.Name, Message: finalizer.Controller}
	if finalizer.Working != "" {
		attended.Message += fmt.Sprintf(", and is working on it: %s", finalizer.Working)
	}
	for _, running := range finalizer.state.running {
		if running.Kind.Kind != "DaemonSet" {
			attended.Stop = append(attended.Stop, w.kubectlOn(running.Object, "scale", "--replicas=0"))
		}
	}
	return attended
}
