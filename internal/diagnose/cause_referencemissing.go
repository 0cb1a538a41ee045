package diagnose

import (
	"errors"
	"fmt"
	"slices"
	"strings"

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

func (w *walk) checkReferences(n *Node, finalizer Finalizer) bool {
	entry := finalizer.entry
	if len(entry.Needs) == 0 || finalizer.NothingToClean != "" || !w.loadBody(n) {
		return false
	}
	check := needCheck{walk: w, n: n, finalizer: finalizer}
	check.needs(n.Object, entry.Needs)
	if entry.InheritsCredentials && !check.namesCredential {
		credentials := slices.DeleteFunc(slices.Clone(entry.Needs), func(need catalog.Need) bool { return !need.Credential })
		for _, infrastructure := range w.infrastructureOf(n.Object) {
			check.needs(infrastructure, credentials)
		}
	}
	return check.lacking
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
				c.blameMissing(holder, needed)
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

func (c *needCheck) blameMissing(holder *kube.Object, needed catalog.Needed) {
	c.lacking = true
	absent := named(c.served[needed.Kind].Kind, needed.Namespace, needed.Name)
	message := fmt.Sprintf("%s does not exist, and the cleanup needs it.", absent)
	cause := c.blame(c.n, newCause(ReferenceMissing, absent, c.finalizer.Name, message, c.remedy(absent)))
	if len(cause.Blocks) == 1 {
		cause.note(fmt.Sprintf("%s names it in %s.", holder, needed.Field))
	}
}

func (c *needCheck) remedy(absent *kube.Object) Remedy {
	const tooLate = "It cannot be put back, since its namespace takes no new objects."
	namespace, err := c.namespaceOf(absent)
	closed := kube.Absent(err) || (namespace != nil && namespace.Terminating())
	switch {
	case !closed:
		return c.finish(c.n, c.finalizer, "Restore the "+absent.Kind.Kind+", and the controller carries on.")
	case c.finalizer.Protected || c.finalizer.inUse:
		return c.finish(c.n, c.finalizer, tooLate)
	}
	return advise(tooLate+" Clean up by hand, then strip the finalizer.", c.lastrites(c.n.Object, "resolve", "--strip"))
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
