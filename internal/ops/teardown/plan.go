// Package teardown deletes an API group's objects while their controllers still
// run: owners first, then what they need, and the CRDs last or not at all.
package teardown

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/prevent/pin"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
)

const atOnce = 32

// Scope is what to tear down.
type Scope struct {
	Groups []string
	// Namespace, if set, leaves out cluster-scoped objects.
	Namespace, Selector string
	CRDs                bool
}

// Plan is what would be deleted.
type Plan struct {
	Scope
	// Waves are deleted in order, each when the one before has gone.
	Waves [][]*kube.Object
	// Kept are objects in the scope that stay, and KeptCRDs the CRDs that do.
	Kept, KeptCRDs []Kept
	DeletedCRDs    []*kube.Object
	// Losses is what the controllers will destroy as they finish the waves.
	Losses []Loss
	// Unattended are the finalizers in the waves whose controllers are not running.
	Unattended []diagnose.Unattended
	// Held means that a hold is among the reasons.
	Held     bool
	Warnings []string

	kinds []kube.Kind
}

// Kept is something that is not deleted, and why.
type Kept struct {
	Object *kube.Object
	Why    string
}

// Loss is what goes with an object, at its controller's hands.
type Loss struct {
	Object *kube.Object
	// What completes "its cleanup destroys …".
	What string
}

// NewPlan fails if any of the groups' kinds cannot be listed. It changes nothing.
func NewPlan(ctx context.Context, client *kube.Client, diagnoser diagnose.Diagnoser, scope Scope) (*Plan, error) {
	crds, err := crdsOf(ctx, client, scope.Groups)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Scope: scope}
	nodes, err := plan.listObjects(ctx, client, crds)
	if err != nil {
		return nil, err
	}
	link(nodes, diagnoser.Catalog)
	nodes = narrow(nodes)
	if err := plan.markHeld(ctx, client, diagnoser.Catalog, nodes); err != nil {
		return nil, err
	}
	spread(nodes)

	going := map[types.UID]bool{}
	for _, n := range nodes {
		going[n.UID] = n.stays == ""
		if n.stays != "" {
			plan.Kept = append(plan.Kept, Kept{n.Object, n.stays})
		}
	}
	plan.Waves = waves(slices.DeleteFunc(nodes, func(n *node) bool { return !going[n.UID] }))
	if err := plan.foresee(ctx, diagnoser); err != nil {
		return nil, err
	}
	if !scope.CRDs {
		return plan, nil
	}
	for _, crd := range crds {
		why, err := keeps(ctx, client, crd, going)
		switch {
		case err != nil:
			return nil, err
		case why != "":
			plan.KeptCRDs = append(plan.KeptCRDs, Kept{crd, why})
		default:
			plan.DeletedCRDs = append(plan.DeletedCRDs, crd)
		}
	}
	return plan, nil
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

// listObjects includes those that the selector leaves out, which may still need the others.
func (plan *Plan) listObjects(ctx context.Context, client *kube.Client, crds []*kube.Object) (nodes []*node, err error) {
	selector, err := labels.Parse(plan.Selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	for _, crd := range crds {
		served, err := client.FindResource(ctx, schema.ParseGroupResource(crd.Name))
		if err != nil {
			return nil, err
		}
		if plan.Namespace != "" && !served.Namespaced {
			continue
		}
		plan.kinds = append(plan.kinds, served.Kind)
		err = client.Each(ctx, served.Kind, kube.Query{Namespace: plan.Namespace}, func(object *kube.Object) {
			nodes = append(nodes, &node{Object: object, selected: selector.Matches(labels.Set(object.Labels))})
		})
		if err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

// foresee finds what the controllers will destroy, and which of them are not there to do it.
func (plan *Plan) foresee(ctx context.Context, diagnoser diagnose.Diagnoser) error {
	objects := slices.Concat(plan.Waves...)
	for _, object := range objects {
		for _, finalizer := range object.Finalizers {
			entry := diagnoser.Catalog.Lookup(object.Kind, finalizer)
			if destroyed := entry.Destroys(entry.Stakes(object, nil)); destroyed != "" {
				plan.Losses = append(plan.Losses, Loss{object, destroyed})
			}
		}
	}
	unattended, warnings, err := diagnoser.Unattended(ctx, objects)
	plan.Unattended = unattended
	plan.Warnings = append(plan.Warnings, warnings...)
	return err
}

func (plan *Plan) markHeld(ctx context.Context, client *kube.Client, known *catalog.Catalog, nodes []*node) error {
	listing := remove.NewListing(client)
	holds := batch.Map(atOnce, nodes, func(n *node) error { return notHeld(ctx, client, known, listing, n.Object) })
	for i, err := range holds {
		if hold, held := errors.AsType[*task.Wait](err); held {
			nodes[i].stays = hold.Message
			plan.Held = true
		} else if err != nil {
			return err
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	_, gaps, err := listing.Dependents(ctx, nodes[0].Object)
	if len(gaps) > 0 {
		plan.Warnings = append(plan.Warnings, "a hold on something that these objects own could be missed: "+gaps[0].Err.Error())
	}
	return err
}

// notHeld is [remove.NotHeld] for an object and all that garbage collection would take with it.
func notHeld(ctx context.Context, client *kube.Client, known *catalog.Catalog, listing *remove.Listing, object *kube.Object) error {
	seen := map[types.UID]bool{}
	for queue := []*kube.Object{object}; len(queue) > 0; queue = queue[1:] {
		if seen[queue[0].UID] {
			continue
		}
		seen[queue[0].UID] = true
		if err := remove.NotHeld(ctx, known, queue[0], client.Lookup); err != nil {
			return err
		}
		dependents, _, err := listing.Dependents(ctx, queue[0])
		if err != nil {
			return err
		}
		queue = append(queue, dependents...)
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
