package rescue

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// history is every rescue, and every act on an object of one name, oldest first.
type history []*ledger.Act

// history passes over unreadable records. If one is an open rescue, its hold stops another.
func (r Rescuer) history(ctx context.Context, name string) (history, error) {
	acts, err := r.Ledger.List(ctx, func(act *ledger.Act) bool { return act.Action == ledger.Rescue || act.Object.Name == name })
	if query.Fatal(err) {
		return nil, err
	}
	return acts, nil
}

// begun reads, whole, the open rescues of the object that a person names.
func (r Rescuer) begun(ctx context.Context, past history, typeName, namespace, name string) (begun []*ledger.Act, err error) {
	discovery, err := r.Client.Discover(ctx)
	if err != nil {
		return nil, err
	}
	kinds, err := diagnose.KindsNamed(discovery, typeName)
	if err != nil {
		return nil, err
	}
	for _, act := range past {
		ofKind := slices.ContainsFunc(kinds, func(kind kube.Served) bool { return kind.Is(act.Kind) })
		named := ofKind && act.Object.Name == name && (!act.Kind.Namespaced || act.Object.Namespace == namespace)
		if !named || act.Action != ledger.Rescue || act.Outcome != ledger.Open || act.Saved == nil {
			continue
		}
		if len(begun) > 0 && !begun[0].Kind.Is(act.Kind) {
			return nil, fmt.Errorf("the type %q is ambiguous: use %s or %s", typeName, begun[0].Kind, act.Kind)
		}
		whole, err := r.Ledger.Get(ctx, act.ID)
		if err != nil {
			return nil, err
		}
		begun = append(begun, whole)
	}
	return begun, nil
}

// backAs starts the note of a rescue that is done.
func backAs(object *kube.Object) string { return "it is back with the UID " + string(object.UID) }

func (h history) rescuedAs(object *kube.Object) bool {
	return slices.ContainsFunc(h, func(act *ledger.Act) bool {
		return act.Action == ledger.Rescue && strings.HasPrefix(act.Note, backAs(object))
	})
}

// save puts a plan in the ledger, unless it is there. An act never changes, so
// a new one takes the place of those that lack something.
func (r Rescuer) save(ctx context.Context, plan *Plan) (*ledger.Act, error) {
	act, err := ledger.About(ledger.Rescue, plan.Object, r.Catalog.SecretPaths(plan.Object.Kind.GroupKind())...)
	if err != nil {
		return nil, err
	}
	act.Actor = r.Actor
	act.Finalizer = strings.Join(plan.Saved.Finalizers, ",")
	act.Saved = &plan.Saved
	if len(plan.Begun) == 1 && sameRescue(plan.Begun[0], act) {
		return plan.Begun[0], nil
	}
	if err := r.Ledger.Begin(ctx, act); err != nil {
		return nil, err
	}
	return act, r.giveUp(ctx, plan.Begun, "continued as "+act.ID)
}

func sameRescue(a, b *ledger.Act) bool {
	copyOfA, errA := copyOf(a.Kind, a.Snapshot, a.Saved)
	copyOfB, errB := copyOf(b.Kind, b.Snapshot, b.Saved)
	return errA == nil && errB == nil && a.Object == b.Object && reflect.DeepEqual(a.Saved, b.Saved) && reflect.DeepEqual(copyOfA, copyOfB)
}

func (r Rescuer) giveUp(ctx context.Context, acts []*ledger.Act, note string) error {
	for _, act := range acts {
		if err := r.Ledger.Finish(ctx, act.ID, ledger.Result{Outcome: ledger.Failed, Note: note}); err != nil {
			return err
		}
	}
	return nil
}
