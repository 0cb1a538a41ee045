package preview

import (
	"errors"
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

func doubtOf(object *kube.Object, message string) Stuck {
	return Stuck{object, diagnose.Obstacle{Reason: diagnose.FinalizerPending, Cause: object.Reference(), Message: message}}
}

// unseen doubts a deletion that may reach more than could be read. An API that
// does not answer only warns, or one dead metrics server would fail every gate.
func (r *reach) unseen() []Stuck {
	gaps := slices.DeleteFunc(slices.Clone(r.unlisted), func(err error) bool { return errors.Is(err, ErrUndiscovered) })
	if len(gaps) == 0 {
		return nil
	}
	message := "The deletion may take more than could be read: " + gaps[0].Error()
	if len(gaps) > 1 {
		message += fmt.Sprintf(" (and %d more)", len(gaps)-1)
	}
	return []Stuck{doubtOf(r.target.Objects[0], message)}
}

// troubles doubt the cleanups of what is failing today. A Pod's Events are about its containers.
func (r *reach) troubles() (doubts []Stuck) {
	works := func(c *cleanup) bool { return c.stakes.NothingToClean == "" }
	for _, n := range r.nodes {
		if !slices.ContainsFunc(n.cleanups, works) || n.Kind.GroupKind() == pods {
			continue
		}
		if trouble := r.survey.Trouble(n.Object); trouble != "" {
			doubts = append(doubts, doubtOf(n.Object, "It is in trouble today, so its cleanup may fail: "+trouble))
		}
	}
	return doubts
}

// adoptions doubt what an uninstall takes, which depends on the version of Helm.
func (t Target) adoptions() (doubts []Stuck) {
	const message = "It now belongs to the release %s/%s, so a teardown leaves it. " +
		"A recent Helm 4 does too, but Helm 3 would delete it."
	for _, object := range t.adopted {
		release := releaseOf(object)
		doubts = append(doubts, doubtOf(object, fmt.Sprintf(message, release.namespace, release.name)))
	}
	return doubts
}
