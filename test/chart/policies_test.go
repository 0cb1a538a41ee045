package chart_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/charttest"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func TestCommandsGoByTheChartsPolicies(t *testing.T) {
	t.Parallel()
	release := newRelease(t)
	operator := testenv.Unique("operator")
	release.Apply(t, `{rbac: {operators: [{kind: User, name: %s}]},
  policies: {keep: {rules: [{name: theirs, ignore: true, match: {finalizers: [%s]}}]}}}`, operator, scenario.Finalizer)
	stage := scenario.NewStage(t, release.Kube)
	stuck := stage.Stuck("stuck", scenario.Finalizer)
	kubectl(t, release.Kube, "create", "rolebinding", "admin", "-n", stuck.Namespace, "--clusterrole=cluster-admin", "--user="+operator)
	kubectl(t, release.Kube, "create", "clusterrole", operator, "--verb=get,list", "--resource=namespaces,customresourcedefinitions")
	kubectl(t, release.Kube, "create", "clusterrolebinding", operator, "--clusterrole="+operator, "--user="+operator)
	where := []string{"-n", stuck.Namespace, "--installation", release.Namespace + "/lastrites"}

	broad := charttest.Values(t, `{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: later},
  spec: {rules: [{name: all, match: {finalizers: ["*"]}, onDeadLetter: {action: Strip, reasons: [NoHandler]}}]}}`)
	person := release.Kube.As(t, operator)
	testenv.Until(t, func(ct *assert.CollectT) {
		out := person.Lastrites(t, append([]string{"policy", "check", broad}, where...)...)
		assert.Regexp(ct, `keep/theirs\s+ignore`, out.Stdout, out.Stderr)
	})

	out := release.Kube.Lastrites(t, append([]string{"resolve", "configmap/stuck", "--dry-run"}, where...)...)
	assert.Contains(t, out.Stdout, "keep/theirs", out.Stderr)
}

func TestHooksTakeOffOnlyTheReleasesOwnGuards(t *testing.T) {
	t.Parallel()
	const release = `"guard","release","--all","--yes","--account=system:serviceaccount:lastrites:lastrites"`
	everywhere := render(t, charttest.Values(t, "{guard: {credentials: true}}"))
	require.Zero(t, everywhere.ExitCode, everywhere.Stderr)
	assert.Contains(t, everywhere.Stdout, release+"]")
	assert.NotContains(t, everywhere.Stdout, "post-upgrade")

	narrow := render(t, charttest.Values(t, "{guard: {credentials: true}, watch: {namespaces: [a, b]}}"))
	assert.Contains(t, narrow.Stdout, release+"]")
	assert.Contains(t, narrow.Stdout, release+`,"--exclude-namespaces=a,b"]`)
	assert.Contains(t, narrow.Stdout, "post-upgrade")
}
