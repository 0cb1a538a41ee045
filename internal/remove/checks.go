package remove

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/store/task"
)

// A check passes with nil. It refuses for now with a [task.Wait], or for good with
// a terminal [workers.Error]. Any other error means that it could not tell, which refuses too.
type check func(context.Context, *Case) error

func firstRefusal(ctx context.Context, c *Case, checks ...check) error {
	for _, check := range checks {
		if err := check(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// MayAct is the least that must hold for anything to be done about a task,
// even giving it up.
func (k *Checker) MayAct(ctx context.Context, c *Case) error {
	return firstRefusal(ctx, c, k.inScope, k.notIgnored, k.headStartOver, k.notHeld, k.notObserved)
}

// MayClean is what must hold, after [Checker.MayAct], for a handler to be called.
func (k *Checker) MayClean(ctx context.Context, c *Case) error {
	if k.DeletesDependents(c) {
		return firstRefusal(ctx, c, k.notUninstalled, k.notProtected)
	}
	return firstRefusal(ctx, c.forCleanup(), k.notUninstalled, k.MayRemove)
}

// MayRemove is what must hold, after [Checker.MayAct], for the finalizer to go.
func (k *Checker) MayRemove(ctx context.Context, c *Case) error {
	return firstRefusal(ctx, c,
		k.notProtected, k.notInUse, k.noTerminatingDependent, k.noCatalogedDependent, k.noForegroundDependent, k.emptied)
}

// MayStrip is what must hold, after [Checker.MayAct], for a strip to begin.
func (k *Checker) MayStrip(ctx context.Context, c *Case) error {
	return firstRefusal(ctx, c, k.MayRemove, k.notWorking)
}

// MayProceed makes the checks that stand before the first step of the case's decision.
func (k *Checker) MayProceed(ctx context.Context, c *Case) error {
	switch c.Decision.Action {
	case policy.Clean:
		return firstRefusal(ctx, c, k.MayAct, k.MayClean)
	case policy.Strip:
		return firstRefusal(ctx, c, k.MayAct, k.MayStrip)
	}
	return k.MayAct(ctx, c)
}

// DeletesDependents reports whether the case's handler is the finalizer's own
// built-in one, which deletes its dependents in their order.
func (k *Checker) DeletesDependents(c *Case) bool {
	return len(c.Entry.WaitsFor) > 0 && c.Entry.Handler != "" && c.Entry.Handler == c.Rule.HandlerName()
}

// inScope stops a task that was queued before its namespace was excluded, or that nobody confirmed.
func (k *Checker) inScope(_ context.Context, c *Case) error {
	if why := k.Scope.Excludes(c.Target()); why != "" {
		return &task.Wait{Reason: task.Ignored, Message: why}
	}
	return nil
}

func (k *Checker) notIgnored(_ context.Context, c *Case) error {
	if c.Decision.Action == policy.Ignore {
		return &task.Wait{Reason: task.Ignored, Message: c.Decision.Message}
	}
	return nil
}

// notObserved has a person told, since the deletion is as stuck as with no rule.
func (k *Checker) notObserved(_ context.Context, c *Case) error {
	if c.Decision.Action == policy.Observe {
		return &task.Wait{Reason: task.Observed, Urgent: true, Message: c.Decision.Message}
	}
	return nil
}

func (k *Checker) headStartOver(_ context.Context, c *Case) error {
	due := k.Due(c.Object.DeletionTimestamp.Time, c.Rule)
	if time.Now().Before(due) {
		return &task.Wait{Reason: task.HeadStart, Until: due, Message: "its own controller has until " + due.UTC().Format(time.RFC3339)}
	}
	return nil
}

func (k *Checker) notWorking(ctx context.Context, c *Case) error {
	if k.Working == nil {
		return nil
	}
	if how := k.Working(ctx, c.Object, c.Finalizer); how != "" {
		return &task.Wait{Reason: task.ControllerWorking, Message: "its controller is working on it: " + how}
	}
	return nil
}

func (k *Checker) notHeld(ctx context.Context, c *Case) error {
	return NotHeld(ctx, k.Catalog, c.Object, func(ctx context.Context, kind schema.GroupKind, namespace, name string) (*kube.Object, error) {
		switch {
		case kind != kube.Namespaces.GroupKind():
			return k.Client.Lookup(ctx, kind, namespace, name)
		case c.Namespace == nil:
			return nil, kube.ErrNotFound
		}
		return c.Namespace, nil
	})
}

// NotHeld fails with a [task.Wait] for an object that is held.
func NotHeld(ctx context.Context, known *catalog.Catalog, object *kube.Object, lookup marks.Lookup) error {
	hold, err := known.FindHold(ctx, object, lookup)
	if hold != nil {
		return &task.Wait{Reason: task.Held, Message: hold.String(), HeldBy: task.On(hold.On, "")}
	}
	return err
}

func (k *Checker) notProtected(_ context.Context, c *Case) error {
	if c.Finalizer == marks.GuardFinalizer {
		return &task.Wait{Reason: task.Ignored, Message: "it is the credential guard's own; `lastrites guard release` takes it off"}
	}
	if k.Forbidden(c) {
		return &task.Wait{Reason: task.Protected, Urgent: true, Message: fmt.Sprintf(
			"%[1]s is protected, because removing it can lose data or strand objects; it takes --allow-protected %[1]s", c.Finalizer)}
	}
	return nil
}

// Forbidden reports whether the finalizer is protected, and nobody has allowed it.
func (k *Checker) Forbidden(c *Case) bool {
	return k.Catalog.Protected(c.Object.Kind, c.Finalizer) && !k.spelledOut(c)
}

// spelledOut reports whether a person, or a rule that allows a protected finalizer, has named this very one.
func (k *Checker) spelledOut(c *Case) bool {
	if slices.Contains(k.Overrides.Protected, c.Finalizer) {
		return true
	}
	return k.Catalog.Protected(c.Object.Kind, c.Finalizer) && c.Rule != nil && c.Rule.AllowProtected
}
