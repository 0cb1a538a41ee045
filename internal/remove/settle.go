package remove

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ledger"
)

// Settle gives an act that its process left open the outcome that the cluster
// shows, and returns it. The act is nil if it was never begun. One that the
// cluster cannot speak for, such as a repair, stays open.
func (r *Remover) Settle(ctx context.Context, id string) (*ledger.Act, error) {
	// The process may be only paused. An intent that it wrote on waking would be
	// credited with its successor's work.
	if err := r.Ledger.VoidUnbegun(ctx, id); err != nil {
		return nil, err
	}
	act, err := r.Ledger.Get(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) {
		return nil, nil
	}
	if err != nil || act.Outcome != ledger.Open {
		return act, err
	}
	tookEffect, knowable := effects[act.Action]
	if !knowable {
		return act, nil
	}

	current, err := r.Client.Get(ctx, act.Kind, act.Object.Namespace, act.Object.Name)
	if err != nil && !kube.Absent(err) {
		return nil, fmt.Errorf("settle ledger entry %s: %w", id, err)
	}
	if current != nil && act.Object.UID != "" && string(current.UID) != act.Object.UID {
		current = nil
	}
	result := ledger.Result{Outcome: ledger.Failed, Note: "interrupted, and the cluster shows no effect"}
	if tookEffect(act, current) {
		result = ledger.Result{Outcome: ledger.Done, Note: "interrupted; the cluster shows the effect, though not who caused it"}
	}
	act.Outcome, act.Note = result.Outcome, result.Note
	return act, r.Ledger.Finish(ctx, id, result)
}

// effects judges an act by its object, which is nil if it is gone.
var effects = map[ledger.Action]func(*ledger.Act, *kube.Object) bool{
	ledger.Release:         finalizerGone,
	ledger.Strip:           finalizerGone,
	ledger.RemoveFinalizer: finalizerGone,
	ledger.Create:          func(_ *ledger.Act, current *kube.Object) bool { return current != nil },
	ledger.Delete:          func(_ *ledger.Act, current *kube.Object) bool { return current == nil || current.Terminating() },
	ledger.Patch: func(act *ledger.Act, current *kube.Object) bool {
		before, err := kube.NewObject(act.Kind, act.Snapshot)
		return err != nil || current == nil || current.ResourceVersion != before.ResourceVersion
	},
}

func finalizerGone(act *ledger.Act, current *kube.Object) bool {
	return current == nil || !slices.Contains(current.AllFinalizers(), act.Finalizer)
}
