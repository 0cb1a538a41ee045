// Package preview foretells a deletion: what it takes along, what that destroys,
// where it sticks, and the order in which it would not. It changes nothing.
//
// It finds all that the deletion reaches (reach.go), and plays it through
// (play.go) against the root-cause checks, first all at once and then in the
// order that it has worked out (order.go).
package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/helmrelease"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/memo"
)

// Cluster is one reading of a cluster. It is not safe for concurrent use.
type Cluster struct {
	ctx      context.Context
	view     diagnose.View
	survey   *diagnose.Survey
	releases memo.Map[releaseKey, *storedRelease]
}

// Read begins a reading, which lasts as long as ctx.
func Read(ctx context.Context, diagnoser diagnose.Diagnoser) (*Cluster, error) {
	survey, err := diagnoser.Survey(ctx)
	if err != nil {
		return nil, err
	}
	return &Cluster{ctx: ctx, view: survey.Diagnoser().Client, survey: survey}, nil
}

// Diagnoser shares the reading, and takes objects that are not being deleted.
func (c *Cluster) Diagnoser() diagnose.Diagnoser {
	d := c.survey.Diagnoser()
	d.TakesLive = true
	return d
}

// Target is what a person would delete.
type Target struct {
	Objects []*kube.Object
	// Release is set if they are what its uninstall deletes.
	Release *helmrelease.Release
	// KeepsOrphans honours their orphan finalizers, which kubectl and Helm override.
	KeepsOrphans bool

	// unread are those of a release's objects that may exist.
	unread []error
	// adopted are those that another release has taken over.
	adopted []*kube.Object
}

// Extent is how far a deletion goes.
type Extent struct {
	// Deletes is all that goes once nothing is stuck any more, without Events.
	Deletes []*kube.Object
	// Held are those of them that lastrites may not delete.
	Held []Kept
	// Unlisted is what could not be listed, and may hold more.
	Unlisted []error
}

// ErrUndiscovered marks, in [Extent.Unlisted], an API that does not say which kinds it has.
var ErrUndiscovered = errors.New("an API does not answer")

// Preview is what would happen.
type Preview struct {
	Extent
	Destroys []Loss
	// AtOnce is the outcome of a plain deletion, and InOrder that of Order.
	AtOnce, InOrder Outcome
	Order           []Wave
	// Warnings hold however it is deleted.
	Warnings []string
}

// Outcome is how one way of deleting ends.
type Outcome struct {
	Stuck []Stuck
	// Unknown is what may stick, for all that can be seen.
	Unknown []Stuck
	// Leaks say what may be left behind without anything getting stuck.
	Leaks []string
}

// Stuck is an object, and one reason why it would stay.
type Stuck struct {
	Object *kube.Object
	diagnose.Obstacle
}

// immortal are the namespaces that the API server refuses to delete.
var immortal = []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}

// Preview foretells a target's deletion.
func (c *Cluster) Preview(target Target) (*Preview, error) {
	for _, object := range target.Objects {
		if object.Kind.Is(kube.Namespaces) && slices.Contains(immortal, object.Name) {
			return nil, fmt.Errorf("the API server never deletes the namespace %s", object.Name)
		}
	}
	r := c.reach(target)
	r.linkNeeds()
	p := &Preview{Extent: r.extent(), Destroys: r.losses()}

	atOnce := r.newPlay()
	if err := atOnce.through([]Wave{waveOf(target.Objects)}); err != nil {
		return nil, err
	}
	p.Order = r.order(atOnce.troubled)
	inOrder := r.newPlay()
	if err := inOrder.through(p.Order); err != nil {
		return nil, err
	}
	doubts := slices.Concat(r.unseen(), r.troubles(), target.adoptions())
	p.AtOnce = atOnce.outcome(doubts)
	p.InOrder = inOrder.outcome(doubts)

	p.Warnings = slices.Concat(r.referrers(), r.stranded(), r.leftovers(), r.untold(), hookWarnings(target.Release))
	p.Warnings = append(p.Warnings, c.survey.Warnings()...)
	return p, c.survey.Err()
}

// Avoided is what sticks in a plain deletion, and not in order.
func (p *Preview) Avoided() []Stuck {
	anyway := map[*kube.Object]bool{}
	for _, stuck := range p.InOrder.Stuck {
		anyway[stuck.Object] = true
	}
	return slices.DeleteFunc(slices.Clone(p.AtOnce.Stuck), func(stuck Stuck) bool { return anyway[stuck.Object] })
}

func (r *reach) extent() Extent {
	deletes := slices.DeleteFunc(objectsOf(r.nodes), func(object *kube.Object) bool { return object.Kind.Is(kube.Events) })
	slices.SortFunc(deletes, compare)
	return Extent{Deletes: deletes, Held: r.held(), Unlisted: r.unlisted}
}

func hookWarnings(release *helmrelease.Release) (warnings []string) {
	if release == nil {
		return nil
	}
	for _, hook := range release.Hooks("pre-delete") {
		warnings = append(warnings, fmt.Sprintf("the uninstall first runs the hook %s, whose work is not foreseen here", hook))
	}
	return warnings
}

func compare(a, b *kube.Object) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind.Kind, b.Kind.Kind), cmp.Compare(a.Name, b.Name))
}
