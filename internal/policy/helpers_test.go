package policy_test

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
)

func TestMain(m *testing.M) {
	// Flags are parsed later, so -rapid.seed=0 still asks for fresh cases.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const cleanup = "example.com/cleanup"

var widgets = kube.Kind{Group: "example.com", Version: "v1", Kind: "Widget", Resource: "widgets", Namespaced: true}

// stripAll is the broad rule that nothing may fall through to.
const stripAll = `{name: all, match: {finalizers: ["*"]}, onDeadLetter: {action: Strip, reasons: [NoHandler]}}`

// manifest is one YAML document with the given rules, in flow style.
func manifest(name, rules string) string {
	return fmt.Sprintf("apiVersion: lastrites.dev/v1\nkind: FinalizerPolicy\nmetadata: {name: %s}\nspec: {rules: [%s]}\n", name, rules)
}

func parse(t require.TestingT, text string) *policy.Set {
	policies, err := policy.Parse("p.yaml", []byte(text), policy.Options{})
	require.NoError(t, err)
	return policy.NewSet(policies...)
}

func object(t require.TestingT, kind kube.Kind, text string) *kube.Object {
	body, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	decoded, err := kube.NewObject(kind, body)
	require.NoError(t, err)
	return decoded
}

func fromCluster(t require.TestingT, text string) policy.Policy {
	return policy.FromObject(object(t, policy.Kind, text), policy.Options{})
}

func widget(t require.TestingT) *kube.Object {
	return object(t, widgets, `{metadata: {name: w, namespace: team-a, labels: {tier: dev}}, spec: {size: 3, token: hunter2}}`)
}

func requireOnlyEscalates(t require.TestingT, rule *policy.Rule, err error) {
	require.Error(t, err)
	require.NotNil(t, rule)
	require.Equal(t, err, rule.Err)
	require.Nil(t, rule.Handler)
	require.False(t, rule.Ignore || rule.AllowProtected || rule.OnDeadLetter.Strip)
}
