package policy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

// Guard keeps what a matched object's cleanup will need, until that is done.
type Guard struct {
	// Secrets add to what the catalog knows.
	Secrets []catalog.Need
}

type guardSpec struct {
	Credentials bool     `json:"credentials"`
	Secrets     []string `json:"secrets"`
}

var fieldPath = regexp.MustCompile(`^([\w-]+(\[\])?\.)*[\w-]+(\[\])?$`)

func (c *compiler) guard(path string, rule ruleSpec) *Guard {
	spec := rule.Guard
	if !spec.Credentials {
		if len(spec.Secrets) > 0 {
			c.fail(path+".guard.credentials", "must be true for guard.secrets to have an effect")
		}
		return nil
	}
	if len(rule.Match.APIGroups) == 0 || slices.Contains(rule.Match.APIGroups, "*") {
		c.fail(path+".match.apiGroups", "must name the groups to guard, because every object in them is read")
		return nil
	}
	guard := &Guard{}
	for i, field := range spec.Secrets {
		field = strings.TrimPrefix(field, ".")
		if !fieldPath.MatchString(field) {
			c.fail(index(path+".guard.secrets", i), "must be the path of a Secret's name, such as spec.logins[].secretRef.name, not %q", field)
		}
		need := catalog.Need{Kind: kube.Secrets.Kind, From: field, Name: catalog.Itself, Credential: true}
		// A reference that names another namespace is not to the Secret of that name in this one.
		if base, isReference := strings.CutSuffix(field, ".name"); isReference {
			need = catalog.Need{Kind: kube.Secrets.Kind, From: base, Name: "name", Namespace: "namespace", Credential: true}
		}
		guard.Secrets = append(guard.Secrets, need)
	}
	return guard
}

// Guards reports whether any rule asks for the credential guard.
func (s *Set) Guards() bool { return s.guards(func(*matcher) bool { return true }) }

// GuardsGroup is Guards for the rules that can match an API group.
func (s *Set) GuardsGroup(group string) bool {
	return s.guards(func(m *matcher) bool { return m.groups.allow(group) })
}

// GuardsKind is Guards for the rules that can match a kind.
func (s *Set) GuardsKind(kind kube.Kind) bool {
	return s.guards(func(m *matcher) bool { return m.groups.allow(kind.Group) && m.resources.allow(kind.Resource) })
}

func (s *Set) guards(covers func(*matcher) bool) bool {
	return slices.ContainsFunc(s.rules, func(rule *Rule) bool { return rule.Guard != nil && covers(&rule.match) })
}

// Observes reports whether a rule that only observes may match a finalizer in an API group.
func (s *Set) Observes(group, finalizer string) bool {
	return slices.ContainsFunc(s.rules, func(rule *Rule) bool {
		return rule.Observe && rule.match.groups.allow(group) && rule.match.finalizers.allow(finalizer)
	})
}
