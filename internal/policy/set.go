package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"github.com/lastrites/lastrites/internal/kube"
)

// Policy is one FinalizerPolicy.
type Policy struct {
	Name string
	// Source is the name of a file, or [ClusterSource].
	Source string
	// Observe means that the rules match and change nothing.
	Observe bool
	Rules   []*Rule
	// Warnings are about what is valid and will not do what it seems to. Each
	// is one line that names the source, the policy, the rule and the field.
	Warnings []string
	// Err says why the policy is invalid. Each of its rules then has it too.
	Err error
}

// Invalid is the policy with rules that keep their scope and can only escalate.
func (p Policy) Invalid(err error) Policy {
	rules := make([]*Rule, len(p.Rules))
	for i, rule := range p.Rules {
		rules[i] = rule.disarmed(err)
	}
	p.Rules = rules
	p.Err = err
	return p
}

// Set is the policies in force at one time. It never changes.
type Set struct {
	policies []Policy
	rules    []*Rule
	version  string
}

// NewSet puts policies in name order. Those that share a name become invalid.
func NewSet(policies ...Policy) *Set {
	policies = slices.SortedFunc(slices.Values(policies), func(a, b Policy) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Source, b.Source))
	})
	for i := 1; i < len(policies); i++ {
		if a, b := policies[i-1], policies[i]; a.Name == b.Name {
			err := fmt.Errorf("policy %q is defined in both %s and %s: rename or remove one", a.Name, a.Source, b.Source)
			policies[i-1] = a.Invalid(err)
			policies[i] = b.Invalid(err)
		}
	}
	return assemble(policies)
}

// Suspended is the set for when some policies cannot be read. Any of those
// might have come first, so every finalizer gets a rule that only escalates.
func (s *Set) Suspended(err error) *Set {
	policies := make([]Policy, len(s.policies))
	for i, policy := range s.policies {
		policies[i] = policy.Invalid(err)
	}
	return assemble(policies, catchAll("*", err))
}

func assemble(policies []Policy, last ...*Rule) *Set {
	set := &Set{policies: policies}
	for _, policy := range policies {
		set.rules = append(set.rules, policy.Rules...)
	}
	set.rules = append(set.rules, last...)

	hash := sha256.New()
	for _, r := range set.rules {
		handler := cmp.Or(r.Handler, &Handler{})
		fmt.Fprintf(hash, "%q %q %t %t %t %d %q %q %d %t %q %d %d %s\n",
			r.Policy, r.Name, r.Err != nil, r.Ignore, r.AllowProtected, r.After, handler.Name, handler.Config, r.Retry,
			r.OnDeadLetter.Strip, r.OnDeadLetter.Reasons, r.OnDeadLetter.After, r.Budget, r.match.meaning())
		fmt.Fprintln(hash, r.CleanWhenCRDDeleted, r.Observe, r.NeedsApproval)
		if r.Guard != nil {
			fmt.Fprintln(hash, r.Guard.Secrets)
		}
	}
	set.version = fmt.Sprintf("%x", hash.Sum(nil)[:8])
	return set
}

// Version is a fingerprint of what the rules mean, the same in every process.
// Where they came from and how they were spelled do not count.
func (s *Set) Version() string { return s.version }

// Empty reports whether there is no rule.
func (s *Set) Empty() bool { return len(s.rules) == 0 }

// Sound reports whether every policy could be read and is valid.
func (s *Set) Sound() bool {
	return !slices.ContainsFunc(s.rules, func(rule *Rule) bool { return rule.Err != nil })
}

// Policies is the policies in name order.
func (s *Set) Policies() []Policy { return slices.Clone(s.policies) }

// Match returns the first rule for a finalizer on an object, or nil. The
// object needs its body only if a `when` is reached.
//
// If that rule's policy is invalid, or its `when` fails, the error comes with
// the rule, whose Err it is. A later rule is never tried.
func (s *Set) Match(object *kube.Object, namespaceLabels map[string]string, finalizer string) (*Rule, error) {
	fields := sync.OnceValues(object.RedactedFields)
	for _, rule := range s.rules {
		if !rule.covers(object.Kind, object.Namespace, finalizer) || !rule.match.selects(object.Labels, namespaceLabels) {
			continue
		}
		holds, err := rule.match.meets(fields)
		if err != nil {
			err = cmp.Or(rule.Err, fmt.Errorf("policy %q: rule %q: match.when failed on %s: %w", rule.Policy, rule.Name, object, err))
			return rule.disarmed(err), err
		}
		if holds {
			return rule, rule.Err
		}
	}
	return nil, nil
}

// Foresee is [Set.Match] without the object: the first rule that could match.
// It is not certain if that rule has a selector or a `when`; a later rule,
// with another head start, may then apply instead.
func (s *Set) Foresee(kind kube.Kind, namespace, finalizer string) (rule *Rule, certain bool) {
	for _, rule := range s.rules {
		if rule.covers(kind, namespace, finalizer) {
			return rule, !rule.match.needsObject()
		}
	}
	return nil, true
}
