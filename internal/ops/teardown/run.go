package teardown

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/memo"
	"github.com/lastrites/lastrites/internal/ops/preview"
	"github.com/lastrites/lastrites/internal/prevent/pin"
	"github.com/lastrites/lastrites/internal/remove"
)

const atOnce = 32

// Runner carries out a plan.
type Runner struct {
	Editor    remove.Editor
	Diagnoser diagnose.Diagnoser
	Progress  func(message string)
}

// Run returns the CRDs that turned out to be needed after all. It removes no
// finalizer: what sticks is for resolve.
func (r Runner) Run(ctx context.Context, plan *Plan) (kept []preview.Kept, err error) {
	purpose := "for the teardown of " + plan.purpose
	if err := r.checkRights(ctx, plan); err != nil {
		return nil, err
	}
	for i, wave := range plan.Waves {
		r.Progress(fmt.Sprintf("wave %d of %d: deleting %d", i+1, len(plan.Waves), len(wave.Steps)))
		if err := r.checkWave(ctx, plan, wave); err != nil {
			return nil, err
		}
		failures := batch.Map(atOnce, wave.Steps, func(step preview.Step) error { return r.delete(ctx, step, purpose) })
		if err := cmp.Or(failures...); err != nil {
			return nil, err
		}
		if err := r.await(ctx, wave.Objects()); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(r.checkServedStayAway(ctx, plan), r.checkNoneCameBack(ctx, plan)); err != nil {
		return nil, err
	}

	var deleted []*kube.Object
	for _, crd := range plan.DeletedCRDs {
		why, err := r.deleteCRD(ctx, crd, purpose)
		switch {
		case err != nil:
			return kept, err
		case why != "":
			kept = append(kept, preview.Kept{Object: crd, Why: why})
		default:
			deleted = append(deleted, crd)
		}
	}
	return kept, r.await(ctx, deleted)
}

// checkRights keeps a teardown from beginning what it may not finish.
func (r Runner) checkRights(ctx context.Context, plan *Plan) error {
	var answers memo.Map[kube.Access, bool]
	may := func(access kube.Access) bool {
		return answers.Value(access, func() bool {
			// Where there is no answer, the delete itself will tell.
			allowed, err := r.Editor.Client.Allowed(ctx, access)
			return allowed || err != nil
		})
	}
	for _, wave := range plan.Waves {
		for _, step := range wave.Steps {
			object := step.Object
			ofKind := kube.Access{Verb: "delete", Group: object.Kind.Group, Resource: object.Kind.Resource, Namespace: object.Namespace}
			if object.Kind.Is(kube.Namespaces) {
				// A binding inside a namespace can give the right to delete it.
				ofKind.Namespace = object.Name
			}
			byName := ofKind
			byName.Name = object.Name
			if !step.Awaited && !may(ofKind) && !may(byName) {
				return fmt.Errorf("nothing was deleted, because you may not delete %s", object)
			}
		}
	}
	return nil
}

// checkWave reads afresh what a wave would take along, and stops at whatever the confirmed plan could not allow for.
func (r Runner) checkWave(ctx context.Context, plan *Plan, wave preview.Wave) error {
	cluster, err := preview.Read(ctx, r.Diagnoser)
	if err != nil {
		return err
	}
	now := cluster.Recheck(wave.Objects())
	if err := plan.checkListed(now.Unlisted); err != nil {
		return err
	}
	if len(now.Held) > 0 {
		return fmt.Errorf("the teardown stopped at %s, because %s", now.Held[0].Object, now.Held[0].Why)
	}
	planned := uidsOf(plan.Deletes)
	for _, object := range now.Deletes {
		// What has a finalizer has a cleanup, or data. A Job's Pods have one too, and come and go.
		if !planned[object.UID] && len(object.Finalizers) > 0 && !object.Kind.Is(kube.Kind{Kind: "Pod"}) {
			return cameBack(object)
		}
	}
	if wave.Tier == preview.Served {
		return nil
	}
	return r.checkServedStayAway(ctx, plan)
}

// checkServedStayAway keeps the credentials and controllers while something makes the objects that need them again.
func (r Runner) checkServedStayAway(ctx context.Context, plan *Plan) error {
	var served []*kube.Object
	for _, wave := range plan.Waves {
		if wave.Tier == preview.Served {
			served = append(served, wave.Objects()...)
		}
	}
	served = slices.DeleteFunc(served, func(object *kube.Object) bool { return !diagnose.NeedsController(object) })
	namesakes, err := r.namesakes(ctx, served)
	planned := uidsOf(served)
	for _, object := range namesakes {
		if !planned[object.UID] {
			return cameBack(object)
		}
	}
	return err
}

func cameBack(object *kube.Object) error {
	return fmt.Errorf("%s was created after the plan was made; stop whatever creates it, and tear down again", object)
}

func (r Runner) delete(ctx context.Context, step preview.Step, purpose string) error {
	if step.Awaited {
		return nil
	}
	if step.Orphans {
		return r.Editor.DeleteOrphaning(ctx, step.Object, purpose)
	}
	// The plan may have only its metadata, which is all that the editor needs to read it again.
	object := *step.Object
	head := metav1.TypeMeta{APIVersion: object.Kind.APIVersion(), Kind: object.Kind.Kind}
	body, err := json.Marshal(metav1.PartialObjectMetadata{TypeMeta: head, ObjectMeta: object.ObjectMeta})
	if err != nil {
		return err
	}
	object.Body = body
	return r.Editor.Delete(ctx, &object, purpose)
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

// checkNoneCameBack is for a teardown of groups.
func (r Runner) checkNoneCameBack(ctx context.Context, plan *Plan) error {
	for _, kind := range plan.kinds {
		objects, err := r.Editor.Client.ListMetadata(ctx, kind, kube.Query{Namespace: plan.scope.Namespace, Labels: plan.scope.Selector})
		if err != nil {
			return err
		}
		for _, object := range objects {
			if !slices.ContainsFunc(plan.Kept, func(kept preview.Kept) bool { return kept.Object.UID == object.UID }) {
				return cameBack(object)
			}
		}
	}
	return nil
}
