package teardown

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

const (
	pollEvery = 500 * time.Millisecond
	// diagnoseEvery is how long nothing may go before we ask why.
	diagnoseEvery = 10 * time.Second
)

// Stuck is the error of a teardown that has stopped at objects that do not go.
type Stuck struct {
	// Graph is their diagnosis, or nil if there is none.
	Graph *diagnose.Graph
	Count int
}

func (s *Stuck) Error() string {
	return fmt.Sprintf("the teardown stopped at %d that did not go; nothing after them was deleted", s.Count)
}

// await gives up early on causes that waiting will not mend.
func (r Runner) await(ctx context.Context, objects []*kube.Object) error {
	quietSince := time.Now()
	err := wait.PollUntilContextCancel(ctx, pollEvery, len(objects) == 0, func(ctx context.Context) (bool, error) {
		left, err := r.remaining(ctx, objects)
		if err != nil || len(left) == 0 {
			return true, err
		}
		if len(left) < len(objects) {
			quietSince = time.Now()
			r.Progress(fmt.Sprintf("waiting for %d, such as %s", len(left), left[0]))
		}
		objects = left
		if time.Since(quietSince) < diagnoseEvery {
			return false, nil
		}
		quietSince = time.Now()
		// What a controller has not deleted by now, it has chosen to keep.
		objects = slices.DeleteFunc(objects, func(object *kube.Object) bool { return !object.Terminating() })
		return false, r.checkProspects(ctx, objects)
	})
	if err != nil && ctx.Err() != nil {
		graph, _ := r.Diagnoser.From(context.WithoutCancel(ctx), objects)
		return errors.Join(context.Cause(ctx), &Stuck{graph, len(objects)})
	}
	return err
}

// checkProspects is a [Stuck] if objects have causes, and none of them may pass.
func (r Runner) checkProspects(ctx context.Context, objects []*kube.Object) error {
	graph, err := r.Diagnoser.From(ctx, objects)
	if err != nil || len(graph.Causes) == 0 {
		return nil
	}
	if !slices.ContainsFunc(graph.Causes, func(cause *diagnose.Cause) bool { return cause.Outlook == diagnose.MayPass }) {
		return &Stuck{graph, len(objects)}
	}
	r.Progress(fmt.Sprintf("still waiting for %d: %s: %s", len(objects), graph.Causes[0].Object, graph.Causes[0].Message))
	return nil
}

func (r Runner) remaining(ctx context.Context, objects []*kube.Object) ([]*kube.Object, error) {
	awaited := uidsOf(objects)
	namesakes, err := r.namesakes(ctx, objects)
	return slices.DeleteFunc(namesakes, func(object *kube.Object) bool { return !awaited[object.UID] }), err
}

// namesakes gives the objects that have these names now. It lists each kind once.
func (r Runner) namesakes(ctx context.Context, objects []*kube.Object) (found []*kube.Object, err error) {
	names := map[string]bool{}
	namespaces := map[kube.Kind]string{}
	var kinds []kube.Kind
	for _, object := range objects {
		names[object.String()] = true
		if namespace, seen := namespaces[object.Kind]; !seen {
			kinds = append(kinds, object.Kind)
			namespaces[object.Kind] = object.Namespace
		} else if namespace != object.Namespace {
			namespaces[object.Kind] = ""
		}
	}
	for _, kind := range kinds {
		listed, err := r.Editor.Client.ListMetadata(ctx, kind, kube.Query{Namespace: namespaces[kind]})
		if err := diagnose.UnlessRemoved(ctx, r.Editor.Client, kind, err); err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(listed, func(object *kube.Object) bool { return !names[object.String()] })...)
	}
	return found, nil
}
