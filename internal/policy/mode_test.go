package policy_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/policy"
)

const guarding = `{name: r, match: {apiGroups: [example.com], finalizers: [example.com/cleanup]},
	handler: {name: test}, guard: {credentials: true}}`

func inMode(mode, text string) string {
	return strings.Replace(text, "spec: {", "spec: {mode: "+mode+", ", 1)
}

func TestAnObservingRuleHandsNothingToABroaderOne(t *testing.T) {
	set := parse(t, inMode("Observe", manifest("a", guarding))+"---\n"+manifest("b", stripAll))
	rule, err := set.Match(widget(t), nil, cleanup)
	require.NoError(t, err)
	assert.Equal(t, "a/r", rule.ID())
	assert.Equal(t, policy.Observe, policy.Decide(rule, policy.StripByRule).Action)
	assert.False(t, set.Guards())
}

func TestEnforceIsTheDefault(t *testing.T) {
	text := manifest("a", guarding)
	assert.Equal(t, parse(t, text).Version(), parse(t, inMode("Enforce", text)).Version())
}

func TestAMistakenModeOnlyEscalates(t *testing.T) {
	for _, mode := range []string{"observe", "Obsreve", "DryRun", `""`, "null", "true", "[Observe]"} {
		invalid := fromCluster(t, inMode(mode, manifest("a", guarding)))
		require.ErrorContains(t, invalid.Err, "spec.mode", mode)
		set := policy.NewSet(invalid, fromCluster(t, manifest("b", stripAll)))
		rule, err := set.Match(widget(t), nil, cleanup)
		requireOnlyEscalates(t, rule, err)
		assert.False(t, set.Guards(), mode)
	}
}

func TestAMistakenApprovalIsInvalid(t *testing.T) {
	for _, approval := range []string{"required", "true", "null"} {
		invalid := fromCluster(t, manifest("a", "{name: r, match: {finalizers: [f]}, handler: {name: test}, approval: "+approval+"}"))
		assert.ErrorContains(t, invalid.Err, `rule "r": approval`, approval)
	}
}
