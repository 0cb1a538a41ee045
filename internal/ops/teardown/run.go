package teardown

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/prevent/pin"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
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

// Runner carries out a plan.
type Runner struct {
	Editor    remove.Editor
	Diagnoser diagnose.Diagnoser
	Progress  func(message string)
}

// Run returns the CRDs that turned out to be needed after all. It removes no
// finalizer: what sticks is for resolve.
func (r Runner) Run(ctx context.Context, plan *Plan) (kept []Kept, err error) {
	purpose := "for the teardown of " + strings.Join(plan.Groups, ", ")
	for i, wave := range plan.Waves {
		r.Progress(fmt.Sprintf("wave %d of %d: deleting %d", i+1, len(plan.Waves), len(wave)))
		if err := r.checkNoNewHold(ctx, wave); err != nil {
			return nil, err
		}
		failures := batch.Map(atOnce, wave, func(object *kube.Object) error { return r.Editor.Delete(ctx, object, purpose) })
		if err := cmp.Or(failures...); err != nil {
			return nil, err
		}
		if err := r.await(ctx, wave, plan.Namespace); err != nil {
			return nil, err
		}
	}
	if err := r.checkNoneCameBack(ctx, plan); err != nil {
		return nil, err
	}

	var deleted []*kube.Object
	for _, crd := range plan.DeletedCRDs {
		why, err := r.deleteCRD(ctx, crd, purpose)
		switch {
		case err != nil:
			return kept, err
		case why != "":
			kept = append(kept, Kept{crd, why})
		default:
			deleted = append(deleted, crd)
		}
	}
	return kept, r.await(ctx, deleted, "")
}

func (r Runner) checkNoNewHold(ctx context.Context, wave []*kube.Object) error {
	listing := remove.NewListing(r.Editor.Client)
	holds := batch.Map(atOnce, wave, func(object *kube.Object) error {
		return notHeld(ctx, r.Editor.Client, r.Editor.Catalog, listing, object)
	})
	for i, err := range holds {
		if hold, held := errors.AsType[*task.Wait](err); held {
			return fmt.Errorf("the teardown stopped at %s, because %s", wave[i], hold.Message)
		}
	}
	return cmp.Or(holds...)
}

// deleteCRD judges it afresh, since somebody may have begun to use it.
func (r Runner) deleteCRD(ctx context.Context, planned *kube.Object, purpose string) (why string, err error) {
	client := r.Editor.Client
	crd, err := client.Get(ctx, kube.CRDs, "", planned.Name)
	if kube.Absent(err) || (err == nil && crd.UID != planned.UID) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	why, err = keeps(ctx, client, crd, nil)
	if why != "" || err != nil {
		return why, err
	}
	crd, err = pin.Prune(ctx, client, crd, lapsed)
	if err != nil {
		return "", err
	}
	r.Progress("deleting " + crd.String())
	return "", r.Editor.Delete(ctx, crd, purpose)
}

func (r Runner) checkNoneCameBack(ctx context.Context, plan *Plan) error {
	for _, kind := range plan.kinds {
		objects, err := r.Editor.Client.ListMetadata(ctx, kind, kube.Query{Namespace: plan.Namespace, Labels: plan.Selector})
		if err != nil {
			return err
		}
		for _, object := range objects {
			if !slices.ContainsFunc(plan.Kept, func(kept Kept) bool { return kept.Object.UID == object.UID }) {
				return fmt.Errorf("%s was created after the plan was made; stop whatever creates it, and tear down again", object)
			}
		}
	}
	return nil
}

// await gives up early on causes that waiting will not mend.
func (r Runner) await(ctx context.Context, objects []*kube.Object, namespace string) error {
	quietSince := time.Now()
	err := wait.PollUntilContextCancel(ctx, pollEvery, len(objects) == 0, func(ctx context.Context) (bool, error) {
		left, err := r.remaining(ctx, objects, namespace)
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

// remaining lists each kind once.
func (r Runner) remaining(ctx context.Context, objects []*kube.Object, namespace string) (left []*kube.Object, err error) {
	awaited := map[types.UID]bool{}
	var kinds []kube.Kind
	for _, object := range objects {
		awaited[object.UID] = true
		if !slices.Contains(kinds, object.Kind) {
			kinds = append(kinds, object.Kind)
		}
	}
	for _, kind := range kinds {
		listed, err := r.Editor.Client.ListMetadata(ctx, kind, kube.Query{Namespace: namespace})
		if err != nil {
			return nil, err
		}
		left = append(left, slices.DeleteFunc(listed, func(object *kube.Object) bool { return !awaited[object.UID] })...)
	}
	return left, nil
}
