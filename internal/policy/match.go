package policy

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

// matcher is a rule's scope. A nil field sets no limit.
type matcher struct {
	groups, resources, namespaces, finalizers patterns
	objectSelector, namespaceSelector         labels.Selector
	when                                      *condition

	catalog *catalog.Catalog
}

// covers is the part of matching that takes only names.
func (r *Rule) covers(kind kube.Kind, namespace, finalizer string) bool {
	m := &r.match
	if namespace == "" && (m.namespaces != nil || m.namespaceSelector != nil) {
		return false
	}
	if !m.finalizers.allow(finalizer) || !m.groups.allow(kind.Group) || !m.resources.allow(kind.Resource) || !m.namespaces.allow(namespace) {
		return false
	}
	// Only an invalid rule has no finalizers.
	if m.finalizers == nil || !m.catalog.Protected(finalizer) {
		return true
	}
	harmless := r.Ignore || r.Err != nil
	return (r.AllowProtected || harmless) && m.finalizers.name(finalizer)
}

func (m *matcher) selects(object, namespace labels.Set) bool {
	return (m.objectSelector == nil || m.objectSelector.Matches(object)) &&
		(m.namespaceSelector == nil || m.namespaceSelector.Matches(namespace))
}

func (m *matcher) needsObject() bool {
	return m.objectSelector != nil || m.namespaceSelector != nil || m.when != nil
}

// meaning is the same text for every spelling of one scope.
func (m *matcher) meaning() string {
	when := ""
	if m.when != nil {
		when = m.when.canonical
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

func (p patterns) allow(name string) bool {
	return p == nil || slices.ContainsFunc(p, func(pattern string) bool { return glob(pattern, name) })
}

// name reports whether the list spells a name out.
func (p patterns) name(name string) bool { return !isPattern(name) && slices.Contains(p, name) }

func isPattern(text string) bool { return strings.Contains(text, "*") }

func glob(pattern, name string) bool {
	literal, pattern, more := strings.Cut(pattern, "*")
	name, found := strings.CutPrefix(name, literal)
	if !more {
		return found && name == ""
	}
	for found {
		if literal, pattern, more = strings.Cut(pattern, "*"); !more {
			return strings.HasSuffix(name, literal)
		}
		_, name, found = strings.Cut(name, literal)
	}
	return false
}
