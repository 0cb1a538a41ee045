package backend

import (
	"fmt"

	"github.com/lastrites/lastrites/workers"
)

var holdAnnotations = []string{"lastrites.dev/hold", "cluster.x-k8s.io/paused", "clusterctl.cluster.x-k8s.io/delete-for-move"}

// CheckHold is [workers.ErrHeld] for an object that itself carries a hold.
// Changes to an object are checked for the handler; this is for acting on what
// the object stands for, such as powering off a Hardware's server.
func (o *Object[T]) CheckHold() error {
	for _, annotation := range holdAnnotations {
		if _, held := o.Annotations[annotation]; held {
			return fmt.Errorf("%s is %w by its annotation %s", o, workers.ErrHeld, annotation)
		}
	}
	return nil
}
