package remove

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/store/task"
)

// A check passes with nil. It refuses with a [task.Wait], and any other error
// means that it could not tell, which refuses too.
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
func (r *Remover) MayAct(ctx context.Context, c *Case) error {
	return firstRefusal(ctx, c, r.consented, r.watched, r.notIgnored, r.headStartOver, r.notHeld)
}

// MayClean is what must hold, after [Remover.MayAct], for a handler to be called.
func (r *Remover) MayClean(ctx context.Context, c *Case) error {
	// A finalizer's own built-in handler deletes its dependents, in their order.
	if entry := r.Catalog.Lookup(c.Finalizer); entry != nil && len(entry.WaitsFor) > 0 && entry.Handler == c.Rule.Handler.Name {
		return r.notProtected(ctx, c)
	}
	return r.MayRemove(ctx, c)
}

// MayRemove is what must hold, after [Remover.MayAct], for the finalizer to go.
func (r *Remover) MayRemove(ctx context.Context, c *Case) error {
	return firstRefusal(ctx, c, r.notProtected, r.notInUse, r.noTerminatingDependent, r.noCatalogedDependent, r.noForegroundDependent, r.emptied)
}

func (r *Remover) consented(_ context.Context, c *Case) error {
	if r.Consent == nil || r.Consent.Tasks[c.Target().ID()] {
		return nil
	}
	return &task.Wait{Reason: task.Ignored, Message: "it is not in the plan that was confirmed"}
}

// watched stops a task that was queued before its namespace or group was excluded.
func (r *Remover) watched(_ context.Context, c *Case) error {
	if r.Watched == nil || r.Watched(c.Object.Reference()) {
		return nil
	}
	return &task.Wait{Reason: task.Ignored, Message: "its namespace or API group is not watched"}
}

func (r *Remover) notIgnored(_ context.Context, c *Case) error {
	if c.Rule == nil || c.RuleErr != nil || !c.Rule.Ignore {
		return nil
	}
	return &task.Wait{Reason: task.Ignored, Message: fmt.Sprintf("rule %s ignores it", c.Rule.ID())}
}

func (r *Remover) headStartOver(_ context.Context, c *Case) error {
	due := Due(c.Object.DeletionTimestamp.Time, c.Rule)
	if r.Consent != nil || !time.Now().Before(due) {
		return nil
	}
	return &task.Wait{Reason: task.HeadStart, Until: due, Message: "its own controller has until " + due.UTC().Format(time.RFC3339)}
}

// NotHeld is the check for a hold, on any object.
func (r *Remover) NotHeld(ctx context.Context, object *kube.Object) error {
	namespace, err := r.namespaceOf(ctx, object)
	if err != nil {
		return err
	}
	return r.notHeld(ctx, &Case{Object: object, Namespace: namespace})
}

func (r *Remover) notHeld(ctx context.Context, c *Case) error {
	mark, err := marks.FindHold(ctx, c.Object, func(ctx context.Context, kind schema.GroupKind, namespace, name string) (*kube.Object, error) {
		switch {
		case kind != kube.Namespaces.GroupKind():
			return r.Client.Lookup(ctx, kind, namespace, name)
		case c.Namespace == nil:
			return nil, kube.ErrNotFound
		}
		return c.Namespace, nil
	})
	if mark != nil {
		return &task.Wait{Reason: task.Held, Message: mark.String()}
	}
	return err
}

func (r *Remover) notProtected(_ context.Context, c *Case) error {
	switch {
	case c.Finalizer == marks.GuardFinalizer:
		return &task.Wait{Reason: task.Ignored, Message: "it is the credential guard's own; `lastrites guard release` takes it off"}
	case !r.Catalog.Protected(c.Finalizer):
	case c.Rule != nil && c.RuleErr == nil && c.Rule.AllowProtected:
	case r.Consent != nil && slices.Contains(r.Consent.AllowProtected, c.Finalizer):
	default:
		return &task.Wait{Reason: task.Protected, Urgent: true, Message: fmt.Sprintf(
			"%[1]s is protected, because removing it can lose data or strand objects; it takes --allow-protected %[1]s", c.Finalizer)}
	}
	return nil
}
