package teardown

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/ops/preview"
	"github.com/lastrites/lastrites/internal/prevent/pin"
)

// Scope is the objects of some API groups.
type Scope struct {
	Groups []string
	// Namespace, if set, leaves out cluster-scoped objects.
	Namespace, Selector string
	CRDs                bool
}

// PlanGroups leaves out what has to stay. It fails if any of the groups' kinds cannot be listed.
func PlanGroups(ctx context.Context, client *kube.Client, diagnoser diagnose.Diagnoser, scope Scope) (*Plan, error) {
	crds, err := crdsOf(ctx, client, scope.Groups)
	if err != nil {
		return nil, err
	}
	plan := &Plan{scope: scope, purpose: forTeardownOf + strings.Join(scope.Groups, ", ")}
	selected, others, err := plan.listObjects(ctx, client, crds)
	if err != nil {
		return nil, err
	}
	cluster, err := preview.Read(ctx, diagnoser)
	if err != nil {
		return nil, err
	}
	plan.Kept = cluster.Spare(selected, others)
	kept := map[types.UID]bool{}
	for _, k := range plan.Kept {
		kept[k.Object.UID] = true
	}
	selected = slices.DeleteFunc(selected, func(object *kube.Object) bool { return kept[object.UID] })
	err = plan.foresee(cluster, preview.Target{Objects: selected})
	if err != nil || !scope.CRDs {
		return plan, err
	}
	return plan, plan.addCRDs(ctx, client, crds)
}

// excused reports whether a teardown of groups goes on though a kind of another group cannot be listed. A hook
// in an operator's chart has rights to little else, and must not hang on somebody else's API that is down.
func (plan *Plan) excused(err error) bool {
	undiscovered := errors.Is(err, preview.ErrUndiscovered)
	return len(plan.scope.Groups) > 0 && (apierrors.IsForbidden(err) || apierrors.IsServiceUnavailable(err) || undiscovered)
}

func crdsOf(ctx context.Context, client *kube.Client, groups []string) ([]*kube.Object, error) {
	crds, err := client.ListMetadata(ctx, kube.CRDs, kube.Query{})
	if err != nil {
		return nil, err
	}
	groupOf := func(crd *kube.Object) string { return schema.ParseGroupResource(crd.Name).Group }
	for _, group := range groups {
		if !slices.ContainsFunc(crds, func(crd *kube.Object) bool { return groupOf(crd) == group }) {
			return nil, fmt.Errorf("no CRD has the API group %q", group)
		}
	}
	return slices.DeleteFunc(crds, func(crd *kube.Object) bool { return !slices.Contains(groups, groupOf(crd)) }), nil
}

// listObjects also gives those that the selector leaves out, which may still need the others.
func (plan *Plan) listObjects(ctx context.Context, client *kube.Client, crds []*kube.Object) (selected, others []*kube.Object, err error) {
	selector, err := labels.Parse(plan.scope.Selector)
	if err != nil {
		return nil, nil, fmt.Errorf("--selector: %w", err)
	}
	for _, crd := range crds {
		served, err := client.FindResource(ctx, schema.ParseGroupResource(crd.Name))
		if err != nil {
			return nil, nil, err
		}
		if plan.scope.Namespace != "" && !served.Namespaced {
			continue
		}
		plan.kinds = append(plan.kinds, served.Kind)
		err = client.Each(ctx, served.Kind, kube.Query{Namespace: plan.scope.Namespace}, func(object *kube.Object) {
			if selector.Matches(labels.Set(object.Labels)) {
				selected = append(selected, object)
			} else {
				others = append(others, object)
			}
		})
		if err != nil {
			return nil, nil, err
		}
	}
	return selected, others, nil
}

func (plan *Plan) addCRDs(ctx context.Context, client *kube.Client, crds []*kube.Object) error {
	going := uidsOf(plan.Deletes)
	for _, crd := range crds {
		why, err := keeps(ctx, client, crd, going)
		switch {
		case err != nil:
			return err
		case why != "":
			plan.KeptCRDs = append(plan.KeptCRDs, preview.Kept{Object: crd, Why: why})
		default:
			plan.DeletedCRDs = append(plan.DeletedCRDs, crd)
		}
	}
	return nil
}

// lapsed is a pin that the guard would remove from a CRD with no objects.
func lapsed(p pin.Pin) bool { return p.Expired() || p.Holder == pin.Instances }

// keeps says why a CRD must stay even when the going objects have gone.
func keeps(ctx context.Context, client *kube.Client, crd *kube.Object, going map[types.UID]bool) (string, error) {
	var holders []string
	for _, p := range slices.DeleteFunc(pin.On(crd), lapsed) {
		holders = append(holders, p.String())
	}
	if len(holders) > 0 {
		return "it is pinned by " + strings.Join(holders, ", "), nil
	}
	if mark := marks.HoldOn(crd); mark != nil {
		return mark.String(), nil
	}
	served, err := client.FindResource(ctx, schema.ParseGroupResource(crd.Name))
	if err != nil {
		return "", err
	}
	objects, err := client.ListMetadata(ctx, served.Kind, kube.Query{})
	if i := slices.IndexFunc(objects, func(object *kube.Object) bool { return !going[object.UID] }); i >= 0 {
		return "other objects remain, such as " + objects[i].String(), nil
	}
	return "", err
}
