package policycheck

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/wildcard"
)

// names is what a rule's match can refer to.
type names struct {
	// seen is nil if no cluster was looked at.
	seen *cluster
	// finalizers has the catalog's patterns too.
	finalizers []string
}

func newNames(known *catalog.Catalog, seen *cluster) names {
	finalizers := sets.New[string]()
	for _, entry := range known.All() {
		finalizers.Insert(entry.Finalizers...)
	}
	for _, object := range cmp.Or(seen, &cluster{}).objects {
		finalizers.Insert(object.Finalizers...)
	}
	return names{seen, sets.List(finalizers)}
}

// unmatched has a remark on each entry of a match that stands for nothing.
func (n names) unmatched(limits policy.Limits) []string {
	if n.seen == nil {
		return n.unknownFinalizers(limits)
	}
	return slices.Concat(n.unknownGroups(limits), n.unknownResources(limits), n.misspeltNamespaces(limits), n.unknownFinalizers(limits))
}

func (n names) unknownFinalizers(limits policy.Limits) (remarks []string) {
	for _, name := range limits.Finalizers {
		if anyMatch(name, n.finalizers) || wildcard.MatchAny(n.finalizers, name) {
			continue
		}
		meant := likely(name, n.finalizers)
		switch {
		case n.seen != nil:
			remarks = append(remarks, fmt.Sprintf("match.finalizers: %s matches nothing: the catalog does not know it, and no object %s has it%s",
				name, n.seen.extent(), didYouMean(meant)))
		case meant != "":
			remarks = append(remarks, fmt.Sprintf("match.finalizers: the catalog does not know %s%s", name, didYouMean(meant)))
		}
	}
	return remarks
}

func (c *cluster) extent() string {
	extent := "in the cluster"
	if c.namespace != "" {
		extent = "in namespace " + c.namespace
	}
	if c.partial {
		extent += " that could be listed"
	}
	return extent
}

func (n names) unknownGroups(limits policy.Limits) (remarks []string) {
	groups := n.seen.undiscovered()
	for _, served := range n.seen.Kinds {
		groups = append(groups, served.Group)
	}
	for _, name := range limits.Groups {
		if !anyMatch(name, groups) {
			remarks = append(remarks, fmt.Sprintf("match.apiGroups: %s matches nothing: the cluster serves no such group%s",
				name, didYouMean(likely(name, groups))))
		}
	}
	return remarks
}

// undiscovered has the groups that exist, and whose resources are unknown.
func (c *cluster) undiscovered() (groups []string) {
	for version := range c.Failed {
		groups = append(groups, version.Group)
	}
	return groups
}

func (n names) unknownResources(limits policy.Limits) (remarks []string) {
	inGroups := func(group string) bool { return limits.Groups == nil || wildcard.MatchAny(limits.Groups, group) }
	kinds := slices.DeleteFunc(slices.Clone(n.seen.Kinds), func(served kube.Served) bool { return !inGroups(served.Group) })
	doubted := slices.ContainsFunc(n.seen.undiscovered(), inGroups)
	for _, name := range limits.Resources {
		matched := withResource(kinds, name)
		meant := plural(name, kinds)
		why := ""
		switch elsewhere := withResource(n.seen.Kinds, name); {
		case slices.ContainsFunc(matched, func(served kube.Served) bool { return served.Namespaced || !limits.NamespacedOnly }):
			continue
		case len(matched) > 0:
			why = "it is cluster-scoped, and the rule is limited to namespaces"
		case meant == "" && (doubted || len(kinds) == 0 && len(elsewhere) == 0):
			// Its group cannot be read, or has a warning of its own.
			continue
		case meant == "" && len(elsewhere) > 0:
			why = fmt.Sprintf("it is in the group %q, which match.apiGroups leaves out", elsewhere[0].Group)
		default:
			why = "the cluster serves no such resource" + didYouMean(meant)
		}
		remarks = append(remarks, fmt.Sprintf("match.resources: %s matches nothing: %s", name, why))
	}
	return remarks
}

func withResource(kinds []kube.Served, pattern string) []kube.Served {
	return slices.DeleteFunc(slices.Clone(kinds), func(served kube.Served) bool { return !wildcard.Match(pattern, served.Resource) })
}

// plural is the resource that a kind, a singular, a short name or a slip stands for, or empty.
func plural(name string, kinds []kube.Served) string {
	var resources []string
	for _, served := range kinds {
		if name == served.Singular || strings.EqualFold(name, served.Kind.Kind) || slices.Contains(served.ShortNames, name) {
			return served.Resource
		}
		resources = append(resources, served.Resource)
	}
	return likely(name, resources)
}

// misspeltNamespaces says nothing of one that is merely absent, since namespaces come and go.
func (n names) misspeltNamespaces(limits policy.Limits) (remarks []string) {
	if n.seen.namespace != "" {
		return nil
	}
	existing := slices.Sorted(maps.Keys(n.seen.namespaces))
	for _, name := range limits.Namespaces {
		if meant := likely(name, existing); meant != "" && !anyMatch(name, existing) {
			remarks = append(remarks, fmt.Sprintf("match.namespaces: %s matches nothing: there is no such namespace%s", name, didYouMean(meant)))
		}
	}
	return remarks
}

func anyMatch(pattern string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return wildcard.Match(pattern, name) })
}
