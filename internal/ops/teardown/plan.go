// Package teardown deletes in the order that a preview has worked out, and waits
// for each wave: objects before their credentials and controllers, and CRDs last.
package teardown

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/preview"
	"github.com/lastrites/lastrites/internal/safetext"
)

const forTeardownOf = "for the teardown of "

// Plan is what would be deleted. Making one changes nothing.
type Plan struct {
	*preview.Preview
	// Waves are the preview's order, without what is left to Helm.
	Waves []preview.Wave
	// Kept are objects in the scope that stay, and KeptCRDs the CRDs that do.
	Kept, KeptCRDs []preview.Kept
	DeletedCRDs    []*kube.Object

	// purpose is for the ledger.
	purpose string
	// scope and kinds are set for a teardown of groups.
	scope Scope
	kinds []kube.Kind
}

// PlanTarget plans for all of a target or, if any of it is held, for none.
func PlanTarget(cluster *preview.Cluster, target preview.Target) (*Plan, error) {
	plan := &Plan{}
	if err := plan.foresee(cluster, target); err != nil {
		return nil, err
	}
	plan.Kept = plan.Held
	if target.Release != nil {
		plan.purpose = forTeardownOf + "the Helm release " + target.Release.Name
		plan.Waves = plan.Order[:len(plan.Order)-1]
		return plan, nil
	}
	plan.purpose = forTeardownOf + safetext.Some(namesOf(target.Objects), 3)
	return plan, nil
}

func (plan *Plan) foresee(cluster *preview.Cluster, target preview.Target) (err error) {
	target.KeepsOrphans = target.Release == nil
	plan.Preview, err = cluster.Preview(target)
	if err == nil {
		plan.Waves = plan.Order
	}
	return err
}

// Consent is what a person has allowed in spite of the plan.
type Consent struct {
	// WithoutController passes a finalizer whose controller is not running here.
	WithoutController bool
	// Anyway passes all that would stick.
	Anyway bool
}

// Check says why the plan is not to be begun.
func (plan *Plan) Check(consent Consent) error {
	if len(plan.Held) > 0 {
		return fmt.Errorf("nothing was deleted, because %s", plan.Held[0].Why)
	}
	if err := plan.checkListed(plan.Unlisted); err != nil {
		return err
	}
	traits := diagnose.Reasons()
	attended := func(stuck preview.Stuck) bool { return traits[stuck.Reason].Handling != diagnose.Abandoned }
	switch stuck := plan.InOrder.Stuck; {
	case len(stuck) == 0 || consent.Anyway:
		return nil
	case slices.ContainsFunc(stuck, attended):
		return errors.New("nothing was deleted, because it would stick in any order: clear that first, or pass --anyway")
	case !consent.WithoutController:
		return errors.New("nothing was deleted, because it would stick: get the controller running first. " +
			"If it runs elsewhere, or a lastrites policy stands in for it, pass --without-controller")
	}
	return nil
}

// checkWave stops at whatever the confirmed plan could not allow for, given what the wave would take now.
func (plan *Plan) checkWave(wave preview.Wave, now preview.Extent) error {
	if err := plan.checkListed(now.Unlisted); err != nil {
		return err
	}
	if len(now.Held) > 0 {
		return fmt.Errorf("the teardown stopped at %s, because %s", now.Held[0].Object, now.Held[0].Why)
	}
	planned := uidsOf(plan.Deletes)
	orphaning := map[types.UID]bool{}
	for _, step := range wave.Steps {
		orphaning[step.Object.UID] = step.Orphans
	}
	for _, object := range now.Deletes {
		// What has a finalizer has a cleanup, or data. A Job's Pods have one too, and come and go.
		matters := len(object.Finalizers) > 0 && !object.Kind.Is(kube.Kind{Kind: "Pod"})
		// With no owner and no step, it would stay for good.
		stranded := hasOwnerIn(orphaning, object)
		if !planned[object.UID] && (matters || stranded) {
			return cameBack(object)
		}
	}
	return nil
}

// checkListed stops at a kind that cannot be listed, whose objects may be held or need what goes.
func (plan *Plan) checkListed(unlisted []error) error {
	for _, err := range unlisted {
		if !plan.excused(err) {
			return fmt.Errorf("the teardown cannot see all that it would delete, so it stops: %w", err)
		}
	}
	return nil
}

// KeptByHold reports whether a hold is among the reasons why something stays.
func (plan *Plan) KeptByHold() bool {
	return slices.ContainsFunc(plan.Kept, func(kept preview.Kept) bool { return kept.Held })
}

func namesOf(objects []*kube.Object) (names []string) {
	for _, object := range objects {
		names = append(names, object.String())
	}
	return names
}

func uidsOf(objects []*kube.Object) map[types.UID]bool {
	uids := map[types.UID]bool{}
	for _, object := range objects {
		uids[object.UID] = true
	}
	return uids
}
