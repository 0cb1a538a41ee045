package remove

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

var (
	shownDone   = ledger.Result{Outcome: ledger.Done, Note: "interrupted; the cluster shows the effect, though not who caused it"}
	shownFailed = ledger.Result{Outcome: ledger.Failed, Note: "interrupted, and the cluster shows no effect"}
)

// SettleTask finds out what became of a task's removals that have no outcome on
// the task, and returns the one that removed the finalizer, if one did. One
// whose patch may yet arrive stays open, as the task's Unsettled.
func (r *Remover) SettleTask(ctx context.Context, t *task.Task) (*ledger.Act, error) {
	if err := r.endClaim(ctx, t); err != nil || t.Unsettled == nil {
		return nil, err
	}
	act, err := r.Editor.Ledger.Get(ctx, t.Unsettled.Act)
	if errors.Is(err, ledger.ErrNotFound) {
		t.Unsettled = nil
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if act.Outcome == ledger.Open {
		return r.settleOpen(ctx, t)
	}
	if act.Outcome == ledger.Done {
		return act, nil
	}
	t.Unsettled = nil
	return nil, nil
}

// endClaim makes the last claim's act, if it was begun, the task's Unsettled.
func (r *Remover) endClaim(ctx context.Context, t *task.Task) error {
	if t.Act == "" {
		return nil
	}
	// The process may be only paused. An intent that it wrote on waking would be
	// credited with its successor's work.
	if err := r.Editor.Ledger.VoidUnbegun(ctx, t.Act); err != nil {
		return err
	}
	act, err := r.Editor.Ledger.Get(ctx, t.Act)
	if err != nil && !errors.Is(err, ledger.ErrNotFound) {
		return err
	}
	if act != nil && act.Outcome != ledger.Failed {
		if err := r.supersede(ctx, t, act.ID); err != nil {
			return err
		}
		t.Unsettled = &task.Unsettled{Act: act.ID}
	}
	t.Act = ""
	return nil
}

// supersede leaves it to a later act to record the one removal that there can be.
func (r *Remover) supersede(ctx context.Context, t *task.Task, later string) error {
	if t.Unsettled == nil {
		return nil
	}
	superseded := ledger.Result{Outcome: ledger.Failed, Note: "not confirmed, and tried again as " + later}
	err := r.Editor.Ledger.Finish(ctx, t.Unsettled.Act, superseded)
	if err == nil {
		t.Unsettled = nil
	}
	return err
}

func (r *Remover) settleOpen(ctx context.Context, t *task.Task) (*ledger.Act, error) {
	result := shownFailed
	object, err := Blocked(ctx, r.Client, t.Target)
	switch {
	case errors.Is(err, ErrDone):
		result = shownDone
	case err != nil:
		return nil, err
	case t.Unsettled.ResourceVersion == "", t.Unsettled.ResourceVersion == object.ResourceVersion:
		t.Unsettled = &task.Unsettled{Act: t.Unsettled.Act, ResourceVersion: object.ResourceVersion}
		return nil, nil
	}
	if err := r.Editor.Ledger.Finish(ctx, t.Unsettled.Act, result); err != nil {
		return nil, err
	}
	// The first outcome stands, and may be the sender's own.
	return r.SettleTask(ctx, t)
}

// Settle gives an open act, which nothing can still be working on, the outcome
// that the cluster shows. One that the cluster cannot speak for stays open.
func (r *Remover) Settle(ctx context.Context, id string) error {
	act, err := r.Editor.Ledger.Get(ctx, id)
	if err != nil {
		return err
	}
	tookEffect, knowable := effects[act.Action]
	if !knowable {
		return nil
	}
	current, err := r.Client.Get(ctx, act.Kind, act.Object.Namespace, act.Object.Name)
	if err != nil && !kube.Absent(err) {
		return fmt.Errorf("settle ledger entry %s: %w", id, err)
	}
	if current != nil && act.Object.UID != "" && string(current.UID) != act.Object.UID {
		current = nil
	}
	if tookEffect(act, current) {
		return r.Editor.Ledger.Finish(ctx, id, shownDone)
	}
	return r.Editor.Ledger.Finish(ctx, id, shownFailed)
}

// effects judges an act by its object, which is nil if it is gone.
var effects = map[ledger.Action]func(*ledger.Act, *kube.Object) bool{
	ledger.Release:         finalizerGone,
	ledger.Strip:           finalizerGone,
	ledger.RemoveFinalizer: finalizerGone,
	ledger.Create:          func(_ *ledger.Act, current *kube.Object) bool { return current != nil },
	ledger.Delete:          deletionBegun,
	ledger.Evict:           deletionBegun,
	ledger.Patch: func(act *ledger.Act, current *kube.Object) bool {
		before, err := kube.NewObject(act.Kind, act.Snapshot)
		return err != nil || current == nil || current.ResourceVersion != before.ResourceVersion
	},
}

func deletionBegun(_ *ledger.Act, current *kube.Object) bool {
	return current == nil || current.Terminating()
}

func finalizerGone(act *ledger.Act, current *kube.Object) bool {
	return current == nil || !slices.Contains(current.AllFinalizers(), act.Finalizer)
}
