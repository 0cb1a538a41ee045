package remove

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/rbachint"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

// maxConflicts bounds one act's race with a controller that keeps writing.
const maxConflicts = 8

var (
	// ErrChanged means that the object or its rule is no longer what the
	// decision rested on. The task has to be judged again.
	ErrChanged = errors.New("the object or its rule has changed")
	// ErrRejected marks the API server's refusal of the patch itself.
	ErrRejected = errors.New("the API server rejected the update")
	// ErrUnclear means that the patch was not applied so far. Its act stays open.
	ErrUnclear = errors.New("the API server did not confirm the update")
)

// Remover removes the finalizers that its [Checker] allows it to.
type Remover struct {
	*Checker
	Editor Editor
}

// NewRemover returns a Remover whose acts are the actor's.
func NewRemover(checker *Checker, acts *ledger.Ledger, actor string) *Remover {
	return &Remover{Checker: checker, Editor: Editor{Client: checker.Client, Catalog: checker.Catalog, Ledger: acts, Actor: actor}}
}

// Release removes the finalizer after the handler has confirmed the cleanup of
// the case. It calls patched, which may wait, between a patch that worked and
// the ledger's outcome. It fails as [Remover.Strip] does.
func (r *Remover) Release(ctx context.Context, claim *task.Claim, cleaned *Case, patched func()) error {
	return r.remove(ctx, claim, cleaned.Object, ledger.Release, patched, func(c *Case) bool {
		return c.Decision.Action == policy.Clean && c.Rule.HandlerKey() == cleaned.Rule.HandlerKey()
	})
}

// Strip removes a dead letter's finalizer with no cleanup. It fails with [ErrDone],
// [ErrChanged], [ErrRejected], [ErrUnclear] or a check's refusal, and clears the
// task's Act unless that act is left open.
func (r *Remover) Strip(ctx context.Context, claim *task.Claim, judged *Case) error {
	return r.remove(ctx, claim, judged.Object, ledger.Strip, func() {}, func(c *Case) bool {
		// Another rule may need an approval, or have a budget, that nobody has asked.
		sameRule := c.Policy == judged.Policy && c.Rule.ID() == judged.Rule.ID()
		return sameRule && r.Strips(c, claim.Task())
	})
}

func (r *Remover) remove(
	ctx context.Context, claim *task.Claim, object *kube.Object, action ledger.Action, patched func(), wanted func(*Case) bool,
) error {
	t := claim.Task()
	// The object need not be read again: the patch fails if it has changed.
	c, err := r.cleared(ctx, object, t.Finalizer, action, wanted)
	if err != nil {
		t.Act = ""
		return err
	}
	act, err := r.intent(action, t, c)
	if err != nil {
		return err
	}
	if err := r.Editor.Ledger.Begin(context.WithoutCancel(ctx), act); err != nil {
		return err
	}

	result, err := r.patchUntilSettled(ctx, claim, c, action, wanted)
	if result.Outcome == ledger.Open {
		return err
	}
	if result.Outcome == ledger.Done {
		patched()
		if err := r.supersede(ctx, t, act.ID); err != nil {
			return err
		}
	}
	if err := r.Editor.Ledger.Finish(ctx, act.ID, result); err != nil {
		return err
	}
	t.Act = ""
	return err
}

// cleared runs every check on the namespace and the rules as they are now.
func (r *Remover) cleared(
	ctx context.Context, object *kube.Object, finalizer string, action ledger.Action, wanted func(*Case) bool,
) (*Case, error) {
	c, err := r.Judge(ctx, object, finalizer)
	if err != nil {
		return nil, err
	}
	if !wanted(c) {
		return nil, ErrChanged
	}
	if action == ledger.Release {
		c = c.forCleanup()
	}
	return c, firstRefusal(ctx, c, r.MayAct, r.MayRemove)
}

func (r *Remover) intent(action ledger.Action, t *task.Task, c *Case) (*ledger.Act, error) {
	act, err := r.Editor.about(action, c.Object)
	act.ID = t.Act
	t.Describe(act)
	if action == ledger.Strip {
		act.Label(c.Object, c.Namespace)
		act.Reason = t.Dead.Reason
		act.Message = t.Dead.Message
		act.Config = t.Dead.Config
		act.Home = t.Home
		act.LeftBehind = t.Dead.LeftBehind
		act.NothingToClean = t.Dead.NothingToClean
		act.RootCause = t.Dead.RootCause()
	}
	return act, err
}

// patchUntilSettled returns a nil error only if the finalizer is gone by our patch.
func (r *Remover) patchUntilSettled(
	ctx context.Context, claim *task.Claim, c *Case, action ledger.Action, wanted func(*Case) bool,
) (ledger.Result, error) {
	failed := func(err error) (ledger.Result, error) {
		return ledger.Result{Outcome: ledger.Failed, Note: err.Error()}, err
	}
	// Once a patch is sent, the ledger needs its answer whatever ends the command.
	sent := context.WithoutCancel(ctx)
	for range maxConflicts {
		// A process that was paused must not patch for a task that its successor has.
		if err := cmp.Or(ctx.Err(), claim.Confirm()); err != nil {
			return failed(err)
		}
		_, patchErr := r.Editor.withoutFinalizer(sent, c.Object, c.Finalizer)
		if patchErr == nil {
			return ledger.Result{Outcome: ledger.Done}, nil
		}

		current, err := Blocked(sent, r.Client, c.Target())
		switch unclear := !kube.Unwritten(patchErr); {
		case unclear && errors.Is(err, ErrDone):
			return ledger.Result{Outcome: ledger.Done, Note: "the patch got no clear answer, and the finalizer is gone"}, nil
		case unclear && err != nil:
			return ledger.Result{Outcome: ledger.Open}, patchErr
		case !kube.Answered(patchErr) && current.ResourceVersion == c.Object.ResourceVersion:
			return ledger.Result{Outcome: ledger.Open}, fmt.Errorf("%w, and may yet apply it: %w", ErrUnclear, patchErr)
		case err != nil:
			return failed(err)
		case apierrors.IsTooManyRequests(patchErr):
			return failed(patchErr)
		// A webhook can refuse with any code, that of a conflict too.
		case !apierrors.IsConflict(patchErr), current.ResourceVersion == c.Object.ResourceVersion:
			return failed(fmt.Errorf("%w: %w", ErrRejected, rbachint.Explain(patchErr, c.Object.Kind, "")))
		case !sameContent(c.Object, current):
			return failed(ErrChanged)
		}
		c, err = r.cleared(ctx, current, c.Finalizer, action, wanted)
		if err != nil {
			return failed(err)
		}
	}
	return failed(fmt.Errorf("%w %d times in a row", ErrChanged, maxConflicts))
}
