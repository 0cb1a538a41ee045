package policy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
)

func TestEachLimitOfAMatch(t *testing.T) {
	for limit, want := range map[string]bool{
		`apiGroups: [example.com]`:                           true,
		`apiGroups: [""]`:                                    false,
		`apiGroups: ["*.example.com"]`:                       false,
		`resources: [gadgets, widgets]`:                      true,
		`resources: [widget]`:                                false,
		`namespaces: ["team-*"]`:                             true,
		`namespaces: [team]`:                                 false,
		`objectSelector: {matchLabels: {tier: dev}}`:         true,
		`objectSelector: {matchLabels: {env: preview}}`:      false,
		`namespaceSelector: {matchLabels: {env: preview}}`:   true,
		`namespaceSelector: {matchLabels: {tier: dev}}`:      false,
		`when: "object.spec.size == 3"`:                      true,
		`when: "object.spec.size > 3.5"`:                     false,
		`when: "object.?status.?ready.orValue(false)"`:       false,
		`when: "object.metadata.name.upperAscii() == 'W'"`:   true,
		`namespaces: [other], when: "object.status.missing"`: false,
	} {
		set := parse(t, manifest("p", `{name: r, match: {finalizers: ["example*"], `+limit+"}}"))
		rule, err := set.Match(widget(t), map[string]string{"env": "preview"}, cleanup)
		require.NoError(t, err, limit)
		assert.Equal(t, want, rule != nil, limit)
	}
}

func TestALimitOnNamespacesNeverMatchesAClusterScopedObject(t *testing.T) {
	namespace := object(t, kube.Namespaces, "metadata: {name: team-a}")
	for _, limit := range []string{`namespaces: ["*"]`, `namespaceSelector: {matchExpressions: [{key: a, operator: DoesNotExist}]}`} {
		rule, err := parse(t, manifest("p", `{name: r, match: {finalizers: ["*"], `+limit+"}}")).Match(namespace, nil, cleanup)
		require.NoError(t, err)
		assert.Nil(t, rule, limit)
	}
}

func TestAProtectedFinalizerTakesItsExactNameAndAllowProtected(t *testing.T) {
	for rule, want := range map[string]bool{
		`match: {finalizers: ["*"]}`:                                                false,
		`match: {finalizers: ["*"]}, allowProtected: true`:                          false,
		`match: {finalizers: ["kubernetes.io/pv-*", orphan]}, allowProtected: true`: false,
		`match: {finalizers: [kubernetes.io/pv-protection]}`:                        false,
		`match: {finalizers: [kubernetes.io/pv-protection]}, allowProtected: true`:  true,
		`match: {finalizers: [kubernetes.io/pv-protection]}, ignore: true`:          true,
	} {
		got, err := parse(t, manifest("p", "{name: r, "+rule+"}")).Match(widget(t), nil, "kubernetes.io/pv-protection")
		require.NoError(t, err)
		assert.Equal(t, want, got != nil, rule)
	}
}

func TestAConditionThatFailsEscalatesAndNeverFallsThrough(t *testing.T) {
	costly := "true"
	for range 7 {
		costly = "[0,1,2,3,4,5,6,7,8,9].all(x, " + costly + ")"
	}
	for when, want := range map[string]string{
		"object.status.ready":                          "no such key: status",
		"object.spec.size":                             "it gave int, not true or false",
		"timestamp(object.spec.token) > timestamp(0)":  "invalid RFC 3339 timestamp",
		"timestamp(0).getHours(object.spec.token) > 0": "a value that it cannot take",
		"object.spec[object.spec.token] == 1":          "no such key",
		"'a'.matches(object.spec.token + '(')":         "error parsing regexp",
		costly:                                         "cost limit",
	} {
		set := parse(t, manifest("p", fmt.Sprintf(`{name: r, match: {finalizers: ["*"], when: %q}, handler: {name: h}}, %s`, when, stripAll)))
		rule, err := set.Match(widget(t), nil, cleanup)
		requireOnlyEscalates(t, rule, err)
		assert.ErrorContains(t, err, `policy "p": rule "r": match.when failed on Widget team-a/w`)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2", "the error goes into logs")
	}
}

func TestAConditionCannotReadASecretsData(t *testing.T) {
	secret := object(t, kube.Secrets, "{metadata: {name: s, namespace: team-a}, data: {key: eA==}}")
	rule, err := parse(t, manifest("p", `{name: r, match: {finalizers: ["*"], when: "!has(object.data)"}}`)).Match(secret, nil, cleanup)
	require.NoError(t, err)
	assert.NotNil(t, rule)
}

func TestAnInvalidPolicyEscalatesWhatItWasMeantFor(t *testing.T) {
	broad := fromCluster(t, manifest("z", stripAll))
	for _, typo := range [][2]string{
		{"after: 90s", "after: soon"}, {"after: 90s", "ignore: true\n      afetr: 1s"}, {"namespaces:", "namespace:"},
		{"finalizers:", "finalisers:"}, {"[example.com/cleanup]", "example.com/cleanup"}, {"[widgets]", "[Widget]"},
		{"[example.com]", "[example.com/v1]"}, {`["team-*"]`, "[]"}, {"tier: dev", "tier: 1"}, {"< 5", "<"},
		{"match:", "matches:"}, {"rules:", "rule:"}, {"spec:", "spek:"}, {"- name: previews", "  name: previews"},
	} {
		t.Run(typo[1], func(t *testing.T) {
			invalid := fromCluster(t, strings.Replace(full, typo[0], typo[1], 1))
			require.ErrorContains(t, invalid.Err, `FinalizerPolicy "widgets"`)
			rule, err := policy.NewSet(broad, invalid).Match(widget(t), nil, cleanup)
			requireOnlyEscalates(t, rule, err)
		})
	}
}

func TestAnInvalidPolicyLeavesOtherFinalizersAlone(t *testing.T) {
	set := policy.NewSet(fromCluster(t, strings.Replace(full, "90s", "soon", 1)), fromCluster(t, manifest("z", stripAll)))
	rule, err := set.Match(widget(t), nil, "example.com/other")
	require.NoError(t, err)
	assert.Equal(t, "z/all", rule.ID())
}

func TestPoliciesOfOneNameBothOnlyEscalate(t *testing.T) {
	set := policy.NewSet(parse(t, manifest("p", stripAll)).Policies()[0], fromCluster(t, manifest("p", stripAll)))
	rule, err := set.Match(widget(t), nil, cleanup)
	requireOnlyEscalates(t, rule, err)
	assert.ErrorContains(t, err, "defined in both p.yaml and the cluster")
}

func TestASuspendedSetEscalatesEverything(t *testing.T) {
	set := parse(t, full).Suspended(errors.New("unreadable"))
	for _, finalizer := range []string{cleanup, "example.com/other", "orphan"} {
		rule, err := set.Match(widget(t), nil, finalizer)
		requireOnlyEscalates(t, rule, err)
	}
}
