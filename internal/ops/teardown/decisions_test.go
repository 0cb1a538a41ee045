package teardown

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/preview"
)

var errForbidden = apierrors.NewForbidden(schema.GroupResource{Resource: "secrets"}, "", errors.New("not for this user"))

func widget(name string, owners ...string) *kube.Object {
	object := &kube.Object{Kind: kube.Kind{Group: "example.com", Kind: "Widget"}}
	object.Name = name
	object.UID = types.UID(name)
	for _, owner := range owners {
		object.OwnerReferences = append(object.OwnerReferences, metav1.OwnerReference{UID: types.UID(owner)})
	}
	return object
}

func deleting(objects ...*kube.Object) preview.Extent { return preview.Extent{Deletes: objects} }

// planOf has a wave for each step.
func planOf(steps ...preview.Step) *Plan {
	plan := &Plan{Preview: &preview.Preview{}}
	for _, step := range steps {
		plan.Deletes = append(plan.Deletes, step.Object)
		plan.Waves = append(plan.Waves, preview.Wave{Steps: []preview.Step{step}})
	}
	return plan
}

func TestNoConsentPassesAHoldOrAKindThatCannotBeListed(t *testing.T) {
	for refusal, extent := range map[string]preview.Extent{
		"under audit": {Held: []preview.Kept{{Object: widget("a"), Why: "it is under audit"}}},
		"cannot see":  {Unlisted: []error{errForbidden}},
	} {
		plan := &Plan{Preview: &preview.Preview{Extent: extent}}
		assert.ErrorContains(t, plan.Check(Consent{WithoutController: true, Anyway: true}), refusal)
		assert.ErrorContains(t, planOf().checkWave(preview.Wave{}, extent), refusal)
	}
}

func TestOnlyATeardownOfGroupsGoesOnWithFewRights(t *testing.T) {
	plan := &Plan{scope: Scope{Groups: []string{"example.com"}}}
	assert.NoError(t, plan.checkListed([]error{errForbidden, preview.ErrUndiscovered}))
	assert.Error(t, plan.checkListed([]error{errors.New("timed out")}))
}

func TestWhatWouldStickTakesItsOwnConsent(t *testing.T) {
	plan := planOf()
	plan.InOrder.Stuck = []preview.Stuck{{Obstacle: diagnose.Obstacle{Reason: diagnose.ControllerMissing}}}
	assert.ErrorContains(t, plan.Check(Consent{}), "--without-controller")
	assert.NoError(t, plan.Check(Consent{WithoutController: true}))

	plan.InOrder.Stuck[0].Reason = diagnose.ReferenceMissing
	assert.ErrorContains(t, plan.Check(Consent{WithoutController: true}), "--anyway")
	assert.NoError(t, plan.Check(Consent{Anyway: true}))
}

func TestANewDependentStopsAWaveThatWouldDestroyOrStrandIt(t *testing.T) {
	owner, late := widget("owner"), widget("late", "owner")
	plain, orphaning := planOf(preview.Step{Object: owner}), planOf(preview.Step{Object: owner, Orphans: true})
	assert.NoError(t, plain.checkWave(plain.Waves[0], deleting(owner, late)))
	assert.ErrorContains(t, orphaning.checkWave(orphaning.Waves[0], deleting(owner, late)), "late was created")

	late.Finalizers = []string{"example.com/cleanup"}
	assert.ErrorContains(t, plain.checkWave(plain.Waves[0], deleting(owner, late)), "late was created")
}

func TestADependentStaysIfTheCollectorWouldNowKeepIt(t *testing.T) {
	for name, test := range map[string]struct {
		now            *kube.Object
		orphaned, kept bool
	}{
		"still owned":               {now: widget("child", "owner")},
		"retained by its owner":     {now: widget("child"), kept: true},
		"shared since":              {now: widget("child", "owner", "other"), kept: true},
		"orphaned by the teardown":  {now: widget("child"), orphaned: true},
		"orphaned and then adopted": {now: widget("child", "other"), orphaned: true, kept: true},
	} {
		t.Run(name, func(t *testing.T) {
			grandchild := widget("grandchild", "child")
			plan := planOf(preview.Step{Object: widget("owner")},
				preview.Step{Object: widget("child", "owner"), Collected: true}, preview.Step{Object: grandchild, Collected: true})
			owners := newOwnership(plan)
			owners.orphaning["owner"] = test.orphaned
			for _, wave := range plan.Waves[1:] {
				assert.Equal(t, test.kept, len(owners.stillGoing(wave, []*kube.Object{test.now, grandchild}).Steps) == 0)
			}
			assert.Equal(t, test.orphaned && !test.kept, len(owners.ownerless()) == 1)
		})
	}
}
