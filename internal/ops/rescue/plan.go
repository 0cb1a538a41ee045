package rescue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// Stage is how far a rescue has come, as the cluster shows it.
type Stage int

// The stages.
const (
	// Terminating has the object still there.
	Terminating Stage = iota + 1
	// Gone has no object of its name.
	Gone
	// Recreated has a live one, which may be somebody else's.
	Recreated
	// Finished leaves nothing to do.
	Finished
)

// Plan is what a rescue would do.
type Plan struct {
	Stage Stage
	// Object is the one that was deleted: as it is now or, once it has gone, as the ledger has it.
	Object *kube.Object
	Saved  ledger.Saved
	// Begun are the rescues that this one continues, oldest first.
	Begun []*ledger.Act
	// DeadOwners are the references that the copy will not have.
	DeadOwners []metav1.OwnerReference
	// Controllers may be cleaning up, and Cleanups says what lastrites' own handlers have begun.
	Controllers []diagnose.Attended
	Cleanups    []string
	Warnings    []string
}

// Plan changes nothing. Its error says why an object cannot be rescued.
func (r Rescuer) Plan(ctx context.Context, typeName, namespace, name string) (*Plan, error) {
	past, err := r.history(ctx, name)
	if err != nil {
		return nil, err
	}
	begun, err := r.begun(ctx, past, typeName, namespace, name)
	if err != nil {
		return nil, err
	}
	var current *kube.Object
	if len(begun) > 0 {
		current, err = r.named(ctx, begun[0].Kind, namespace, name)
	} else {
		current, err = r.Diagnoser.Target(ctx, typeName, namespace, name)
	}
	switch {
	case errors.Is(err, diagnose.ErrNotTerminating) && past.rescuedAs(current):
		return &Plan{Stage: Finished, Object: current}, nil
	case kube.Absent(err):
		return nil, fmt.Errorf("%w. If it has gone already and the ledger has an act on it, ledger show ID --manifest prints it", err)
	case err != nil:
		return nil, err
	case len(begun) > 0 && (current == nil || !current.Terminating()):
		return r.planTheRest(ctx, begun, current)
	}
	plan, err := r.survey(ctx, current, begun, past)
	if err != nil {
		return nil, fmt.Errorf("cannot rescue %s: %w", current, err)
	}
	return plan, r.addRisks(ctx, plan, past)
}

// survey finds what has to be saved of a terminating object, and proves every step that it can.
func (r Rescuer) survey(ctx context.Context, object *kube.Object, begun []*ledger.Act, past history) (*Plan, error) {
	if remove.UnderRescue(object) && len(begun) == 0 {
		return nil, errors.New("it is held by a rescue that was begun with another store; finish that one, with its store")
	}
	if err := r.MayRescue(ctx, object); err != nil {
		return nil, err
	}
	plan := &Plan{Stage: Terminating, Object: object, Begun: begun, Saved: carriedOver(begun, object)}
	plan.Saved.Finalizers = union(plan.Saved.Finalizers, object.Finalizers)
	if err := r.saveVolume(ctx, plan, past); err != nil {
		return nil, err
	}
	return plan, inOrder(ctx, plan, r.checkKind, r.saveDependents, r.proveRelease, r.proveCopy)
}

func inOrder(ctx context.Context, plan *Plan, steps ...func(context.Context, *Plan) error) error {
	for _, step := range steps {
		if err := step(ctx, plan); err != nil {
			return err
		}
	}
	return nil
}

// planTheRest is for a rescue whose object has been let go.
func (r Rescuer) planTheRest(ctx context.Context, begun []*ledger.Act, current *kube.Object) (*Plan, error) {
	last := begun[len(begun)-1]
	original, err := kube.NewObject(last.Kind, last.Snapshot)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Stage: Recreated, Object: original, Begun: begun, Saved: carriedOver(begun, original)}
	if current != nil {
		return plan, nil
	}
	plan.Stage = Gone
	plan.Warnings = append(plan.Warnings, "it has gone since the rescue was interrupted. If its controller let it go, "+notUndone)
	if err := r.proveCopy(ctx, plan); err != nil {
		return nil, fmt.Errorf("cannot finish the rescue %s of %s: %w. Mend that, or pass --abandon", last.ID, original, err)
	}
	return plan, nil
}

const notUndone = "what the cleanup deleted does not come back"

// addRisks says who may have begun the cleanup.
func (r Rescuer) addRisks(ctx context.Context, plan *Plan, past history) error {
	controllers, warnings, err := r.Diagnoser.Attended(ctx, plan.Object)
	if err != nil {
		return err
	}
	plan.Controllers = controllers
	plan.Warnings = append(plan.Warnings, warnings...)
	plan.Cleanups, err = r.cleanups(ctx, plan.Object, past)
	return err
}

// carriedOver is what earlier rescues have saved. The cluster no longer shows it.
func carriedOver(begun []*ledger.Act, object *kube.Object) (saved ledger.Saved) {
	for _, act := range begun {
		if act.Object.UID == string(object.UID) {
			saved.Finalizers = union(saved.Finalizers, act.Saved.Finalizers)
		}
		if act.Saved.Volume != nil {
			saved.Volume = laterVolume(saved.Volume, *act.Saved.Volume)
		}
		saved.Dependents = merged(saved.Dependents, act.Saved.Dependents)
	}
	return saved
}

func union(first, second []string) []string {
	all := slices.Clone(first)
	for _, item := range second {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}
