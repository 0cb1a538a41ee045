package preview

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/workers"
)

// releaseResource is the catalog's type for a Helm release. Its location is the namespace that stores it.
const releaseResource = "helm/release"

// cleanup is what one finalizer's controller does, as far as the catalog knows.
type cleanup struct {
	finalizer string
	entry     *catalog.Entry
	stakes    catalog.Stakes
	// members are the objects of this cluster that it deletes.
	members []*node
	// keys are the account that it acts as, and the release that it goes by. Without one it lets go, and deletes nothing.
	keys []*kube.Object
	// skipped says why it would delete nothing even today, and what stays.
	skipped string
}

func (r *reach) followCleanups(n *node) {
	for _, finalizer := range n.Finalizers {
		if diagnose.OnlyWaits(finalizer) {
			continue
		}
		n.Object = r.survey.Whole(n.Object)
		c := &cleanup{finalizer: finalizer, entry: r.survey.Catalog.Lookup(n.Kind, finalizer), stakes: r.survey.Stakes(n.Object, finalizer)}
		n.cleanups = append(n.cleanups, c)
		if c.stakes.NothingToClean != "" {
			continue
		}
		for _, member := range slices.Concat(r.awaitedBy(n, c), r.prunedBy(n, c)) {
			c.members = append(c.members, r.made(n, member))
		}
	}
}

// awaitedBy lists the dependents that a controller deletes itself, before their owner goes.
func (r *reach) awaitedBy(n *node, c *cleanup) (members []*kube.Object) {
	for _, dependents := range c.entry.WaitsFor {
		// The diagnosis warns of a reference that it cannot read.
		selection, _ := dependents.Of(n.Object)
		if selection == nil {
			continue
		}
		objects, _ := r.survey.List(selection.Kind, n.Namespace)
		for _, object := range objects {
			if selection.Includes(object) {
				members = append(members, object)
			}
		}
	}
	return members
}

// prunedBy lists the objects that the cleanup nominates, and that carry the owner's mark.
func (r *reach) prunedBy(n *node, c *cleanup) (members []*kube.Object) {
	if c.entry.Manages == nil {
		return nil
	}
	nominated, release := r.nominatedBy(n, c)
	deletes := c.entry.Manages.Deletes(n.Object)
	for _, needed := range nominated {
		object, err := r.survey.Find(needed.Kind, needed.Namespace, needed.Name)
		if err != nil && !kube.Absent(err) {
			r.unlisted = append(r.unlisted, fmt.Errorf("what %s deployed: %w", n, err))
		}
		// Helm goes by its manifest alone.
		if err == nil && (release.readable() || deletes(r.survey.Whole(object))) {
			members = append(members, object)
		}
	}
	if account := c.entry.Manages.AccountOf(n.Object); account.Name != "" && len(members) > 0 {
		object, err := r.survey.Find(serviceAccounts, account.Namespace, account.Name)
		if kube.Absent(err) {
			c.skipped = fmt.Sprintf("%s goes without its cleanup, since its account %s is gone. Left behind: %s", n, account, some(members))
			return nil
		}
		if err == nil {
			c.keys = append(c.keys, object)
		}
	}
	if release != nil {
		c.keys = append(c.keys, release.secrets[0])
		members = append(members, release.secrets...)
	}
	return members
}

// nominatedBy goes by the Helm release that a cleanup uninstalls, if that can be read, and otherwise by the object's own list.
func (r *reach) nominatedBy(n *node, c *cleanup) ([]catalog.Needed, *storedRelease) {
	var release *storedRelease
	var err error
	for _, resource := range c.stakes.LeftBehind {
		if resource.Type == releaseResource && len(validation.IsDNS1123Label(resource.Location)) == 0 {
			release, err = r.release(releaseKey{resource.Location, resource.ID})
		}
	}
	if release.readable() {
		return release.uninstalls(), release
	}
	// A list that does not fit the catalog's expression leads nowhere.
	listed, _ := c.entry.Manages.Of(n.Object)
	if len(listed) == 0 && err != nil && !errors.Is(err, errNoRelease) {
		r.unlisted = append(r.unlisted, fmt.Errorf("what %s deployed: %w", n, err))
	}
	removed := map[workers.Resource]bool{}
	for _, resource := range c.stakes.LeftBehind {
		removed[workers.Resource{Type: resource.Type, ID: resource.ID}] = true
	}
	return slices.DeleteFunc(listed, func(needed catalog.Needed) bool {
		return c.entry.LeftBehind != "" && !removed[workers.Resource{Type: needed.Kind.Kind, ID: needed.Name}]
	}), release
}
