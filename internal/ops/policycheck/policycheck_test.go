package policycheck_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/policycheck"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/testenv/memcluster"
)

const (
	ours   = "finalizers: [example.com/cleanup]"
	strips = "onDeadLetter: {action: Strip, reasons: [NoHandler]}"
)

var (
	widgets = kube.Kind{Group: "example.com", Version: "v1", Kind: "Widget", Resource: "widgets", Namespaced: true}
	topics  = kube.Kind{Group: "kafka.strimzi.io", Version: "v1beta2", Kind: "KafkaTopic", Resource: "kafkatopics", Namespaced: true}
)

func policies(t *testing.T, name, spec string) []policy.Policy {
	text := fmt.Sprintf("{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: %s}, spec: {%s}}", name, spec)
	parsed, err := policy.Parse("p.yaml", []byte(text), policy.Options{})
	require.NoError(t, err)
	return parsed
}

func checkOf(t *testing.T, spec string) policycheck.Check {
	return policycheck.Check{Catalog: catalog.Builtin(), Handlers: []string{"http", "kong", "openstack"}, Policies: policies(t, "p", spec)}
}

func against(t *testing.T, check policycheck.Check) policycheck.Report {
	cluster := memcluster.New(t, widgets, topics)
	cluster.Add(kube.Namespaces, "{metadata: {name: team-shop, labels: {env: dev}}}")
	cluster.Add(widgets, "{metadata: {name: live, namespace: team-shop, %s}, spec: {size: 1}}", ours)
	cluster.Delete(cluster.Add(widgets, "{metadata: {name: stuck, namespace: team-shop, %s}, spec: {size: 2}}", ours))
	cluster.Delete(cluster.Add(topics, `{metadata: {name: clicks, namespace: team-shop, finalizers: [strimzi.io/topic-operator]},
		spec: {topicName: shop.clicks}}`))
	report, err := check.Against(t.Context(), cluster.Client, "")
	require.NoError(t, err)
	return report
}

func TestARuleThatCanMatchNothingIsNamed(t *testing.T) {
	for match, want := range map[string]string{
		ours + ", resources: [widget]":                      "widget matches nothing: the cluster serves no such resource; did you mean widgets?",
		ours + ", resources: [widgets, widgtes]":            "did you mean widgets?",
		ours + ", resources: [databases]":                   "databases matches nothing",
		ours + `, resources: [widgets], apiGroups: [""]`:    `it is in the group "example.com"`,
		ours + ", resources: [namespaces], namespaces: [x]": "it is cluster-scoped",
		ours + ", resources: [gadgets], apiGroups: [x.io]":  "x.io matches nothing",
		ours + ", apiGroups: [exmaple.com]":                 "no such group; did you mean example.com?",
		ours + ", namespaces: [team-shpo]":                  "did you mean team-shop?",
		"finalizers: [finalizers.keda.sh]":                  "did you mean finalizer.keda.sh?",
		"finalizers: [example.com/clean-up]":                "did you mean example.com/cleanup?",
		`finalizers: ["example.org/*"]`:                     "no object in the cluster has it",
	} {
		warnings := against(t, checkOf(t, "rules: [{name: r, match: {"+match+"}}]")).Warnings
		if assert.Len(t, warnings, 1, match) {
			assert.Contains(t, warnings[0], `p.yaml: policy "p": rule "r": match.`)
			assert.Contains(t, warnings[0], want)
		}
	}
}

func TestASoundRuleHasNoWarning(t *testing.T) {
	for _, match := range []string{
		ours + `, apiGroups: ["*.com", ""], resources: ["wid*", secrets], namespaces: ["preview-*"]`,
		"finalizers: [finalizer.keda.sh, finalizers.s3.services.k8s.aws/Bucket]",
		`finalizers: ["*"]`,
	} {
		assert.Empty(t, against(t, checkOf(t, "rules: [{name: r, match: {"+match+"}}]")).Warnings, match)
	}
}

func TestAHandlerOneSlipFromABuiltInOneIsNamed(t *testing.T) {
	for name, meant := range map[string]string{"openstak": "openstack", "https": "http", "knog": "kong", "http": "", "ping": "", "dns": ""} {
		warnings := checkOf(t, "rules: [{name: r, match: {"+ours+"}, handler: {name: "+name+"}}]").Offline().Warnings
		if meant == "" {
			assert.Empty(t, warnings, name)
		} else {
			assert.Contains(t, strings.Join(warnings, "\n"), "did you mean "+meant+"?")
		}
	}
}

func TestAnObservingPolicyThatShadowsAnInstalledOneIsNamed(t *testing.T) {
	check := checkOf(t, `mode: Observe, rules: [{name: all, match: {finalizers: ["*"]}}]`)
	check.Installed = policies(t, "z", "rules: [{name: r, match: {"+ours+"}, "+strips+"}]")
	assert.Equal(t, []string{
		`p.yaml: policy "z": rule "r": can match nothing: it is shadowed by the earlier rule p/all, which only observes`,
	}, check.Offline().Warnings)
}

func TestMatchesTotalsAndTheCostOfAStrip(t *testing.T) {
	report := against(t, checkOf(t, `mode: Observe, rules: [
		{name: small, match: {`+ours+`, when: "object.spec.size == 1"}, ignore: true},
		{name: dev, match: {`+ours+`, namespaceSelector: {matchLabels: {env: dev}}}, handler: {name: http}},
		{name: topics, match: {finalizers: [strimzi.io/topic-operator]}, `+strips+`},
		{name: idle, match: {finalizers: [finalizer.keda.sh]}}]`))
	assert.Equal(t, []policycheck.RuleCount{
		{Rule: "p/small", Mode: "Observe", Matches: 1},
		{Rule: "p/dev", Mode: "Observe", Matches: 1, Waiting: 1},
		{Rule: "p/topics", Mode: "Observe", Matches: 1, Waiting: 1},
		{Rule: "p/idle", Mode: "Observe"},
	}, report.Rules)
	assert.Equal(t, map[policy.Action]int{policy.Clean: 1, policy.Strip: 1}, report.Totals)

	topic, widget := report.Items[0], report.Items[1]
	assert.True(t, topic.Observed)
	assert.Equal(t, catalog.Leaks, topic.Strip.Risk)
	assert.Contains(t, topic.Strip.Cost, "shop.clicks")
	assert.Nil(t, widget.Strip)
}
