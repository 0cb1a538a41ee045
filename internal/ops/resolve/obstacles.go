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

// repairKinds has the repair of every reason that is [diagnose.Repairable].
var repairKinds = map[diagnose.Reason]repair.Kind{
	diagnose.NamespaceGone:                repair.RecreateNamespace,
	diagnose.ConversionWebhookUnavailable: repair.SuspendConversion,
	diagnose.APIServiceUnavailable:        repair.DeleteAPIService,
	diagnose.AdmissionWebhookUnavailable:  repair.BypassWebhook,
}

// obstaclesOf splits a node's causes into what a repair can clear and, if
// there is any, the reason why it has to stay whatever is done to its finalizers.
func (s *Session) obstaclesOf(n *diagnose.Node, forced bool) (found []sighting, stays string) {
	for _, cause := range n.Obstacles() {
		switch cause.Handling {
		case diagnose.Stays:
			stays = describe(cause)
		case diagnose.StaysUnlessForced:
			if !forced {
				stays = inUse(n, cause)
			}
		case diagnose.Repairable:
			var more []sighting
			more, stays = s.sight(n, cause)
			found = append(found, more...)
		case diagnose.Awaited:
			if awaitsKubelet(n, cause) {
				stays = describe(cause)
			}
		case diagnose.Abandoned, diagnose.Overdue:
			// The steps on its finalizers deal with it.
		default:
			stays = fmt.Sprintf("resolve does not know what to do about %s", describe(cause))
		}
		if stays != "" {
			return nil, stays
		}
	}
	return found, ""
}

func describe(cause *diagnose.Cause) string {
	return fmt.Sprintf("%s: %s", cause.Reason, cause.Message)
}

// sight finds what a repair has to clear for one object, or says why it may not.
func (s *Session) sight(n *diagnose.Node, cause *diagnose.Cause) (found []sighting, stays string) {
	kind, known := repairKinds[cause.Reason]
	subject := cause.Broken
	if kind == repair.RecreateNamespace {
		if refusal := s.vanished[n.Object.Namespace]; refusal != "" {
			return nil, refusal
		}
		subject = repair.Recreated(n.Object.Namespace).Object
	}
	if !known || subject == nil {
		return nil, describe(cause)
	}
	if !s.Repair {
		return nil, fmt.Sprintf("%s (%s); --repair can clear that", cause.Reason, cause.Object)
	}

	of := cmp.Or(string(subject.UID), subject.Name)
	if kind != repair.BypassWebhook {
		return []sighting{{obstacle{kind, of, "", n.Object.UID}, subject, n.Object}}, ""
	}
	for _, call := range cause.Calls {
		for _, blocked := range blockedBy(call, n) {
			found = append(found, sighting{obstacle{kind, of, call.Webhook, blocked.UID}, subject, blocked})
		}
	}
	return found, ""
}

// inUse gives one user's cause, and names the others.
func inUse(n *diagnose.Node, cause *diagnose.Cause) string {
	text := describe(cause)
	for _, finalizer := range n.Finalizers {
		if finalizer.Name == cause.Finalizer && len(finalizer.Users) > 1 {
			text += " Its users are " + inuse.Names(finalizer.Users) + "."
		}
	}
	return text
}

// blockedBy is the node's object and, where it is to be orphaned from them,
// the dependents whose update a webhook stops.
func blockedBy(call diagnose.BlockedCall, n *diagnose.Node) []*kube.Object {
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
	groups := map[key][]sighting{}
	var order []key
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
			listed[seen.blocks] = true
			objects = append(objects, seen.blocked)
		}
	}
	return repair.Bypass(group[0].subject, webhooks, objects)
}
