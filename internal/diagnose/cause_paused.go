package diagnose

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
)

// Paused is a hold on the object, its namespace or its Cluster, or its controller's own pause. It names the object with the hold.
const Paused Reason = "Paused"

func init() {
	register(definition{reason: Paused, Traits: Traits{Stays, Lasts}, ofObject: (*walk).checkHolds})
}

func (w *walk) checkHolds(n *Node) {
	if !n.Doomed || len(n.Finalizers) == 0 {
		return
	}
	hold, err := w.Catalog.FindHold(w.ctx, n.Object, w.findCarrier)
	w.couldNot("look for a hold on", n.Object.String(), err)
	if hold == nil {
		return
	}
	// Neither stops a deletion that a person begins.
	ignored := hold.Annotation == marks.HoldAnnotation || !NeedsController(n.Object)
	if w.future != nil && ignored {
		return
	}

	effect := "so Cluster API leaves it and all that belongs to it alone"
	advice := "Find out why: a pause can mean a move to another management cluster. If the deletion is meant, resume it."
	command := w.kubectlOn(hold.On, "annotate", hold.Annotation+"-")
	switch {
	case hold.Pause != "":
		effect = "so its controller does not act on the deletion"
		advice = "Find out why it was paused. If the deletion is meant, resume it."
		if hold.Annotation == "" {
			command = w.kubectlOn(hold.On, "edit")
		}
	case hold.Annotation == "":
		command = w.kubectlOn(hold.On, "patch", "--type=merge", `--patch={"spec":{"paused":false}}`)
	case hold.Annotation == marks.HoldAnnotation:
		effect = "so lastrites neither cleans up nor removes a finalizer"
		advice = "Ask whoever set the hold. If the deletion is meant, lift it."
	case hold.Annotation == marks.DeleteForMove:
		effect = "so clusterctl move was interrupted, and its servers are live and belong to the target cluster"
		advice = "Run no cleanup. Check that the target cluster has the object, then finish the move."
		command = w.kubectlOn(hold.On, "describe")
	}
	w.obstruct(n, newCause(Paused, hold.On, n.soleFinalizer(), fmt.Sprintf("%s, %s.", hold, effect), advise(advice, command)))
}

// findCarrier warns of what it cannot read and passes over it, so that a user
// who may not read a namespace still learns of a Cluster's pause.
func (w *walk) findCarrier(_ context.Context, kind schema.GroupKind, namespace, name string) (*kube.Object, error) {
	carrier, err := w.find(kind, namespace, name)
	if err != nil {
		w.couldNot("look for a hold on", kind.Kind+" "+name, err)
		return nil, kube.ErrNotFound
	}
	return carrier, nil
}
