package teardown

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/memo"
	"github.com/lastrites/lastrites/internal/ops/preview"
	"github.com/lastrites/lastrites/internal/prevent/pin"
	"github.com/lastrites/lastrites/internal/remove"
)

const (
	atOnce = 32
	// lastLook bounds the reading after a stop.
	lastLook = 5 * time.Second
)

// Runner carries out a plan.
type Runner struct {
	Editor    remove.Editor
	Diagnoser diagnose.Diagnoser
	Progress  func(message string)
}

// Run returns what turned out to be wanted after all. It removes no
// finalizer: what sticks is for resolve.
func (r Runner) Run(ctx context.Context, plan *Plan) (kept []preview.Kept, err error) {
	if err := r.checkRights(ctx, plan); err != nil {
		return nil, err
	}
	owners := newOwnership(plan)
	for i, wave := range plan.Waves {
		r.Progress(fmt.Sprintf("wave %d of %d: deleting %d", i+1, len(plan.Waves), len(wave.Steps)))
		if err := r.runWave(ctx, plan, wave, owners); err != nil {
			return owners.kept, errors.Join(err, r.checkNoneStranded(ctx, owners))
		}
	}
	kept = owners.kept
	if err := cmp.Or(r.checkServedStayAway(ctx, plan), r.checkNoneCameBack(ctx, plan)); err != nil {
		return kept, err
	}

	var deleted []*kube.Object
	for _, crd := range plan.DeletedCRDs {
		why, err := r.deleteCRD(ctx, crd, plan.purpose)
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

// runWave first reads afresh what the wave would take along.
func (r Runner) runWave(ctx context.Context, plan *Plan, wave preview.Wave, owners *ownership) error {
	cluster, err := preview.Read(ctx, r.Diagnoser)
	if err != nil {
		return err
	}
	now := cluster.Recheck(wave.Objects())
	if err := plan.checkWave(wave, now); err != nil {
		return err
	}
	if wave.Tier != preview.Served {
		if err := r.checkServedStayAway(ctx, plan); err != nil {
			return err
		}
	}
	wave = owners.stillGoing(wave, now.Deletes)
	failures := batch.Map(atOnce, wave.Steps, func(step preview.Step) error { return r.delete(ctx, plan, step) })
	for i, step := range wave.Steps {
		owners.orphaning[step.Object.UID] = step.Orphans && failures[i] == nil
	}
	if err := cmp.Or(failures...); err != nil {
		return err
	}
	return r.await(ctx, wave.Objects())
}

// checkNoneStranded is for a teardown that has stopped, perhaps by an interrupt.
func (r Runner) checkNoneStranded(ctx context.Context, owners *ownership) error {
	stranded := owners.ownerless()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLook)
	defer cancel()
	if left, err := r.remaining(ctx, stranded); err == nil {
		stranded = left
	}
	if len(stranded) == 0 {
		return nil
	}
	return fmt.Errorf("these have lost their owner, so name them all in the next teardown: %s", strings.Join(namesOf(stranded), ", "))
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

func (r Runner) delete(ctx context.Context, plan *Plan, step preview.Step) error {
	if step.Awaited {
		return nil
	}
	// The plan may have only its metadata, which is all that the editor needs to read it again.
	object := *step.Object
	head := metav1.TypeMeta{APIVersion: object.Kind.APIVersion(), Kind: object.Kind.Kind}
	body, err := json.Marshal(metav1.PartialObjectMetadata{TypeMeta: head, ObjectMeta: object.ObjectMeta})
	if err != nil {
		return err
	}
	object.Body = body
	if !step.Orphans {
		return r.Editor.Delete(ctx, &object, plan.purpose)
	}
	// If this process is killed, nothing else leads to them.
	dependents := strings.Join(namesOf(ownedBy(object.UID, plan.Deletes)), ", ")
	return r.Editor.DeleteOrphaning(ctx, &object, plan.purpose+", without its dependents: "+dependents)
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
