package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/repair"
)

// ErrNotUndone means that a temporary repair is still in force.
var ErrNotUndone = errors.New("the next resolve tries again")

// inForce is a temporary repair that has been made.
type inForce struct {
	*Repair
	made *repair.InForce
}

// makeRepairs reports whether it tried any.
func (r *run) makeRepairs(ctx context.Context, plan *Plan) (tried bool) {
	for _, planned := range plan.Repairs {
		// A cut is an update, which the other repairs may have to make possible.
		tooEarly := planned.Kind == repair.CutOwnership && plan.unwritable[planned.Object.UID]
		if ctx.Err() != nil || tooEarly {
			continue
		}
		planned.SecretPaths = r.Catalog.SecretPaths(planned.Object.Kind.GroupKind())
		made, err := r.repairer.Make(ctx, planned.Repair)
		tried = true
		if made != nil {
			r.inForce = append(r.inForce, inForce{planned, made})
		}
		for _, o := range planned.clears {
			r.cleared[o] = true
			if err != nil {
				r.unclearable[o] = "its repair failed: " + err.Error()
			}
		}
		if err != nil {
			r.user.Progress(fmt.Sprintf("could not repair %s: %s", planned.Object, err))
			continue
		}
		r.user.Progress("repairing: " + planned.Summary)
		r.result.Repaired = append(r.result.Repaired, planned.Repair)
	}
	return tried
}

// undoRepairs undoes those that the plan no longer needs, or all if it is nil.
func (r *run) undoRepairs(ctx context.Context, plan *Plan) error {
	var failures []error
	for i, f := range slices.Backward(r.inForce) {
		if plan != nil && needs(plan, f.Repair) {
			continue
		}
		r.inForce = slices.Delete(r.inForce, i, i+1)
		note, err := f.made.Undo(ctx, func(outage error) { r.user.Progress(outage.Error() + "; still trying") })
		if err != nil {
			failures = append(failures, fmt.Errorf("%w; %w", err, ErrNotUndone))
			continue
		}
		for _, o := range f.clears {
			r.unclearable[o] = cmp.Or(r.unclearable[o], "it did not go while "+f.Object.String()+" was repaired")
		}
		r.user.Progress(f.Object.String() + ": " + note)
		if f.Kind == repair.RecreateNamespace {
			r.followNamespace(ctx, f.Object.Name, note)
		}
	}
	return errors.Join(failures...)
}

// followNamespace has the plans wait for a namespace that is going again, and
// expect nothing of the live objects in one that was kept.
func (r *run) followNamespace(ctx context.Context, name, note string) {
	namespace, err := r.Client.Get(context.WithoutCancel(ctx), kube.Namespaces, "", name)
	if err != nil {
		return
	}
	if namespace.Terminating() {
		r.roots = append(r.roots, namespace)
	} else {
		r.kept[name] = note
	}
}

func needs(plan *Plan, made *Repair) bool {
	blocked := map[types.UID]bool{}
	for _, o := range made.clears {
		blocked[o.blocks] = true
	}
	return slices.ContainsFunc(plan.Items, func(item *Item) bool {
		object := item.Object
		switch {
		case item.Stays != "":
			return false
		case made.Kind == repair.RecreateNamespace:
			// What is not terminating goes with the namespace.
			return blocked[object.UID] && object.Terminating() && slices.ContainsFunc(item.Steps, (*Step).Acts)
		case made.Kind == repair.SuspendConversion && object.Kind.Is(kube.CRDs):
			return object.UID == made.Object.UID
		case made.Kind == repair.SuspendConversion && object.Kind.Is(kube.Namespaces):
			// Its controller has to list the kind once more.
			return true
		}
		return blocked[object.UID]
	})
}
