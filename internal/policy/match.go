package policy

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/expr"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/wildcard"
)

// matcher is a rule's scope. A nil field sets no limit.
type matcher struct {
	groups, resources, namespaces, finalizers patterns
	objectSelector, namespaceSelector         labels.Selector
	when                                      *expr.Program

	catalog *catalog.Catalog
}

// covers is the part of matching that takes only names.
func (r *Rule) covers(kind kube.Kind, namespace, finalizer string) bool {
	m := &r.match
	if namespace == "" && m.namespacedOnly() {
		return false
	}
	if !m.finalizers.allow(finalizer) || !m.groups.allow(kind.Group) || !m.resources.allow(kind.Resource) || !m.namespaces.allow(namespace) {
		return false
	}
	// Only an invalid rule has no finalizers.
	if m.finalizers == nil || !m.catalog.Protected(kind, finalizer) {
		return true
	}
	return r.takesProtected(finalizer)
}

func (r *Rule) takesProtected(finalizer string) bool {
	harmless := r.Ignore || r.Err != nil
	return (r.AllowProtected || harmless) && r.match.finalizers.name(finalizer)
}

func (m *matcher) namespacedOnly() bool { return m.namespaces != nil || m.namespaceSelector != nil }

// Limits are the names and patterns that a rule matches by. A nil list sets no limit.
type Limits struct {
	Groups, Resources, Namespaces, Finalizers []string
	// NamespacedOnly means that it matches no cluster-scoped object.
	NamespacedOnly bool
}

// Limits shares its lists with the rule.
func (r *Rule) Limits() Limits {
	m := &r.match
	return Limits{m.groups, m.resources, m.namespaces, m.finalizers, m.namespacedOnly()}
}

func (m *matcher) selects(object, namespace labels.Set) bool {
	return (m.objectSelector == nil || m.objectSelector.Matches(object)) &&
		(m.namespaceSelector == nil || m.namespaceSelector.Matches(namespace))
}

// meets evaluates the `when`, if there is one, and only then asks for the object's fields.
func (m *matcher) meets(fields func() (map[string]any, error)) (bool, error) {
	if m.when == nil {
		return true, nil
	}
	object, err := fields()
	if err != nil {
		return false, err
	}
	return m.when.Holds(map[string]any{"object": object})
}

func (m *matcher) needsObject() bool {
	return m.objectSelector != nil || m.namespaceSelector != nil || m.when != nil
}

// meaning is the same text for every spelling of one scope.
func (m *matcher) meaning() string {
	when := ""
	if m.when != nil {
		when = m.when.Canonical()
	}
	return fmt.Sprintf("%q %q %q %q %q %q %q",
		m.groups, m.resources, m.namespaces, m.finalizers, requirements(m.objectSelector), requirements(m.namespaceSelector), when)
}

func requirements(selector labels.Selector) []string {
	if selector == nil {
		return nil
	}
	all, _ := selector.Requirements()
	var texts []string
	for _, requirement := range all {
		texts = append(texts, requirement.String())
	}
	return sortedSet(texts)
}

func sortedSet[T ~string](items []T) []T { return slices.Compact(slices.Sorted(slices.Values(items))) }

// patterns are names in which "*" stands for any text, "/" included.
type patterns []string

func (p patterns) allow(name string) bool { return p == nil || wildcard.MatchAny(p, name) }

// name reports whether the list spells a name out.
func (p patterns) name(name string) bool {
	return !wildcard.IsPattern(name) && slices.Contains(p, name)
}
