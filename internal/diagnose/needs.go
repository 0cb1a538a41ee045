package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

// needCheck looks for the objects that one finalizer's cleanup reads.
type needCheck struct {
	*walk
	n         *Node
	finalizer string
	// controllerDown leaves only credentials of interest, since a handler needs those too.
	controllerDown bool

	namesCredential, lacking bool
	doubts                   []string
}

// checkNeeds reports whether a needed object is missing, and what is in doubt.
func (w *walk) checkNeeds(n *Node, finalizer string, controllerDown bool) (lacking bool, doubts []string) {
	entry := w.entryOf(finalizer)
	if len(entry.Needs) == 0 || !w.loadBody(n) {
		return false, nil
	}
	check := needCheck{walk: w, n: n, finalizer: finalizer, controllerDown: controllerDown}
	check.needs(n.Object, entry.Needs)
	if entry.InheritsCredentials && !check.namesCredential {
		credentials := slices.DeleteFunc(slices.Clone(entry.Needs), func(need catalog.Need) bool { return !need.Credential })
		for _, infrastructure := range w.infrastructureOf(n.Object) {
			check.needs(infrastructure, credentials)
		}
	}
	return check.lacking, check.doubts
}

func (c *needCheck) needs(holder *kube.Object, needs []catalog.Need) {
	for _, need := range needs {
		if c.controllerDown && !need.Credential {
			continue
		}
		all, err := need.Of(holder)
		c.couldNot("read", holder.String(), err)
		for _, needed := range all {
			c.namesCredential = c.namesCredential || need.Credential
			found, err := c.find(c.ctx, needed.Kind, needed.Namespace, needed.Name)
			switch {
			case err == nil:
				c.needs(found, need.Needs)
			case errors.Is(err, kube.ErrNotFound):
				c.blameMissing(holder, needed)
			case errors.Is(err, kube.ErrNoSuchKind):
				c.doubts = append(c.doubts, fmt.Sprintf("It names the %s %s, a kind that this cluster does not have.", needed.Kind.Kind, quote(needed.Name)))
			default:
				c.couldNot("look for", needed.Kind.Kind+" "+needed.Name, err)
			}
		}
	}
}

func (c *needCheck) blameMissing(holder *kube.Object, needed catalog.Needed) {
	c.lacking = true
	kind := c.served[needed.Kind].Kind
	if !kind.Namespaced {
		needed.Namespace = ""
	}
	absent := named(kind, needed.Namespace, needed.Name)
	finalizer := c.n.Finalizers[slices.IndexFunc(c.n.Finalizers, func(f Finalizer) bool { return f.Name == c.finalizer })]

	remedy := c.finish(c.n, finalizer, "Restore the "+needed.Kind.Kind+", and the controller carries on.")
	if namespace, err := c.namespaceOf(absent); kube.Absent(err) || namespace != nil && namespace.Terminating() {
		remedy = c.finish(c.n, finalizer, "It cannot be put back, since its namespace takes no new objects.")
		if !finalizer.Protected && !finalizer.inUse {
			remedy = Remedy{"It cannot be put back, since its namespace takes no new objects. Clean up by hand, then strip the finalizer.",
				[]Command{c.lastrites(c.n.Object, "resolve", "--strip")}}
		}
	}
	cause := c.blame(c.n, newCause(ReferenceMissing, absent.Reference(), c.finalizer,
		fmt.Sprintf("%s does not exist, and the cleanup needs it.", absent), remedy))
	if len(cause.Blocks) == 1 {
		cause.note(fmt.Sprintf("%s names it in %s.", holder, needed.Field))
	}
}

// infrastructureOf finds the infrastructure objects of an object's Clusters.
func (w *walk) infrastructureOf(object *kube.Object) []*kube.Object {
	var all []*kube.Object
	for _, cluster := range w.clustersOf(object) {
		var body struct {
			Spec struct {
				Ref struct {
					APIVersion string `json:"apiVersion"`
					APIGroup   string `json:"apiGroup"`
					Kind       string `json:"kind"`
					Name       string `json:"name"`
				} `json:"infrastructureRef"`
			} `json:"spec"`
		}
		if cluster.Decode(&body) != nil || body.Spec.Ref.Name == "" {
			continue
		}
		ref := body.Spec.Ref
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
		kind.Group = cmp.Or(ref.APIGroup, kind.Group)
		infrastructure, err := w.find(w.ctx, kind, cluster.Namespace, ref.Name)
		w.couldNot("look for", ref.Kind+" "+ref.Name, err)
		if err == nil && infrastructure.Body != nil {
			all = append(all, infrastructure)
		}
	}
	return all
}
