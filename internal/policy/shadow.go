package policy

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// Shadow is an earlier rule that takes all that a later one matches under one of its finalizers.
type Shadow struct {
	Finalizer string
	By        *Rule
}

// Shadows has only what the rules' text proves: two conditions that differ may overlap unnoticed.
func (s *Set) Shadows(rule *Rule) (shadows []Shadow) {
	earlier := s.rules[:max(0, slices.Index(s.rules, rule))]
	for _, finalizer := range rule.match.finalizers {
		protected := rule.takesProtected(finalizer) && protectedSomewhere(rule.match.catalog, finalizer)
		first := slices.IndexFunc(earlier, func(other *Rule) bool {
			return other.match.finalizers.allow(finalizer) && (!protected || other.takesProtected(finalizer)) && other.match.includes(&rule.match)
		})
		if first >= 0 {
			shadows = append(shadows, Shadow{finalizer, earlier[first]})
		}
	}
	return shadows
}

// includes reports whether a scope has every object of another, whatever the finalizer.
func (m *matcher) includes(other *matcher) bool {
	return m.namespaces.include(other.namespaces) && m.resources.include(other.resources) && m.groups.include(other.groups) &&
		(!m.namespacedOnly() || other.namespacedOnly()) &&
		asksNoMore(m.objectSelector, other.objectSelector) && asksNoMore(m.namespaceSelector, other.namespaceSelector) &&
		(m.when == nil || (other.when != nil && m.when.Canonical() == other.when.Canonical()))
}

// include reads the other's patterns as names. Only a "*" can match their "*", so that is sound.
func (p patterns) include(other patterns) bool {
	if other == nil {
		return p.allow("*")
	}
	return !slices.ContainsFunc(other, func(pattern string) bool { return !p.allow(pattern) })
}

func asksNoMore(selector, other labels.Selector) bool {
	asked := requirements(other)
	return !slices.ContainsFunc(requirements(selector), func(requirement string) bool { return !slices.Contains(asked, requirement) })
}
