package rescue

import (
	"context"
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// Abandon gives up an open rescue, once confirm has passed. That is told whether the object has gone. It lifts
// the hold and puts nothing else back, since that could destroy a volume or the dependents.
func (r Rescuer) Abandon(ctx context.Context, typeName, namespace, name string, confirm func(act *ledger.Act, gone bool) error) error {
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
	last := begun[len(begun)-1]
	current, err := r.named(ctx, last.Kind, namespace, name)
	if err != nil {
		return err
	}
	if err := confirm(last, current == nil); err != nil {
		return err
	}
	found, err := r.Client.Inventory(ctx, last.Object.Namespace)
	if err != nil {
		return err
	}
	objects := found.Objects
	if current != nil {
		// It comes first, or its controller would copy the hold again.
		objects = slices.Concat([]*kube.Object{current}, objects)
	}
	for _, act := range begun {
		if err := r.lift(ctx, act.Saved, objects); err != nil {
			return err
		}
	}
	return r.giveUp(ctx, begun, "abandoned by "+r.Actor)
}
