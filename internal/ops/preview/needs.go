package preview

import (
	"cmp"
	"strings"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

// linkNeeds finds what each node needs among the others. A guess that is wrong only changes the order.
func (r *reach) linkNeeds() {
	names := r.byName()
	for _, n := range r.nodes {
		n.supports = r.survey.Supports(n.Object)
		n.needs = r.namedBy(n.Object, names)
		for _, support := range n.supports {
			n.needs = r.appendNode(n.needs, support.Object)
		}
		for _, c := range n.cleanups {
			for _, key := range c.keys {
				n.needs = r.appendNode(n.needs, key)
			}
		}
		for _, object := range r.survey.Users(n.Object) {
			if user := r.byUID[object.UID]; user != nil {
				user.uses = append(user.uses, n)
			} else {
				r.noteLeaving(object)
			}
		}
	}
}

// noteLeaving takes in a user that somebody else has deleted, and those that it waits for in turn.
func (r *reach) noteLeaving(user *kube.Object) {
	if !user.Terminating() || r.byUID[user.UID] != nil || r.leaving[user.UID] != nil {
		return
	}
	r.leaving[user.UID] = &node{Object: user}
	for _, next := range r.survey.Users(user) {
		r.noteLeaving(next)
	}
}

// appendNode adds an object's node, if the deletion reaches it.
func (r *reach) appendNode(nodes []*node, object *kube.Object) []*node {
	if n := r.byUID[object.UID]; n != nil {
		return append(nodes, n)
	}
	return nodes
}

// place is a name in a namespace, or in none.
type place struct{ namespace, name string }

func (r *reach) byName() map[place][]*node {
	names := map[place][]*node{}
	for _, n := range r.nodes {
		names[place{n.Namespace, n.Name}] = append(names[place{n.Namespace, n.Name}], n)
	}
	return names
}

// namedBy lists the nodes that a custom object's spec seems to name.
func (r *reach) namedBy(object *kube.Object, names map[place][]*node) (named []*node) {
	var body struct {
		Spec any `json:"spec"`
	}
	if !diagnose.Custom(object.Kind) || r.survey.Whole(object).Decode(&body) != nil {
		return nil
	}
	for _, m := range mentionsIn("spec", body.Spec) {
		named = append(named, m.among(names[place{cmp.Or(m.namespace, object.Namespace), m.name}])...)
		named = append(named, m.among(names[place{"", m.name}])...)
	}
	return named
}

// mention is a field that seems to name another object.
type mention struct {
	name, namespace string
	// kind is empty if the field does not say.
	kind string
	// stem is the field's name without "Ref", which may end in a kind.
	stem string
}

// among picks from namesakes. A reference of no kind means those that its field is named after or, failing that,
// any Secret or custom object.
func (m mention) among(namesakes []*node) []*node {
	var fitting, custom []*node
	for _, n := range namesakes {
		namedAfter := strings.HasSuffix(strings.ToLower(m.stem), strings.ToLower(n.Kind.Kind))
		switch {
		case strings.EqualFold(m.kind, n.Kind.Kind), m.kind == "" && namedAfter:
			fitting = append(fitting, n)
		case m.kind == "" && (diagnose.Custom(n.Kind) || n.Kind.Is(kube.Secrets)):
			custom = append(custom, n)
		}
	}
	if len(fitting) > 0 {
		return fitting
	}
	return custom
}

// mentionsIn reads the API conventions: {kind, name}, fooRef: {name}, and fooName or fooRef as text.
func mentionsIn(field string, value any) (mentions []mention) {
	stem := field
	for _, suffix := range []string{"Ref", "Refs", "Reference", "References"} {
		stem = strings.TrimSuffix(stem, suffix)
	}
	refers := stem != field
	switch value := value.(type) {
	case string:
		if kind, names := strings.CutSuffix(field, "Name"); names {
			return []mention{{name: value, kind: kind}}
		}
		if refers {
			return []mention{{name: value, stem: stem}}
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
			mentions = append(mentions, mention{name, namespace, kind, stem})
		}
		for name, inner := range value {
			mentions = append(mentions, mentionsIn(name, inner)...)
		}
	}
	return mentions
}
