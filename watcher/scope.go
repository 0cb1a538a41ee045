package watcher

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
)

var (
	namespacePattern = regexp.MustCompile(`^[a-z0-9*-]+$`)
	groupPattern     = regexp.MustCompile(`^[a-z0-9*.-]*$`)
)

// filter passes the names that are included and not excluded.
type filter struct{ include, exclude *regexp.Regexp }

func (f filter) passes(name string) bool {
	return (f.include == nil || f.include.MatchString(name)) && (f.exclude == nil || !f.exclude.MatchString(name))
}

func anyOf(patterns []string) *regexp.Regexp {
	if len(patterns) == 0 {
		return nil
	}
	alternatives := make([]string, len(patterns))
	for i, pattern := range patterns {
		alternatives[i] = strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	}
	return regexp.MustCompile("^(?:" + strings.Join(alternatives, "|") + ")$")
}

// scope is the part of a cluster that is reported.
type scope struct {
	namespaces, groups filter
	// watchIn is the namespaces to ask for, or "" alone to ask for all at once.
	watchIn []string
}

func newScope(config Config) (scope, error) {
	namespaces, excludedNamespaces := trimmed(config.Namespaces), trimmed(config.ExcludeNamespaces)
	for _, pattern := range slices.Concat(namespaces, excludedNamespaces) {
		if !namespacePattern.MatchString(pattern) {
			return scope{}, fmt.Errorf("%q can match no namespace: use lower-case letters, digits, - and *", pattern)
		}
	}
	groups, excludedGroups := groupPatterns(config.Groups), groupPatterns(config.ExcludeGroups)
	for _, pattern := range slices.Concat(groups, excludedGroups) {
		if !groupPattern.MatchString(pattern) {
			return scope{}, fmt.Errorf("%q can match no API group: use lower-case letters, digits, dots, - and *, and no version", pattern)
		}
	}
	s := scope{
		namespaces: filter{anyOf(namespaces), anyOf(excludedNamespaces)},
		groups:     filter{anyOf(groups), anyOf(excludedGroups)},
		watchIn:    []string{metav1.NamespaceAll},
	}
	if len(namespaces) > 0 && !strings.Contains(strings.Join(namespaces, ""), "*") {
		s.watchIn = slices.DeleteFunc(namespaces, func(name string) bool { return !s.namespaces.passes(name) })
		if len(s.watchIn) == 0 {
			return scope{}, errors.New("every namespace to watch is also excluded")
		}
	}
	return s, nil
}

func trimmed(patterns []string) []string {
	clean := make([]string, len(patterns))
	for i, pattern := range patterns {
		clean[i] = strings.TrimSpace(pattern)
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
