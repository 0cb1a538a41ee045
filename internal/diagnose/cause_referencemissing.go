package diagnose

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
)

// ReferenceMissing is an object that the cleanup reads, and that is gone. It names that object.
const ReferenceMissing Reason = "ReferenceMissing"

func init() {
	register(definition{
		reason:      ReferenceMissing,
		Traits:      Traits{Overdue, Lasts},
		ofFinalizer: (*walk).checkReferences,
		evidence:    (*walk).statusEvidence,
	})
}

// needCheck looks for the objects that one finalizer's cleanup reads.
type needCheck struct {
	*walk
	n                        *Node
	finalizer                Finalizer
	namesCredential, lacking bool
}

// checkReferences goes by the catalog and, where that finds nothing, by what the controller says.
func (w *walk) checkReferences(n *Node, finalizer Finalizer) bool {
	check := needCheck{walk: w, n: n, finalizer: finalizer}
	if len(finalizer.entry.Needs) > 0 && finalizer.NothingToClean == "" && w.loadBody(n) {
		check.cataloged()
	}
	if check.lacking || finalizer.state.down() || finalizer.Working != "" {
		return check.lacking
	}
	check.managedKinds()
	for _, said := range w.complaintsOf(n) {
		for _, absent := range w.saidMissing(said.message, n.Object, finalizer.state.workload) {
			check.blameMissing(absent, "and the cleanup needs it", said.text)
		}
	}
	return check.lacking
}

// guessReferences is for a custom object's finalizer that nothing else explains, and whose controller says nothing.
func (w *walk) guessReferences(n *Node, finalizer Finalizer) bool {
	if builtIn(n.Object.Kind) || finalizer.state.health != ready || finalizer.Working != "" || finalizer.NothingToClean != "" {
		return false
	}
	onlyForUsers := len(finalizer.entry.UsedBy) > 0 && finalizer.entry.LeftBehind == ""
	if onlyForUsers || len(w.complaintsOf(n)) > 0 || w.runningHook(n, finalizer) != nil {
		return false
	}
	check := needCheck{walk: w, n: n, finalizer: finalizer}
	for _, reference := range w.referencesOf(n.Object) {
		kind, served := w.served[reference.Kind]
		// The catalog lists what else a known cleanup needs.
		matters := reference.Kind.Group == "" || len(finalizer.entry.Finalizers) == 0
		if !served || !matters || w.wouldDoWithout(n, finalizer, reference) || w.mayExist(kind, reference.Namespace, reference.Name) {
			continue
		}
		absent := named(kind.Kind, reference.Namespace, reference.Name)
		cause := check.blameMissing(absent, "and the cleanup most likely needs it", fmt.Sprintf("%s names it in %s.", n.Object, reference.Field))
		cause.Outlook = MayPass
	}
	return check.lacking
}

// wouldDoWithout spares an imagined deletion two guesses. A controller expects an object's
// owner to go first, and one that cannot impersonate an account skips its cleanup.
func (w *walk) wouldDoWithout(n *Node, finalizer Finalizer, reference catalog.Needed) bool {
	if w.future == nil {
		return false
	}
	if reference.Kind == serviceAccounts && len(w.managedBy(n, finalizer)) > 0 {
		return finalizer.entry.Manages.AccountOf(n.Object).Name == reference.Name
	}
	return slices.ContainsFunc(n.Object.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == reference.Kind.Kind && owner.Name == reference.Name
	})
}

func (c *needCheck) cataloged() {
	entry := c.finalizer.entry
	c.needs(c.n.Object, entry.Needs)
	if entry.InheritsCredentials && !c.namesCredential {
		for _, infrastructure := range c.infrastructureOf(c.n.Object) {
			c.needs(infrastructure, entry.Credentials())
		}
	}
}

// managedKinds blames the CRD of each kind that the cleanup has to delete, and that is no longer served.
func (c *needCheck) managedKinds() {
	for _, member := range c.managedBy(c.n, c.finalizer) {
		if _, served := c.served[member.Kind]; served || !c.finalizer.entry.Manages.NeedsKinds {
			continue
		}
		if _, err := c.findUnserved(c.ctx, member.Kind); errors.Is(err, kube.ErrNoSuchKind) {
			resource, _ := meta.UnsafeGuessKindToResource(member.Kind.WithVersion(""))
			c.blameMissing(named(kube.CRDs, "", resource.GroupResource().String()), "and the cleanup fails on a kind that is not served",
				quote(fmt.Sprintf("%s lists the %s %s.", c.n.Object, member.Kind, member.Name)))
		}
	}
}

func (c *needCheck) needs(holder *kube.Object, needs []catalog.Need) {
	for _, need := range needs {
		// Without the controller only credentials matter, since a handler needs those too.
		if c.finalizer.state.down() && !need.Credential {
			continue
		}
		all, err := need.Of(holder)
		c.couldNot("read", holder.String(), err)
		for _, needed := range all {
			c.namesCredential = c.namesCredential || need.Credential
			if need.Family {
				needed.Kind = c.nearest(needed.Kind)
			}
			found, err := c.find(needed.Kind, needed.Namespace, needed.Name)
			switch {
			case err == nil:
				c.needs(found, need.Needs)
			case errors.Is(err, kube.ErrNotFound):
				absent := named(c.served[needed.Kind].Kind, needed.Namespace, needed.Name)
				c.blameMissing(absent, "and the cleanup needs it", fmt.Sprintf("%s names it in %s.", holder, needed.Field))
			case errors.Is(err, kube.ErrNoSuchKind):
				doubt := fmt.Sprintf("It names the %s %s, a kind that this cluster does not have.", needed.Kind.Kind, quote(needed.Name))
				c.n.doubts = append(c.n.doubts, doubt)
			default:
				c.couldNot("look for", needed.Kind.Kind+" "+needed.Name, err)
			}
		}
	}
}

// nearest is the kind in its own API group or, failing that, in the longest one that this ends in.
func (c *needCheck) nearest(kind schema.GroupKind) schema.GroupKind {
	for candidate := kind; candidate.Group != ""; {
		if _, served := c.served[candidate]; served {
			return candidate
		}
		_, candidate.Group, _ = strings.Cut(candidate.Group, ".")
	}
	return kind
}

func (c *needCheck) blameMissing(absent *kube.Object, effect, evidence string) *Cause {
	c.lacking = true
	message := quote(fmt.Sprintf("%s does not exist, %s.", absent, effect))
	cause := c.blame(c.n, newCause(ReferenceMissing, absent, c.finalizer.Name, message, c.remedy(absent)))
	if len(cause.Blocks) == 1 {
		cause.note(evidence)
	}
	return cause
}

// remedy puts the object back first, since that leaks nothing.
func (c *needCheck) remedy(absent *kube.Object) Remedy {
	if c.closed(absent.Namespace) || c.stranded(absent) {
		const tooLate = "It cannot be put back, since its namespace takes no new objects."
		if c.finalizer.Protected || c.finalizer.inUse {
			return c.finish(c.n, c.finalizer, tooLate)
		}
		// A handler would need it too.
		return advise(tooLate+" Clean up by hand, then strip the finalizer.", c.lastrites(c.n.Object, "resolve", "--strip"))
	}
	return c.finish(c.n, c.finalizer, "Restore the "+absent.Kind.Kind+", and the controller carries on.", c.kubectlOn(absent, "get"))
}

// infrastructureOf finds the infrastructure objects of an object's Clusters.
func (w *walk) infrastructureOf(object *kube.Object) []*kube.Object {
	var all []*kube.Object
	for _, name := range marks.ClusterNames(object) {
		cluster, err := w.find(marks.Clusters, object.Namespace, name)
		w.couldNot("read the Cluster", name, err)
		if err != nil {
			continue
		}
		ref, err := catalog.Dependents{Reference: "spec.infrastructureRef"}.Of(cluster)
		if err != nil || ref == nil {
			continue
		}
		infrastructure, err := w.find(ref.Kind, cluster.Namespace, ref.Name)
		w.couldNot("look for", ref.Kind.Kind+" "+ref.Name, err)
		if err == nil && infrastructure.Body != nil {
			all = append(all, infrastructure)
		}
	}
	return all
}
