package preview

import (
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/helmrelease"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/workers"
)

// provisioner is the finalizer whose catalog entry names a volume's disk. A volume loses its disk without it too.
const provisioner = "external-provisioner.volume.kubernetes.io/finalizer"

// fewNames is how many objects a message names.
const fewNames = 5

// Loss is data or infrastructure that goes for good with an object.
type Loss struct {
	Object    *kube.Object
	Message   string
	Resources []workers.Resource
}

func (r *reach) losses() (losses []Loss) {
	reclaimed := map[*node]bool{}
	for _, n := range r.nodes {
		reclaimed[n.volume] = true
		if loss := r.dataOf(n); loss != nil {
			losses = append(losses, *loss)
		}
	}
	for _, n := range r.nodes {
		for _, c := range n.cleanups {
			if message := c.destroys(); message != "" && !reclaimed[n] {
				losses = append(losses, Loss{n.Object, message, c.stakes.LeftBehind})
			}
		}
	}
	slices.SortStableFunc(losses, func(a, b Loss) int { return compare(a.Object, b.Object) })
	return losses
}

func (c *cleanup) destroys() string {
	switch destroyed := c.entry.Destroys(c.stakes); {
	case c.skipped != "":
		return ""
	case destroyed != "":
		return "Its cleanup destroys " + destroyed + "."
	case len(c.stakes.LeftBehind) > 0 && c.entry.Risk != catalog.None:
		return "Its cleanup removes " + c.stakes.Names() + "."
	}
	return ""
}

// untold names the cleanups of which the losses can say nothing, so that their silence is not taken for safety.
func (r *reach) untold() []string {
	silent := func(c *cleanup) bool {
		return c.entry.Risk != catalog.None && c.stakes.NothingToClean == "" && c.skipped == "" && c.destroys() == ""
	}
	nodes := slices.DeleteFunc(slices.Clone(r.nodes), func(n *node) bool { return !slices.ContainsFunc(n.cleanups, silent) })
	if len(nodes) == 0 {
		return nil
	}
	return []string{"more may be destroyed, since the catalog does not say what a cleanup removes for " + some(objectsOf(nodes))}
}

// dataOf is what goes with a claim, or nil.
func (r *reach) dataOf(n *node) *Loss {
	if n.volume != nil {
		disks := r.survey.Stakes(n.bound, provisioner).LeftBehind
		message := fmt.Sprintf("Its data goes with %s, whose reclaim policy is Delete.", n.bound)
		return &Loss{n.Object, message, append([]workers.Resource{{Type: volumes.Kind, ID: n.bound.Name}}, disks...)}
	}
	if name := r.volumeNameOf(n); name != "" && n.bound == nil {
		message := fmt.Sprintf("Its data goes too, unless PersistentVolume %s, which could not be read, retains it.", name)
		return &Loss{n.Object, message, []workers.Resource{{Type: volumes.Kind, ID: name}}}
	}
	return nil
}

// leftovers say what stays in any order.
func (r *reach) leftovers() (warnings []string) {
	uninstalled := map[*kube.Object]bool{}
	for _, n := range r.nodes {
		if n.bound != nil && r.byUID[n.bound.UID] == nil {
			warnings = append(warnings, fmt.Sprintf("%s stays after %s, with its disk, by its reclaim policy", n.bound, n))
		}
		for _, c := range n.cleanups {
			if c.skipped != "" {
				warnings = append(warnings, c.skipped)
			}
			for _, key := range c.keys {
				uninstalled[key] = true
			}
		}
	}
	for _, n := range r.nodes {
		name, _ := helmrelease.Revision(n.Labels)
		if name == "" || !n.Kind.Is(kube.Secrets) || r.target.Release != nil {
			continue
		}
		stored, err := r.release(releaseKey{n.Namespace, name})
		if stored == nil || stored.secrets[0].UID != n.UID {
			continue
		}
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("could not tell what the Helm release %s leaves behind: %s", name, err))
		} else if left := r.outlasting(stored); len(left) > 0 && !uninstalled[stored.secrets[0]] {
			warnings = append(warnings, "the Helm release "+name+" loses its record, so uninstall it first. Left behind: "+some(left))
		}
	}
	return warnings
}

// outlasting lists the objects of a release that the deletion does not reach.
func (r *reach) outlasting(release *storedRelease) (left []*kube.Object) {
	for _, needed := range release.uninstalls() {
		if object, err := r.survey.Find(needed.Kind, needed.Namespace, needed.Name); err == nil && r.byUID[object.UID] == nil {
			left = append(left, object)
		}
	}
	return left
}

// leaks say what the cleanups that were missed leave behind.
func (p *play) leaks() (leaks []string) {
	for _, n := range p.nodes {
		for _, c := range n.cleanups {
			left := slices.DeleteFunc(objectsOf(c.members), p.gone)
			if key := p.missed[c]; key != nil && len(left) > 0 {
				leaks = append(leaks, fmt.Sprintf("%s goes without its cleanup if %s goes first. Left behind: %s", n, key, some(left)))
			}
		}
	}
	return leaks
}

func some(objects []*kube.Object) string {
	names := make([]string, len(objects))
	for i, object := range objects {
		names[i] = object.String()
	}
	return safetext.Some(names, fewNames)
}
