package preview

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

var (
	pods            = schema.GroupKind{Kind: "Pod"}
	services        = schema.GroupKind{Kind: "Service"}
	secrets         = kube.Secrets.GroupKind()
	configMaps      = schema.GroupKind{Kind: "ConfigMap"}
	serviceAccounts = schema.GroupKind{Kind: "ServiceAccount"}
	claims          = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	volumes         = schema.GroupKind{Kind: "PersistentVolume"}
)

// node is one object that a deletion reaches.
type node struct {
	*kube.Object

	// What it takes along. A Namespace or a CRD has contents, and a claim a volume that is reclaimed.
	contents, dependents []*node
	cleanups             []*cleanup
	volume               *node
	// makers take it along, and may make it again for as long as they stay.
	makers []*node
	// containers are the target's Namespace or CRD that it is in.
	containers []*node
	// needs must outlast its deletion, and uses cannot go before it.
	needs, uses []*node
	supports    []diagnose.Support

	root bool
	// inScope is a root, or in one.
	inScope bool
	// collects means that the garbage collector takes its dependents.
	collects bool
	// bound is a claim's volume, whatever its reclaim policy. It is nil if that cannot be read.
	bound *kube.Object
}

func (n *node) isContainer() bool { return n.Kind.Is(kube.Namespaces) || n.Kind.Is(kube.CRDs) }

func (n *node) seldomOwns() bool { return n.isContainer() || n.Kind.GroupKind() == volumes }

// reach is everything that a target's deletion takes, if nothing sticks.
type reach struct {
	*Cluster
	target Target
	// nodes has each after the first that takes it.
	nodes []*node
	byUID map[types.UID]*node
	// leaving are outside it and on their way out, and the nodes wait for them.
	leaving map[types.UID]*node
	// unlisted may hold more nodes.
	unlisted []error
	searched map[string]*kube.Inventory
}

func (c *Cluster) reach(target Target) *reach {
	r := &reach{
		Cluster: c, target: target, byUID: map[types.UID]*node{}, leaving: map[types.UID]*node{}, searched: map[string]*kube.Inventory{},
		unlisted: slices.Clone(target.unread),
	}
	for _, object := range target.Objects {
		n := r.node(object)
		n.root = true
		n.inScope = true
	}
	for i := 0; i < len(r.nodes); i++ {
		n := r.nodes[i]
		r.followContents(n)
		r.followOwned(n)
		r.followCleanups(n)
		r.followVolume(n)
	}
	for _, n := range r.nodes {
		for _, reference := range n.OwnerReferences {
			owner := r.byUID[reference.UID]
			// A container goes after its contents, even those that it owns.
			if owner != nil && owner != n && !slices.Contains(n.containers, owner) {
				owner.dependents = append(owner.dependents, n)
				n.makers = append(n.makers, owner)
			}
		}
	}
	return r
}

func (r *reach) node(object *kube.Object) *node {
	n := r.byUID[object.UID]
	if n == nil {
		n = &node{Object: object}
		r.byUID[object.UID] = n
		r.nodes = append(r.nodes, n)
	}
	return n
}

// made is the node of an object that a maker takes along.
func (r *reach) made(maker *node, object *kube.Object) *node {
	n := r.node(object)
	if n != maker {
		n.makers = append(n.makers, maker)
	}
	return n
}

// inventory is of a namespace or of the cluster. It notes the gaps, once.
func (r *reach) inventory(namespace string) *kube.Inventory {
	if known := r.searched[namespace]; known != nil {
		return known
	}
	inventory := r.survey.Inventory(namespace)
	r.searched[namespace] = inventory
	for _, gap := range inventory.Gaps {
		if gap.Undiscovered() {
			gap.Err = fmt.Errorf("%w: %w", ErrUndiscovered, gap.Err)
		}
		r.unlisted = append(r.unlisted, gap.Err)
	}
	return inventory
}

// ownedBy lets gaps only warn for the kinds that seldom own anything, or nobody but an administrator could tear down a namespace.
func (r *reach) ownedBy(n *node) []*kube.Object {
	if n.seldomOwns() {
		return r.survey.Inventory("").OwnedBy(n.UID)
	}
	return r.inventory(n.Namespace).OwnedBy(n.UID)
}

func (r *reach) followContents(n *node) {
	var contents []*kube.Object
	var err error
	switch {
	case n.Kind.Is(kube.Namespaces):
		contents = r.inventory(n.Name).Objects
	case n.Kind.Is(kube.CRDs):
		contents, err = r.survey.Instances(n.Object)
	}
	if err != nil {
		r.unlisted = append(r.unlisted, fmt.Errorf("the objects of %s: %w", n, err))
	}
	for _, object := range contents {
		content := r.node(object)
		n.contents = append(n.contents, content)
		if n.inScope {
			content.inScope = true
			content.containers = append(content.containers, n)
		} else {
			r.made(n, object)
		}
	}
}

// followOwned takes a dependent along with the last of its owners.
func (r *reach) followOwned(n *node) {
	overridden := n.root && !r.target.KeepsOrphans
	n.collects = overridden || !slices.Contains(n.Finalizers, metav1.FinalizerOrphanDependents)
	if !n.collects {
		return
	}
	keeps := func(owner metav1.OwnerReference) bool {
		return r.byUID[owner.UID] == nil || !r.byUID[owner.UID].collects
	}
	for _, dependent := range r.ownedBy(n) {
		if !slices.ContainsFunc(dependent.OwnerReferences, keeps) {
			r.node(dependent)
		}
	}
}

func (r *reach) followVolume(n *node) {
	name := r.volumeNameOf(n)
	if name == "" {
		return
	}
	object, err := r.survey.Find(volumes, "", name)
	var volume corev1.PersistentVolume
	if err != nil || object.Decode(&volume) != nil || volume.Spec.ClaimRef == nil || volume.Spec.ClaimRef.UID != n.UID {
		return
	}
	n.bound = object
	if volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
		n.volume = r.made(n, object)
	}
}

// volumeNameOf is empty for all but a claim that is bound.
func (r *reach) volumeNameOf(n *node) string {
	var claim corev1.PersistentVolumeClaim
	if n.Kind.GroupKind() != claims || r.survey.Whole(n.Object).Decode(&claim) != nil || claim.Status.Phase != corev1.ClaimBound {
		return ""
	}
	return claim.Spec.VolumeName
}

// closure is a node and all that step leads to from it, at any remove.
func closure(from *node, step func(*node) []*node) map[*node]bool {
	found := map[*node]bool{from: true}
	for queue := []*node{from}; len(queue) > 0; queue = queue[1:] {
		for _, next := range step(queue[0]) {
			if !found[next] {
				found[next] = true
				queue = append(queue, next)
			}
		}
	}
	return found
}
