package resolve

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/catalog/inuse"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/repair"
)

// obstacle is one thing in one object's way that a repair can clear.
type obstacle struct {
	kind repair.Kind
	// of is what has to be repaired, and part is the webhook within it.
	of   string
	part string
	// blocks is the object that it stops.
	blocks types.UID
}

// sighting is an obstacle with the objects that its repair is made from.
type sighting struct {
	obstacle
	subject, blocked *kube.Object
}

// obstaclesOf splits a node's causes into what a repair can clear and, if
// there is any, the reason why it has to stay whatever is done to its finalizers.
func (s *Session) obstaclesOf(n *diagnose.Node, forced bool) (found []sighting, stays string) {
	for _, cause := range n.Causes {
		see := func(kind repair.Kind, subject *kube.Object, part string) {
			found = append(found, sighting{obstacle{kind, cmp.Or(string(subject.UID), subject.Name), part, n.Object.UID}, subject, n.Object})
		}
		before := len(found)
		switch cause.Reason {
		case diagnose.ControllerMissing, diagnose.ControllerUnavailable, diagnose.ReferenceMissing, diagnose.OwnershipCycle:
			continue
		case diagnose.FinalizerPending:
			if !awaitsKubelet(n, cause) {
				continue
			}
		case diagnose.InUse:
			if forced {
				continue
			}
			return nil, inUse(n, cause)
		case diagnose.NamespaceGone:
			if refusal := s.vanished[n.Object.Namespace]; refusal != "" {
				return nil, refusal
			}
			see(repair.RecreateNamespace, repair.Recreated(n.Object.Namespace).Object, "")
		case diagnose.ConversionWebhookUnavailable:
			if crd := cause.Conversion.CRD; crd != nil {
				see(repair.SuspendConversion, crd, "")
			}
		case diagnose.APIServiceUnavailable:
			if api := cause.APIService; api.Object != nil && api.ServiceGone {
				see(repair.DeleteAPIService, api.Object, "")
			}
		case diagnose.AdmissionWebhookUnavailable:
			for _, call := range cause.Webhooks.Calls {
				for _, blocked := range blockedBy(call, n) {
					if cause.Webhooks.Configuration != nil {
						see(repair.BypassWebhook, cause.Webhooks.Configuration, call.Webhook)
						found[len(found)-1].blocks, found[len(found)-1].blocked = blocked.UID, blocked
					}
				}
			}
		}
		if len(found) == before {
			return nil, fmt.Sprintf("%s: %s", cause.Reason, cause.Message)
		}
		if !s.Repair {
			return nil, fmt.Sprintf("%s (%s); --repair can clear that", cause.Reason, cause.Object)
		}
	}
	return found, ""
}

// inUse gives one user's cause, and names the others.
func inUse(n *diagnose.Node, cause *diagnose.Cause) string {
	text := fmt.Sprintf("%s: %s", cause.Reason, cause.Message)
	for _, finalizer := range n.Finalizers {
		if finalizer.Name == cause.Finalizer && len(finalizer.Users) > 1 {
			text += " Its users are " + inuse.Names(finalizer.Users) + "."
		}
	}
	return text
}

// blockedBy is the node's object and, where it is to be orphaned from them,
// the dependents whose update a webhook stops.
func blockedBy(call *diagnose.BlockedCall, n *diagnose.Node) []*kube.Object {
	blocked := []*kube.Object{n.Object}
	if slices.Contains(n.Object.Finalizers, metav1.FinalizerOrphanDependents) {
		for _, object := range call.Objects {
			if namesOwner(object, n.Object) {
				blocked = append(blocked, object)
			}
		}
	}
	return blocked
}

// repairsFor makes one repair for each thing that has to be repaired, and one
// for each cut.
func repairsFor(sightings []sighting, items []*Item) []*Repair {
	type key struct {
		kind repair.Kind
		of   string
		cut  types.UID
	}
	groups, order := map[key][]sighting{}, []key{}
	for _, seen := range sightings {
		k := key{kind: seen.kind, of: seen.of}
		if seen.kind == repair.CutOwnership {
			k.cut = seen.blocks
		}
		if groups[k] == nil {
			order = append(order, k)
		}
		groups[k] = append(groups[k], seen)
	}
	slices.SortStableFunc(order, func(a, b key) int { return slices.Index(repair.Order, a.kind) - slices.Index(repair.Order, b.kind) })

	repairs := make([]*Repair, len(order))
	for i, k := range order {
		repairs[i] = &Repair{Repair: repairOf(groups[k], items)}
		for _, seen := range groups[k] {
			repairs[i].clears = append(repairs[i].clears, seen.obstacle)
		}
	}
	return repairs
}

// writtenUnder is what the plan writes while a CRD's conversion is off: the
// objects that it blocks, and any others of its kind.
func writtenUnder(group []sighting, items []*Item) (objects []*kube.Object) {
	for _, seen := range group {
		objects = append(objects, seen.blocked)
	}
	for _, item := range items {
		if item.Stays == "" && item.Object.Kind.String() == group[0].subject.Name {
			objects = append(objects, item.Object)
		}
	}
	return objects
}

func repairOf(group []sighting, items []*Item) *repair.Repair {
	switch first := group[0]; first.kind {
	case repair.RecreateNamespace:
		return repair.Recreated(first.subject.Name)
	case repair.SuspendConversion:
		return repair.Unconverted(first.subject, writtenUnder(group, items))
	case repair.DeleteAPIService:
		return repair.Unregistered(first.subject)
	case repair.CutOwnership:
		return repair.Cut(first.subject, first.blocked)
	}
	var webhooks []string
	var objects []*kube.Object
	listed := map[types.UID]bool{}
	for _, seen := range group {
		if !slices.Contains(webhooks, seen.part) {
			webhooks = append(webhooks, seen.part)
		}
		if !listed[seen.blocks] {
			listed[seen.blocks], objects = true, append(objects, seen.blocked)
		}
	}
	return repair.Bypass(group[0].subject, webhooks, objects)
}
