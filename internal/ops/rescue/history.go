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
		ofKind := slices.ContainsFunc(kinds, func(kind kube.Served) bool {
			return kind.Is(act.Kind) && kind.Resource == act.Kind.Resource && kind.Namespaced == act.Kind.Namespaced
		})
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

// checkAct keeps a damaged or forged act from reaching beyond the object that a person names, with that person's rights.
func checkAct(act *ledger.Act) error {
	original, err := kube.NewObject(act.Kind, act.Snapshot)
	if err != nil {
		return err
	}
	if original.Reference() != act.Object || kube.Irreplaceable(act.Kind) != "" {
		return fmt.Errorf("its snapshot is of %s", original)
	}
	if volume := act.Saved.Volume; volume != nil && volume.Name != volumeName(original) {
		return fmt.Errorf("the volume %s is not that of %s", volume.Name, original)
	}
	for _, dependent := range act.Saved.Dependents {
		// The garbage collector takes a dependent whose reference leads nowhere.
		inReach := original.Namespace == "" || dependent.Namespace == original.Namespace
		if !inReach || dependent.Owner.Kind != act.Kind.Kind || dependent.Owner.Name != original.Name {
			return fmt.Errorf("%s cannot be a dependent of %s", dependent.Object(), original)
		}
	}
	return nil
}

// backAs starts the note of a rescue that is done, and butNot follows it if there are shortfalls.
func backAs(object *kube.Object) string { return "it is back with the UID " + string(object.UID) }

const butNot = ", but not with all that it had: "

// rescueOf finds the rescue that ended with a copy, if one did.
func (h history) rescueOf(object *kube.Object) *ledger.Act {
	for _, act := range h {
		if act.Action == ledger.Rescue && strings.HasPrefix(act.Note, backAs(object)) {
			return act
		}
	}
	return nil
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
	if len(plan.Begun) == 0 {
		act.ID = plan.Saved.First
	}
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
