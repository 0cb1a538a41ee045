package policy

import (
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/expr"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/wildcard"
)

// nameForm is what the entries of one list look like. An entry that can match
// nothing is a fault, because its objects would fall through to a later rule.
type nameForm struct {
	syntax *regexp.Regexp
	hint   string
}

var (
	groupForm     = nameForm{regexp.MustCompile(`^[a-z0-9*.-]*$`), `an API group without a version, such as example.com, or "" for core`}
	resourceForm  = nameForm{regexp.MustCompile(`^[a-z0-9*-]+$`), "a lower-case plural without its group, such as widgets"}
	namespaceForm = nameForm{regexp.MustCompile(`^[a-z0-9*-]+$`), "a namespace's name, such as team-a or team-*"}
	finalizerForm = nameForm{regexp.MustCompile(`^[A-Za-z0-9*._/-]+$`), "a finalizer's name, such as example.com/cleanup or example.com/*"}
)

// Templates render a missing value as nothing, so nothing never means "all".
const emptyLimit = "is empty: fill it in, or leave the field out to set no limit"

// matcher leaves out each field that is at fault, so that an invalid rule
// covers at least what it was meant to.
func (c *compiler) matcher(path string, spec matchSpec) matcher {
	if len(spec.Finalizers) == 0 {
		c.fail(path+".finalizers", "is required: name at least one finalizer")
	}
	for i, group := range spec.APIGroups {
		if group == "core" || group == "v1" {
			c.fail(index(path+".apiGroups", i), `the core group is written "", not %q`, group)
		}
	}
	return matcher{
		groups:            c.patterns(path+".apiGroups", spec.APIGroups, groupForm),
		resources:         c.patterns(path+".resources", spec.Resources, resourceForm),
		namespaces:        c.patterns(path+".namespaces", spec.Namespaces, namespaceForm),
		finalizers:        c.patterns(path+".finalizers", spec.Finalizers, finalizerForm),
		objectSelector:    c.selector(path+".objectSelector", spec.ObjectSelector),
		namespaceSelector: c.selector(path+".namespaceSelector", spec.NamespaceSelector),
		when:              c.when(path+".when", spec.When),
		catalog:           c.Catalog,
	}
}

func (c *compiler) patterns(path string, names []string, form nameForm) patterns {
	if names != nil && len(names) == 0 {
		c.fail(path, emptyLimit)
	}
	for i, name := range names {
		if err := wildcard.Check(name); err != nil {
			c.fail(index(path, i), "%v", err)
		} else if !form.syntax.MatchString(name) {
			c.fail(index(path, i), "must be %s, not %q", form.hint, name)
		}
	}
	if c.tainted[path] {
		return nil
	}
	return sortedSet(names)
}

func (c *compiler) selector(path string, spec *metav1.LabelSelector) labels.Selector {
	if spec == nil {
		return nil
	}
	if spec.MatchLabels != nil && len(spec.MatchLabels) == 0 {
		c.fail(path+".matchLabels", emptyLimit)
	}
	if spec.MatchExpressions != nil && len(spec.MatchExpressions) == 0 {
		c.fail(path+".matchExpressions", emptyLimit)
	}
	selector, err := metav1.LabelSelectorAsSelector(spec)
	if err != nil {
		c.fail(path, "%v", err)
	} else if selector.Empty() {
		c.fail(path, emptyLimit)
	}
	if c.tainted[path] {
		return nil
	}
	return selector
}

func (c *compiler) when(path string, expression *string) *expr.Program {
	if expression == nil {
		return nil
	}
	if strings.TrimSpace(*expression) == "" {
		c.fail(path, emptyLimit)
		return nil
	}
	when, err := expr.Compile(*expression, "object")
	if err == nil {
		err = when.CheckCondition()
	}
	if err != nil {
		c.fail(path, "%v", err)
		return nil
	}
	return when
}

// protectedSomewhere reports whether a finalizer is protected on any kind.
func protectedSomewhere(known *catalog.Catalog, finalizer string) bool {
	return slices.ContainsFunc(known.EntriesOf(finalizer), func(entry catalog.Entry) bool { return entry.Protected })
}

func (c *compiler) warnOfProtection(path string, rule *Rule) {
	somewhere := false
	for _, name := range rule.match.finalizers {
		somewhere = somewhere || protectedSomewhere(c.Catalog, name)
		if !c.Catalog.Protected(kube.Kind{}, name) {
			continue
		}
		if wildcard.IsPattern(name) {
			c.warn(path+".match.finalizers", "%s covers protected finalizers, which no pattern matches: spell each one out", name)
		} else if !rule.AllowProtected && !rule.Ignore {
			c.warn(path+".match.finalizers", "%s is protected, so the rule does not match it without allowProtected: true", name)
		}
	}
	if rule.AllowProtected && !somewhere {
		c.warn(path+".allowProtected", "has no effect, because match.finalizers spells out no protected finalizer")
	}
}
