package policy_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
)

// modelRule is a rule as the manual describes it, matched with regular expressions.
type modelRule struct {
	Name           string `json:"name"`
	AllowProtected bool   `json:"allowProtected"`
	Match          struct {
		Groups     []string `json:"apiGroups,omitempty"`
		Resources  []string `json:"resources,omitempty"`
		Namespaces []string `json:"namespaces,omitempty"`
		Finalizers []string `json:"finalizers"`
	} `json:"match"`
}

const protected = "orphan"

func anyMatches(patterns []string, name string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(name)
	})
}

func (r modelRule) matches(s stuck) bool {
	if s.finalizer == protected && (!r.AllowProtected || !slices.Contains(r.Match.Finalizers, protected)) {
		return false
	}
	if s.object.Namespace == "" && len(r.Match.Namespaces) > 0 {
		return false
	}
	return anyMatches(r.Match.Groups, s.object.Kind.Group) && anyMatches(r.Match.Resources, s.object.Kind.Resource) &&
		anyMatches(r.Match.Namespaces, s.object.Namespace) && anyMatches(r.Match.Finalizers, s.finalizer)
}

type stuck struct {
	object    *kube.Object
	finalizer string
}

// The alphabets are small so that rules often match, and overlap.
var (
	someRule = rapid.Custom(func(t *rapid.T) (rule modelRule) {
		limit := rapid.SliceOfN(rapid.StringMatching(`\*|[ab*]{1,3}`), 0, 2)
		rule.Match.Groups = limit.Draw(t, "groups")
		rule.Match.Resources = limit.Draw(t, "resources")
		rule.Match.Namespaces = limit.Draw(t, "namespaces")
		rule.Match.Finalizers = rapid.SliceOfN(rapid.StringMatching(`\*|orphan|or\*|[ab/*]{1,3}`), 1, 2).Draw(t, "finalizers")
		rule.AllowProtected = rapid.Bool().Draw(t, "allowProtected")
		return rule
	})
	someStuck = rapid.Custom(func(t *rapid.T) stuck {
		name := rapid.StringMatching(`[ab]{0,2}`)
		return stuck{&kube.Object{
			Kind:       kube.Kind{Group: name.Draw(t, "group"), Resource: "a" + name.Draw(t, "resource")},
			ObjectMeta: metav1.ObjectMeta{Namespace: name.Draw(t, "namespace")},
		}, rapid.StringMatching(`orphan|[ab/]{1,3}`).Draw(t, "finalizer")}
	})
	manyStuck = rapid.SliceOfN(someStuck, 20, 20)
)

// documentsOf puts each rule in a policy of its own, named in order.
func documentsOf(t *rapid.T, rules []modelRule) (documents []string) {
	for i, rule := range rules {
		rule.Name = "r"
		text, err := json.Marshal(rule)
		require.NoError(t, err)
		documents = append(documents, manifest(fmt.Sprint("p", i), string(text)))
	}
	return documents
}

func TestTheFirstMatchingRuleInNameOrderWins(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules := rapid.SliceOfN(someRule, 1, 8).Draw(t, "rules")
		set := parse(t, strings.Join(rapid.Permutation(documentsOf(t, rules)).Draw(t, "file"), "---\n"))
		for _, s := range manyStuck.Draw(t, "stuck") {
			got, err := set.Match(s.object, nil, s.finalizer)
			require.NoError(t, err)
			if want := slices.IndexFunc(rules, func(rule modelRule) bool { return rule.matches(s) }); want < 0 {
				require.Nil(t, got)
			} else {
				require.NotNil(t, got)
				require.Equal(t, fmt.Sprint("p", want), got.Policy)
			}
			foreseen, certain := set.Foresee(s.object.Kind, s.object.Namespace, s.finalizer)
			require.True(t, certain && foreseen == got)
		}
	})
}

func TestAStarStandsForAnyText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[ab/*]{1,6}`).Draw(t, "pattern")
		set := parse(t, manifest("p", fmt.Sprintf("{name: r, match: {finalizers: [%q]}}", pattern)))
		for _, name := range rapid.SliceOfN(rapid.StringMatching(`[ab/]{1,6}`), 50, 50).Draw(t, "names") {
			rule, _ := set.Foresee(widgets, "team-a", name)
			require.Equal(t, anyMatches([]string{pattern}, name), rule != nil, name)
		}
	})
}

func TestBreakingAPolicyNeverHandsItsTasksToAnother(t *testing.T) {
	typos := [][2]string{
		{`"match"`, `"mach"`}, {`"finalizers"`, `"finalizer"`}, {`"finalizers":[`, `"finalizers":[1,`}, {`"name"`, `"nam"`},
		{`"namespaces"`, `"namespace"`}, {`"resources":["`, `"resources":["X`}, {`"allowProtected"`, `"allowprotected"`}, {"rules", "rule"},
	}
	rapid.Check(t, func(t *rapid.T) {
		documents := append(documentsOf(t, rapid.SliceOfN(someRule, 1, 3).Draw(t, "rules")), manifest("z", stripAll))
		var policies []policy.Policy
		for _, document := range documents {
			policies = append(policies, fromCluster(t, document))
		}
		before := policy.NewSet(policies...)
		victim, typo := rapid.IntRange(0, len(documents)-2).Draw(t, "victim"), rapid.SampledFrom(typos).Draw(t, "typo")
		policies[victim] = fromCluster(t, strings.Replace(documents[victim], typo[0], typo[1], 1))
		after := policy.NewSet(policies...)

		for _, s := range manyStuck.Draw(t, "stuck") {
			was, _ := before.Match(s.object, nil, s.finalizer)
			switch now, err := after.Match(s.object, nil, s.finalizer); {
			case err != nil:
				requireOnlyEscalates(t, now, err)
			case was == nil:
				require.Nil(t, now)
			default:
				require.NotNil(t, now)
				require.Equal(t, was.ID(), now.ID())
			}
		}
	})
}
