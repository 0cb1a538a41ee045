package teardown

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

// node is one object, with those that must outlast it.
type node struct {
	*kube.Object
	owners, owns, needs []*node
	// stays says why it is not deleted.
	stays    string
	selected bool
}

// link finds what each object owns and needs among the others. A guess that is
// wrong only changes the order.
func link(nodes []*node, known *catalog.Catalog) {
	byUID, byName := map[types.UID]*node{}, map[string][]*node{}
	for _, n := range nodes {
		byUID[n.UID] = n
		byName[n.Name] = append(byName[n.Name], n)
	}
	for _, n := range nodes {
		for _, reference := range n.OwnerReferences {
			if owner := byUID[reference.UID]; owner != nil && owner != n {
				owner.owns = append(owner.owns, n)
				n.owners = append(n.owners, owner)
			}
		}
	}
	for _, n := range nodes {
		for _, named := range namedBy(n.Object, known) {
			for _, needed := range byName[named.name] {
				// A dependent often names its owner, which still goes first.
				if named.fits(needed.Object, n.Object) && !n.within(needed, map[*node]bool{}) {
					n.needs = append(n.needs, needed)
				}
			}
		}
	}
}

// within reports whether n is owner, or is owned by it at any remove.
func (n *node) within(owner *node, seen map[*node]bool) bool {
	seen[n] = true
	return n == owner || slices.ContainsFunc(n.owners, func(above *node) bool { return !seen[above] && above.within(owner, seen) })
}

// mention is a field that seems to name another object.
type mention struct {
	name, namespace string
	// kind is empty if the field does not say.
	kind string
}

func (m mention) fits(object, from *kube.Object) bool {
	namespace := cmp.Or(m.namespace, from.Namespace)
	return (object.Namespace == "" || object.Namespace == namespace) && (m.kind == "" || strings.EqualFold(m.kind, object.Kind.Kind))
}

func namedBy(object *kube.Object, known *catalog.Catalog) (mentions []mention) {
	for _, finalizer := range object.Finalizers {
		for _, need := range known.Lookup(object.Kind, finalizer).Needs {
			named, _ := need.Of(object)
			for _, needed := range named {
				mentions = append(mentions, mention{needed.Name, needed.Namespace, needed.Kind.Kind})
			}
		}
	}
	var body struct {
		Spec any `json:"spec"`
	}
	_ = object.Decode(&body)
	return append(mentions, mentionsIn("spec", body.Spec)...)
}

// mentionsIn reads the API conventions: {kind, name}, fooRef: {name}, and fooName or fooRef as text.
func mentionsIn(field string, value any) (mentions []mention) {
	suffixes := []string{"Ref", "Refs", "Reference", "References"}
	refers := slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(field, suffix) })
	switch value := value.(type) {
	case string:
		if kind, names := strings.CutSuffix(field, "Name"); names {
			return []mention{{name: value, kind: kind}}
		}
		if refers {
			return []mention{{name: value}}
		}
	case []any:
		for _, item := range value {
			mentions = append(mentions, mentionsIn(field, item)...)
		}
	case map[string]any:
		name, _ := value["name"].(string)
		namespace, _ := value["namespace"].(string)
		kind, _ := value["kind"].(string)
		if name != "" && (refers || kind != "") {
			mentions = append(mentions, mention{name, namespace, kind})
		}
		for name, inner := range value {
			mentions = append(mentions, mentionsIn(name, inner)...)
		}
	}
	return mentions
}

// narrow leaves the selected objects and what garbage collection would take with
// them. One that another object still needs has to stay.
func narrow(nodes []*node) []*node {
	ownersGoing := map[*node]int{}
	queue := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !n.selected })
	for ; len(queue) > 0; queue = queue[1:] {
		if slices.Contains(queue[0].Finalizers, metav1.FinalizerOrphanDependents) {
			continue
		}
		for _, dependent := range queue[0].owns {
			ownersGoing[dependent]++
			if !dependent.selected && ownersGoing[dependent] == len(dependent.OwnerReferences) {
				dependent.selected = true
				queue = append(queue, dependent)
			}
		}
	}
	outside := func(n *node) bool { return !n.selected }
	for _, n := range nodes {
		for _, needed := range n.needs {
			if !n.selected && needed.selected {
				needed.stays = n.String() + ", which is not selected, names it"
			}
		}
		n.needs = slices.DeleteFunc(n.needs, outside)
		n.owns = slices.DeleteFunc(n.owns, outside)
		n.owners = slices.DeleteFunc(n.owners, outside)
	}
	return slices.DeleteFunc(nodes, outside)
}

// spread keeps what a staying object owns or needs, and its owners, whose
// deletion would take it along.
func spread(nodes []*node) {
	queue := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n.stays == "" })
	for ; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		for _, other := range slices.Concat(n.owns, n.needs, n.owners) {
			if other.stays == "" {
				other.stays = n.String() + " stays, and depends on it or owns it"
				queue = append(queue, other)
			}
		}
	}
}

// waves puts each object after all that own or need it. A cycle, and what is behind it, goes last and together.
func waves(nodes []*node) (all [][]*kube.Object) {
	for len(nodes) > 0 {
		waiting := sets.New[*node]()
		for _, n := range nodes {
			waiting.Insert(n.owns...).Insert(n.needs...)
		}
		if waiting.HasAll(nodes...) {
			waiting.Clear()
		}
		var wave []*kube.Object
		var rest []*node
		for _, n := range nodes {
			if waiting.Has(n) {
				rest = append(rest, n)
			} else {
				wave = append(wave, n.Object)
			}
		}
		all = append(all, wave)
		nodes = rest
	}
	return all
}
