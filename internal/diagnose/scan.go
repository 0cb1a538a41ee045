package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lastrites/lastrites/internal/kube"
)

// Scan diagnoses everything in a namespace, itself included, or in the cluster
// if namespace is empty. The graph's roots are the objects that have been
// terminating for olderThan, and those stranded in a namespace that is gone,
// terminating or not. Its causes come without gathered evidence or cost.
func (d Diagnoser) Scan(ctx context.Context, namespace string, olderThan time.Duration) (*Graph, error) {
	w, objects, err := d.inventory(ctx, namespace)
	if err != nil {
		return nil, err
	}
	return w.from(w.stuck(objects, olderThan))
}

// Stuck is [Diagnoser.Scan] without the diagnosis: a root has only its object.
func (d Diagnoser) Stuck(ctx context.Context, namespace string, olderThan time.Duration) (*Graph, error) {
	w, objects, err := d.inventory(ctx, namespace)
	if err != nil {
		return nil, err
	}
	var roots []*Node
	for _, object := range w.stuck(objects, olderThan) {
		roots = append(roots, &Node{Object: w.withAllFinalizers(object)})
	}
	return &Graph{Roots: roots, Recent: w.graph.Recent, Warnings: w.lines()}, ctx.Err()
}

// withAllFinalizers gives a Namespace its body, since its spec has finalizers too.
func (w *walk) withAllFinalizers(object *kube.Object) *kube.Object {
	n := Node{Object: object}
	if object.Kind.Is(kube.Namespaces) {
		w.loadBody(&n)
	}
	return n.Object
}

func (w *walk) stuck(objects []*kube.Object, olderThan time.Duration) []*kube.Object {
	now := w.Now()
	return slices.DeleteFunc(objects, func(object *kube.Object) bool {
		if !object.Terminating() {
			// Events expire by themselves.
			return object.Kind.Is(kube.Events) || !w.stranded(object)
		}
		if Graceful(object, now) {
			return true
		}
		// With no minimum age, a clock that lags the cluster's hides nothing.
		recent := olderThan > 0 && now.Sub(object.DeletionTimestamp.Time) < olderThan && !w.stranded(object)
		if recent {
			w.graph.Recent++
		}
		return recent
	})
}

// Terminating lists every object that is being deleted, in the same scope as
// [Diagnoser.Scan], with warnings about what could not be listed. Only
// Namespaces have their bodies.
func (d Diagnoser) Terminating(ctx context.Context, namespace string) (objects []*kube.Object, warnings []string, err error) {
	w, all, err := d.inventory(ctx, namespace)
	if err != nil {
		return nil, nil, err
	}
	for _, object := range all {
		if object.Terminating() {
			objects = append(objects, w.withAllFinalizers(object))
		}
	}
	return objects, w.lines(), ctx.Err()
}

// inventory fails if nothing at all can be listed, so that blindness never passes for health.
func (d Diagnoser) inventory(ctx context.Context, namespace string) (*walk, []*kube.Object, error) {
	w, err := d.newWalk(ctx)
	if err != nil {
		return nil, nil, err
	}
	w.undiscovered(w.discovery)

	var objects []*kube.Object
	own, absence := w.namespaceOf(named(kube.Secrets, namespace, ""))
	objects = appendNew(objects, own)
	var failure error
	listed := false
	for _, list := range w.inventoryOf(namespace).lists {
		w.unlisted(list)
		objects = append(objects, list.objects...)
		listed = listed || list.err == nil
		failure = cmp.Or(failure, list.err)
	}
	if !listed && failure != nil {
		return nil, nil, fmt.Errorf("no kind could be listed: %w", failure)
	}
	if kube.Absent(absence) && len(objects) == 0 {
		w.couldNot("find the namespace", namespace, errors.New("it does not exist"))
	}
	return w, objects, nil
}
