package rescue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// maxRounds bounds the race with a controller that keeps changing the object, or giving it dependents.
const maxRounds = 5

var errDeletedAgain = errors.New("the copy has been deleted too: stop whatever deletes it")

// Result is what the checks after a rescue have found.
type Result struct {
	// Act is the ledger's ID for it.
	Act string
	// Object is the copy.
	Object *kube.Object
	// Owned counts the live dependents that name it.
	Owned int
	// Volume says what state its volume is in.
	Volume string
	// Shortfalls are what did not come back, and what no further run can mend.
	Shortfalls []string
	Notes      []string
}

func (r *Result) fallShort(format string, args ...any) {
	r.Shortfalls = append(r.Shortfalls, fmt.Sprintf(format, args...))
}

// Run carries out a plan. After an error the act stays open, and nothing is rolled
// back: dependents and a volume are safer as they are.
func (r Rescuer) Run(ctx context.Context, confirmed *Plan) (*Result, error) {
	result := &Result{}
	plan, err := r.release(ctx, confirmed, result)
	if err == nil {
		err = r.bringBack(ctx, plan, result)
	}
	switch {
	case err == nil:
		return result, r.finish(ctx, plan, result)
	case len(plan.Begun) == 0:
		return nil, fmt.Errorf("cannot rescue %s, and nothing was changed: %w", plan.Object, err)
	}
	return nil, fmt.Errorf("the rescue of %s is not finished: %w\nRun it again to finish it. Ledger entry %s has the object",
		plan.Object, err, plan.Begun[len(plan.Begun)-1].ID)
}

// release returns, also with an error, the plan as the ledger has it.
func (r Rescuer) release(ctx context.Context, confirmed *Plan, result *Result) (plan *Plan, err error) {
	plan = confirmed
	if plan.Stage != Terminating {
		r.detachLate(ctx, plan)
		return plan, nil
	}
	for range maxRounds {
		plan, err = r.saveAfresh(ctx, plan)
		if err == nil {
			err = r.letGo(ctx, plan, confirmed.Cleanups)
		}
		if errors.Is(err, remove.ErrDone) && len(plan.Begun) > 0 {
			if slices.ContainsFunc(plan.Saved.Finalizers, func(finalizer string) bool { return !diagnose.OnlyWaits(finalizer) }) {
				result.Notes = append(result.Notes, "somebody else let it go first: if its controller did, "+notUndone)
			}
			r.detachLate(ctx, plan)
			return plan, nil
		}
		if !errors.Is(err, remove.ErrUnsafe) {
			return plan, err
		}
	}
	return plan, fmt.Errorf("%w, %d times in a row: stop its controller", err, maxRounds)
}

// saveAfresh makes every check again, since a person may have taken long to
// confirm. It returns the plan that it was given unless the ledger has a newer one.
func (r Rescuer) saveAfresh(ctx context.Context, plan *Plan) (*Plan, error) {
	past, err := r.history(ctx, plan.Object.Name)
	if err != nil {
		return plan, err
	}
	object, err := r.reread(ctx, plan.Object)
	if kube.Absent(err) {
		return plan, remove.ErrDone
	}
	if err != nil {
		return plan, err
	}
	fresh, err := r.survey(ctx, object, plan.Begun, past)
	if err != nil {
		return plan, err
	}
	act, err := r.save(ctx, fresh)
	if act == nil {
		return plan, err
	}
	fresh.Begun = []*ledger.Act{act}
	r.Progress("saved as ledger entry " + act.ID)
	return fresh, err
}

func (r Rescuer) letGo(ctx context.Context, plan *Plan, knownCleanups []string) error {
	if err := inOrder(ctx, plan, r.retain, r.hold, r.detach); err != nil {
		return err
	}
	if err := r.stopCleanups(ctx, plan.Object); err != nil {
		return err
	}
	if err := r.checkNoNewCleanup(ctx, plan.Object, knownCleanups); err != nil {
		return err
	}
	r.Progress("letting " + plan.Object.String() + " go")
	return r.LetGo(ctx, plan.Begun[0].ID)
}

// hold keeps every other lastrites from the object's cleanup, also after a crash.
func (r Rescuer) hold(ctx context.Context, plan *Plan) error {
	_, err := r.edit(ctx, plan.Object, func(current *kube.Object) (*patch, error) {
		// A person's hold stays, and stops the rescue at its next check.
		if _, held := current.Annotations[marks.HoldAnnotation]; held {
			return nil, nil
		}
		return holdPatch(new(remove.RescueHold)), nil
	})
	if err != nil && !kube.Absent(err) {
		return fmt.Errorf("put a hold on it: %w", err)
	}
	return nil
}

func holdPatch(value *string) *patch {
	return metadataPatch(kube.MetadataPatch{Annotations: map[string]*string{marks.HoldAnnotation: value}})
}

func (r Rescuer) bringBack(ctx context.Context, plan *Plan, result *Result) error {
	for _, step := range []func(context.Context, *Plan, *Result) error{r.recreate, r.restoreStatus, r.attach, r.rebind, r.handOver} {
		if err := step(ctx, plan, result); err != nil {
			return err
		}
	}
	return nil
}

func (r Rescuer) finish(ctx context.Context, plan *Plan, result *Result) error {
	last := len(plan.Begun) - 1
	result.Act = plan.Begun[last].ID
	if err := r.giveUp(ctx, plan.Begun[:last], "continued as "+result.Act); err != nil {
		return err
	}
	note := append([]string{backAs(result.Object)}, result.Notes...)
	if len(result.Shortfalls) > 0 {
		note = append(note, safetext.Some(result.Shortfalls, 10))
	}
	return r.Ledger.Finish(ctx, result.Act, ledger.Result{Outcome: ledger.Done, Note: strings.Join(note, "; ")})
}

// Abandon gives up an open rescue, once confirm has passed. It lifts the hold and
// puts nothing else back, since that could destroy a volume or the dependents.
func (r Rescuer) Abandon(ctx context.Context, typeName, namespace, name string, confirm func(*ledger.Act) error) error {
	past, err := r.history(ctx, name)
	if err != nil {
		return err
	}
	begun, err := r.begun(ctx, past, typeName, namespace, name)
	if err != nil {
		return err
	}
	if len(begun) == 0 {
		return fmt.Errorf("no rescue of %s/%s is open", typeName, name)
	}
	if err := confirm(begun[len(begun)-1]); err != nil {
		return err
	}
	current, err := r.named(ctx, begun[0].Kind, namespace, name)
	if current != nil && remove.UnderRescue(current) {
		_, err = r.apply(ctx, current, holdPatch(nil))
	}
	if err != nil {
		return fmt.Errorf("lift the hold: %w", err)
	}
	return r.giveUp(ctx, begun, "abandoned by "+r.Actor)
}
