package teardown

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/preview"
)

// ownership follows, through one run, the objects that go only because their owners do.
type ownership struct {
	plan *Plan
	// going is what the plan deletes, without what has been kept since.
	going map[types.UID]bool
	// orphaning are the owners that have been deleted without their dependents.
	orphaning map[types.UID]bool
	kept      []preview.Kept
}

func newOwnership(plan *Plan) *ownership {
	return &ownership{plan: plan, going: uidsOf(plan.Deletes), orphaning: map[types.UID]bool{}}
}

// stillGoing takes out of a wave what the garbage collector would now keep, and notes it as kept.
func (o *ownership) stillGoing(wave preview.Wave, now []*kube.Object) preview.Wave {
	current := map[types.UID]*kube.Object{}
	for _, object := range now {
		current[object.UID] = object
	}
	going := preview.Wave{Tier: wave.Tier}
	for _, step := range wave.Steps {
		if why := o.spares(step, current[step.Object.UID]); why != "" {
			o.kept = append(o.kept, preview.Kept{Object: step.Object, Why: why})
			delete(o.going, step.Object.UID)
		} else {
			going.Steps = append(going.Steps, step)
		}
	}
	return going
}

// spares says why a step's object stays. A controller that is told to retain a dependent takes its owner reference off.
func (o *ownership) spares(step preview.Step, now *kube.Object) (why string) {
	stays := func(owner metav1.OwnerReference) bool { return !o.going[owner.UID] }
	switch {
	case !step.Collected || now == nil || now.Terminating():
		return ""
	case slices.ContainsFunc(now.OwnerReferences, stays):
		return "it has an owner that stays"
	case len(now.OwnerReferences) == 0 && !hasOwnerIn(o.orphaning, step.Object):
		return "its owner has let go of it"
	}
	return ""
}

// ownerless lists what this run has orphaned, and the same target no longer leads to.
func (o *ownership) ownerless() (objects []*kube.Object) {
	for _, wave := range o.plan.Waves {
		for _, step := range wave.Steps {
			if step.Collected && o.going[step.Object.UID] && hasOwnerIn(o.orphaning, step.Object) {
				objects = append(objects, step.Object)
			}
		}
	}
	return objects
}

func hasOwnerIn(owners map[types.UID]bool, object *kube.Object) bool {
	return slices.ContainsFunc(object.OwnerReferences, func(owner metav1.OwnerReference) bool { return owners[owner.UID] })
}

func ownedBy(owner types.UID, objects []*kube.Object) []*kube.Object {
	owners := map[types.UID]bool{owner: true}
	return slices.DeleteFunc(slices.Clone(objects), func(object *kube.Object) bool { return !hasOwnerIn(owners, object) })
}
