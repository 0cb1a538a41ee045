package orphans_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/ops/orphans"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/workers"
)

func (*retrier) ConfigType() reflect.Type {
	return reflect.TypeFor[struct {
		URL  string `json:"url"`
		Zone string `json:"zone"`
	}]()
}

func (r *rig) withRules(rules string) {
	text := fmt.Sprintf("{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p}, spec: {rules: [%s]}}", rules)
	policies, err := policy.Parse("test", []byte(text), policy.Options{})
	require.NoError(r, err)
	r.config.Policies = policy.NewSet(policies...)
}

func (r *rig) withSettings(pairs ...string) {
	settings, err := r.config.Handlers.ParseSettings(pairs)
	require.NoError(r, err)
	r.config.Settings = settings
}

// configOfRetry runs a retry, and returns the config that its handler got.
func (r *rig) configOfRetry() (config string) {
	r.handler.answer = func(req workers.Request, _ []workers.Resource) (workers.Result, error) {
		config = string(req.Config)
		return workers.Result{Outcome: workers.Cleaned}, nil
	}
	_, err := r.prepare().Run(r.Context(), unheard)
	require.NoError(r, err)
	return config
}

func TestThePolicysMatchingRuleReplacesTheRecordedConfig(t *testing.T) {
	r := newRig(t).stripped()
	r.withRules(`{name: west, match: {finalizers: [example.com/*], when: "object.data.zone == 'west'"}, handler: {name: cloud}},
		{name: east, match: {finalizers: [example.com/*]}, handler: {name: cloud, config: {url: b}}}`)
	r.withSettings("url=c")
	require.ErrorContains(t, r.refusal(r.strip.ID), "rule p/east sets that key itself")

	r.withSettings("zone=z")
	assert.JSONEq(t, `{"url": "b", "zone": "z"}`, r.configOfRetry())
	assert.Equal(t, "p/east", r.reclaims()[0].Rule)
}

func TestASettingReplacesARecordedKey(t *testing.T) {
	r := newRig(t).stripped()
	r.withSettings("url=c")
	assert.JSONEq(t, `{"url": "c"}`, r.configOfRetry())
}

func TestAPolicyThatDoesNotGiveItTheSameHandlerIsRefused(t *testing.T) {
	r := newRig(t).stripped()
	for rule, refusal := range map[string]string{
		"match: {finalizers: [other.example/a]}, handler: {name: cloud}":                         "no rule matches",
		"match: {finalizers: [example.com/*]}, handler: {name: cloud}, ignore: true":             "ignores it",
		"match: {finalizers: [example.com/*]}, handler: {name: plain}":                           "handler cloud made the record",
		"match: {finalizers: [example.com/*], when: object.spec.absent}, handler: {name: cloud}": "match.when failed",
	} {
		r.withRules("{name: r, " + rule + "}")
		assert.ErrorContains(t, r.refusal(r.strip.ID), refusal)
	}
}

func TestWhatOnlyTheCatalogNamesIsNotRetried(t *testing.T) {
	r := newRig(t)
	strip, err := ledger.About(ledger.Strip, r.kube.Get(t, r.object))
	require.NoError(t, err)
	strip.Finalizer = finalizer
	strip.Handler = "cloud"
	strip.LeftBehind = []workers.Resource{disk}
	require.NoError(t, r.ledger.Begin(t.Context(), strip))
	r.stripped()

	r.withRules("{name: r, match: {finalizers: [example.com/*]}, handler: {name: cloud}}")
	assert.ErrorIs(t, r.refusal(strip.ID), orphans.ErrCannot)
}
