package watcher

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/wildcard"
)

var (
	namespacePattern = regexp.MustCompile(`^[a-z0-9*-]+$`)
	groupPattern     = regexp.MustCompile(`^[a-z0-9*.-]*$`)
)

// filter passes the names that are included and not excluded. No inclusion means all.
type filter struct{ include, exclude []string }

func (f filter) passes(name string) bool {
	included := len(f.include) == 0 || wildcard.MatchAny(f.include, name)
	return included && !wildcard.MatchAny(f.exclude, name)
}

// check refuses a pattern that can match nothing.
func (f filter) check(syntax *regexp.Regexp, complaint string) error {
	for _, pattern := range slices.Concat(f.include, f.exclude) {
		if !syntax.MatchString(pattern) {
			return cmp.Or(wildcard.Check(pattern), fmt.Errorf("%q can match no %s", pattern, complaint))
		}
	}
	return nil
}

// scope is the part of a cluster that is reported.
type scope struct {
	namespaces, groups filter
	// watchIn is the namespaces to ask for, or "" alone to ask for all at once.
	watchIn []string
}

func newScope(config Config) (scope, error) {
	s := scope{
		namespaces: filter{trimmed(config.Namespaces), trimmed(config.ExcludeNamespaces)},
		groups:     filter{groupPatterns(config.Groups), groupPatterns(config.ExcludeGroups)},
		watchIn:    []string{metav1.NamespaceAll},
	}
	err := cmp.Or(
		s.namespaces.check(namespacePattern, "namespace: use lower-case letters, digits, - and *"),
		s.groups.check(groupPattern, "API group: use lower-case letters, digits, dots, - and *, and no version"),
	)
	if err != nil {
		return scope{}, err
	}
	named := s.namespaces.include
	if len(named) == 0 || slices.ContainsFunc(named, wildcard.IsPattern) {
		return s, nil
	}
	s.watchIn = slices.DeleteFunc(slices.Clone(named), func(name string) bool { return !s.namespaces.passes(name) })
	if len(s.watchIn) == 0 {
		return scope{}, errors.New("every namespace to watch is also excluded")
	}
	return s, nil
}

func trimmed(patterns []string) (clean []string) {
	for _, pattern := range patterns {
		clean = append(clean, strings.TrimSpace(pattern))
	}
	return clean
}

func groupPatterns(patterns []string) []string {
	clean := trimmed(patterns)
	for i, pattern := range clean {
		if pattern == "core" {
			clean[i] = ""
		}
	}
	return clean
}

func (s scope) hasKind(kind kube.Kind) bool {
	// Events have no finalizers to get wrong, so they may be watched through their view.
	onlyEvents := kind.Kind == kube.Events.Kind && !s.groups.passes(kube.Events.Group)
	if kube.IsView(kind.GroupKind()) && !onlyEvents {
		return false
	}
	return s.groups.passes(kind.Group) && (kind.Namespaced || kind.Is(kube.Namespaces) || s.namespaces.include == nil)
}

func (s scope) hasObject(kind kube.Kind, object metav1.Object) bool {
	switch {
	case kind.Is(kube.Namespaces):
		return s.namespaces.passes(object.GetName())
	case kind.Namespaced:
		return s.namespaces.passes(object.GetNamespace())
	default:
		return s.namespaces.include == nil
	}
}
