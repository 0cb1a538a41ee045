package rescue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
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
		if errors.Is(err, remove.ErrDone) {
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

// afresh makes every check again, since a person may have taken long to confirm.
// If the object has gone meanwhile, the plan is all that is left of it.
func (r Rescuer) afresh(ctx context.Context, plan *Plan) (*Plan, error) {
	past, err := r.history(ctx, plan.Object.Name)
	if err != nil {
		return nil, err
	}
	object, err := r.reread(ctx, plan.Object)
	if kube.Absent(err) {
		return plan, nil
	}
	if err != nil {
		return nil, err
	}
	return r.survey(ctx, object, plan.Begun, past)
}

// saveAfresh returns the plan that it was given unless the ledger has a newer one.
func (r Rescuer) saveAfresh(ctx context.Context, plan *Plan) (*Plan, error) {
	fresh, err := r.afresh(ctx, plan)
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

func (r Rescuer) bringBack(ctx context.Context, plan *Plan, result *Result) error {
	for _, step := range []func(context.Context, *Plan, *Result) error{
		r.recreate, r.restoreStatus, r.attach, r.rebind, r.handOver, r.sweep,
	} {
		if err := step(ctx, plan, result); err != nil {
			return err
		}
	}
	return nil
}

// sweep finds what the ledger cannot know of: a dependent that came in the original's last moment, and copies of the hold.
func (r Rescuer) sweep(ctx context.Context, plan *Plan, result *Result) error {
	found, err := r.Client.Inventory(ctx, plan.Object.Namespace)
	if err != nil {
		return err
	}
	if err := r.attachLate(ctx, plan, found.OwnedBy(plan.Object.UID), result); err != nil {
		return err
	}
	if err := r.lift(ctx, &plan.Saved, found.Objects); err != nil {
		return err
	}
	// The listings that it cut short have found nothing.
	return ctx.Err()
}

func (r Rescuer) finish(ctx context.Context, plan *Plan, result *Result) error {
	last := len(plan.Begun) - 1
	result.Act = plan.Begun[last].ID
	if err := r.giveUp(ctx, plan.Begun[:last], "continued as "+result.Act); err != nil {
		return err
	}
	back := backAs(result.Object)
	if len(result.Shortfalls) > 0 {
		back += butNot + safetext.Some(result.Shortfalls, 10)
	}
	note := append([]string{back}, result.Notes...)
	return r.Ledger.Finish(ctx, result.Act, ledger.Result{Outcome: ledger.Done, Note: strings.Join(note, "; ")})
}
