package catalog

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
)

// Use says how to find the objects for whose sake a finalizer keeps another.
type Use struct {
	// Of is the kind that is used. Empty is any that has the finalizer.
	Of string `yaml:"of,omitempty"`
	// Group and Kind are the users'. Family stands for both: every kind of the
	// used object's API group, and of the groups that end in it.
	Group  string `yaml:"group,omitempty"`
	Kind   string `yaml:"kind,omitempty"`
	Family bool   `yaml:"family,omitempty"`
	// Namespace gives, from `object`, where the users are; "" is everywhere. By
	// default it is the object's own.
	Namespace Expression `yaml:"namespace,omitempty"`
	// Field is a field selector of the users' kind that holds the object's name.
	Field string `yaml:"field,omitempty"`
	// Names gives, from `user`, the names of all that it uses.
	Names Expression `yaml:"names,omitempty"`
	// Key gives, from `object`, what Names calls it. By default that is its name.
	Key Expression `yaml:"key,omitempty"`
	// When must hold of `user` and `object`.
	When Expression `yaml:"when,omitempty"`
	// DrainedBy is the built-in handler whose cleanup ends this use, and so need not wait for it.
	DrainedBy string `yaml:"drainedBy,omitempty"`
}

// UsesOf lists the ways in which an object can be in use under a finalizer.
func (c *Catalog) UsesOf(object *kube.Object, finalizer string) []Use {
	uses := slices.Clone(c.Lookup(object.Kind, finalizer).UsedBy)
	return slices.DeleteFunc(uses, func(use Use) bool { return use.Of != "" && use.Of != object.Kind.Kind })
}

// GroupKind is the users' kind, unless Family is set.
func (u Use) GroupKind() schema.GroupKind { return schema.GroupKind{Group: u.Group, Kind: u.Kind} }

// InFamily reports whether an API group is an object's own, or ends in it.
func InFamily(group string, object *kube.Object) bool {
	return group == object.Kind.Group || strings.HasSuffix(group, "."+object.Kind.Group)
}

// NamespaceFor is where an object's users are, or empty for everywhere.
func (u Use) NamespaceFor(object *kube.Object) (string, error) {
	return evaluate(u.Namespace, object.Namespace, scope{"object": object})
}

// KeyOf is what an object's users call it.
func (u Use) KeyOf(object *kube.Object) (string, error) {
	return evaluate(u.Key, object.Name, scope{"object": object})
}

// NamedBy lists the names that a user gives.
func (u Use) NamedBy(user *kube.Object) ([]string, error) {
	return evaluate[[]string](u.Names, nil, scope{"user": user})
}

// Holds reports whether a candidate meets When.
func (u Use) Holds(user, object *kube.Object) (bool, error) {
	return evaluate(u.When, true, scope{"user": user, "object": object})
}

func (u Use) validate() error {
	switch {
	case u.Family == (u.Kind != ""), u.Family && u.Group != "":
		return errors.New("give either kind, with its group, or family")
	case u.Field == "" && u.Names == "" && u.When == "":
		return errors.New("give field, names or when to tell its users by")
	}
	return nil
}

func (u Use) compile() error {
	return cmp.Or(u.Namespace.validate(), u.Names.validate(), u.Key.validate(), u.When.validate())
}
