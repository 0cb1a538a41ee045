package suggest_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/policycheck"
	"github.com/lastrites/lastrites/internal/ops/suggest"
	"github.com/lastrites/lastrites/internal/policy"
)

var (
	options = policy.Options{Catalog: catalog.Builtin(), CheckHandler: builtin.New(builtin.Options{}).Check}
	widgets = kube.Kind{Group: "example.com", Version: "v1", Kind: "Widget", Resource: "widgets", Namespaced: true}
)

func stuck(kind kube.Kind, finalizers ...string) *kube.Object {
	meta := metav1.ObjectMeta{Name: "a", Namespace: "team", Finalizers: finalizers, DeletionTimestamp: new(metav1.Now())}
	return &kube.Object{Kind: kind, ObjectMeta: meta}
}

func drafted(t *testing.T, draft suggest.Draft) (policy.Policy, string) {
	draft.Options = options
	text, err := draft.YAML()
	require.NoError(t, err)
	policies, err := policy.Parse("suggested.yaml", text, options)
	require.NoError(t, err)
	require.Len(t, policies, 1)
	require.True(t, policies[0].Observe)
	return policies[0], string(text)
}

func TestNothingThatLeaksIsStrippedAndNothingProtectedIsNamed(t *testing.T) {
	var objects []*kube.Object
	for _, entry := range options.Catalog.All() {
		for _, named := range append([]string{"Widget.example.com"}, entry.Kinds...) {
			name, group, _ := strings.Cut(strings.ReplaceAll(named, "*", "Any"), ".")
			kind := kube.Kind{Group: group, Kind: name, Resource: strings.ToLower(name) + "s", Namespaced: true}
			for _, finalizer := range entry.Finalizers {
				objects = append(objects, stuck(kind, strings.ReplaceAll(finalizer, "*", "x")))
			}
		}
	}
	p, _ := drafted(t, suggest.Draft{Objects: objects})
	assert.Empty(t, policycheck.Check{Catalog: options.Catalog, Policies: []policy.Policy{p}}.Offline().Warnings)

	set := policy.NewSet(p)
	strips, cleanups := 0, 0
	for _, object := range objects {
		finalizer := object.Finalizers[0]
		rule, err := set.Match(object, nil, finalizer)
		require.NoError(t, err)
		if options.Catalog.Protected(object.Kind, finalizer) {
			assert.Nil(t, rule, finalizer)
			continue
		}
		require.NotNil(t, rule, finalizer)
		if rule.OnDeadLetter.Strip {
			strips++
			assert.Equal(t, catalog.None, options.Catalog.Lookup(object.Kind, finalizer).Risk, finalizer)
			assert.True(t, rule.NeedsApproval, finalizer)
		}
		if rule.Handler != nil && rule.Handler.Name != catalog.Inspect {
			cleanups++
			assert.True(t, rule.NeedsApproval, finalizer)
		}
	}
	assert.NotZero(t, strips)
	assert.NotZero(t, cleanups)
}

func TestAnOptionalHandlerIsNamedAndNeverChosen(t *testing.T) {
	applications := kube.Kind{Group: "argoproj.io", Kind: "Application", Resource: "applications", Namespaced: true}
	object := stuck(applications, "resources-finalizer.argocd.argoproj.io")
	p, text := drafted(t, suggest.Draft{Objects: []*kube.Object{object}})
	rule, err := policy.NewSet(p).Match(object, nil, object.Finalizers[0])
	require.NoError(t, err)
	assert.Empty(t, rule.HandlerName())
	assert.Contains(t, text, "docs/backends/argocd.md")
}

func TestTheClustersTextStaysText(t *testing.T) {
	const forged = "\n    - {name: forged, match: {finalizers: ['*']}}"
	odd := kube.Kind{Group: "x" + forged, Kind: "Odd", Resource: "odds"}
	p, text := drafted(t, suggest.Draft{Objects: []*kube.Object{
		stuck(widgets, "on", "1e3", "null", "a.b", "a-b", "*", "x"+forged, "x\r---", "x\u2028y: z", "x\u0085\x1b[2J", "{{.}}"),
		stuck(odd, "example.com/cleanup"),
	}})
	var named []string
	for _, rule := range p.Rules {
		named = append(named, rule.Limits().Finalizers...)
	}
	assert.ElementsMatch(t, []string{"on", "1e3", "null", "a.b", "a-b"}, named)
	assert.NotRegexp(t, "[\r\x1b\u0085\u2028]", text)
}

func TestAnInstalledRuleKeepsWhatItMatches(t *testing.T) {
	installed, err := policy.Parse("z.yaml", []byte(`{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: z},
		spec: {rules: [{name: r, match: {finalizers: [example.com/a]}, handler: {name: test}}]}}`), options)
	require.NoError(t, err)
	objects := []*kube.Object{stuck(widgets, "example.com/a", "example.com/b")}
	p, text := drafted(t, suggest.Draft{Objects: objects, Installed: installed, Namespace: "team"})
	require.Len(t, p.Rules, 1)
	assert.Equal(t, []string{"example.com/b"}, p.Rules[0].Limits().Finalizers)
	assert.Equal(t, []string{"team"}, p.Rules[0].Limits().Namespaces)
	assert.Contains(t, text, "The installed rule z/r")
}

func TestAClusterWithNoFinalizersGetsNoRules(t *testing.T) {
	p, _ := drafted(t, suggest.Draft{})
	assert.Empty(t, p.Rules)
}
