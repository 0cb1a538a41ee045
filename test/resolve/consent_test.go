package resolve_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func TestNothingChangesWithoutAYes(t *testing.T) {
	o := newOperator(t)
	c := scenario.DeadWebhook(o.Stage)
	before := o.reread(append(c.Bystanders, c.Target)...)

	dry := o.resolve(c.Target, "--strip --repair --yes --dry-run")
	assert.Zero(t, dry.ExitCode)
	assert.Regexp(t, `(?s)Repair:.*Bypass.*leaves first:.*ConfigMap .*challenge.*strip with no cleanup.*Namespace `, dry.Stdout)
	entries, err := os.ReadDir(o.dir)
	require.NoError(t, err)
	assert.Empty(t, entries, "a dry run opens no store")

	for flags, message := range map[string]string{
		"--strip --repair": "pass --yes",
		"--strip --yes":    "--repair can clear that",
	} {
		out := o.resolve(c.Target, flags)
		assert.Equal(t, 1, out.ExitCode)
		assert.Contains(t, out.Stdout+out.Stderr, message)
	}
	o.assertUntouched(before...)
	assert.Empty(t, o.acts())
}

func TestConfirmingOverridesHeadStartAndBudgetButNeverAHold(t *testing.T) {
	o := newOperator(t)
	var calls atomic.Int32
	policy := o.policy(func(http.ResponseWriter, *http.Request) { calls.Add(1) }, "")
	free, outside := o.Stuck("free", scenario.Finalizer), o.Stuck("outside", scenario.Finalizer)
	held := o.Delete(o.Add("v1", "ConfigMap", "held", "finalizers: ["+scenario.Finalizer+"], annotations: {lastrites.dev/hold: x}", ""))

	assert.Zero(t, o.resolve(free, policy+" --yes").ExitCode)
	assert.Equal(t, 1, o.resolve(held, policy+" --strip --repair --yes").ExitCode)
	o.assertUntouched(outside, held)
	assert.EqualValues(t, 1, calls.Load())
	assert.Equal(t, []string{"Release free Done"}, o.acts())
	assert.Equal(t, "admin", o.ledger()[0].Actor)
	assert.Contains(t, o.resolve(free, "--yes").Stderr, "not found")
}

func TestStripTriesTheCleanupFirst(t *testing.T) {
	o := newOperator(t)
	var calls atomic.Int32
	policy := o.policy(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		http.Error(w, "no capacity", http.StatusInternalServerError)
	}, "retry: {attempts: 5, initial: 10ms, max: 10ms}, onDeadLetter: {action: Strip, reasons: [CleanupFailed], after: 1h}")
	stuck := o.Stuck("a", scenario.Finalizer)

	failed := o.resolve(stuck, policy+" --yes")
	assert.Equal(t, 1, failed.ExitCode, "a strip that the rule delays is not made")
	assert.Regexp(t, `(?s)Left:.*CleanupFailed: .*no capacity`, failed.Stdout)
	assert.EqualValues(t, 5, calls.Swap(0))
	assert.Len(t, testenv.Items[testenv.Task](t, o.Kube.Lastrites(t, "dlq", "list", "--data-dir", o.dir, "-o", "json").Stdout), 1)

	var result struct {
		Gone     bool
		Stripped []struct{ Ledger, Message string }
	}
	require.NoError(t, json.Unmarshal([]byte(o.resolve(stuck, policy+" --yes --strip -o json").Stdout), &result))
	assert.True(t, result.Gone)
	assert.EqualValues(t, 3, calls.Load())
	orphans := testenv.Items[testenv.Orphan](t, o.Kube.Lastrites(t, "orphans", "list", "--data-dir", o.dir, "-o", "json").Stdout)
	require.Len(t, orphans, 1)
	require.Len(t, result.Stripped, 1)
	assert.Equal(t, orphans[0].ID, result.Stripped[0].Ledger)
}

func TestAProtectedFinalizerTakesItsExactName(t *testing.T) {
	o := newOperator(t)
	c := scenario.ProtectedFinalizer(o.Stage)
	assert.Equal(t, 1, o.resolve(c.Target, "--strip --yes --allow-protected *").ExitCode)
	assert.Zero(t, o.resolve(c.Target, "--strip --yes --allow-protected "+c.Target.Finalizers[0]).ExitCode)
}

func TestANamespaceIsNeverForcedPastItsContents(t *testing.T) {
	o := newOperator(t)
	held := o.Delete(o.Add("v1", "ConfigMap", "held", "finalizers: ["+scenario.Finalizer+"], annotations: {lastrites.dev/hold: x}", ""))
	o.Stuck("free", scenario.Finalizer)
	namespace := o.DeleteNamespace()
	assert.Equal(t, 1, o.resolve(namespace, "--strip --repair --yes --allow-protected kubernetes").ExitCode)
	o.assertUntouched(namespace, held)
	assert.Equal(t, []string{"Strip free Done"}, o.acts(), "what can be finished is")
}

func TestAllTakesTheNamespaceLeavesFirst(t *testing.T) {
	o := newOperator(t)
	owner := o.ConfigMap("owner", scenario.Abandoned)
	o.Delete(o.Add("v1", "Secret", "leaf", "finalizers: ["+scenario.Abandoned+"], "+scenario.OwnedBy(owner), ""))
	o.Add("v1", "Secret", "live", scenario.OwnedBy(owner), "")
	o.Delete(owner)
	o.Crowd("crowd", 40, fmt.Sprintf(`"finalizers": [%q]`, scenario.Finalizer), true)
	elsewhere := operatorOn(t, o.Kube).Stuck("elsewhere", scenario.Finalizer)

	out := o.Kube.Lastrites(t, o.argsForAll("--strip --yes")...)
	require.Zero(t, out.ExitCode, out.Stderr)
	assert.Regexp(t, `What it owns goes with it: Secret \S+/live\.`, out.Stdout)
	assert.Contains(t, out.Stdout, "and 39 more like it")
	assert.Regexp(t, `(?s)stripped \S+ on Secret \S+/leaf.*stripped \S+ on ConfigMap \S+/owner`, out.Stderr)
	assert.Len(t, o.acts(), 42)
	o.assertUntouched(elsewhere)
}

func TestARunningServiceDoesNotGetInTheWay(t *testing.T) {
	o := newOperator(t)
	service := o.Kube.Serve(t, `{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p}, spec: {
		rules: [{name: r, match: {finalizers: ["*"]}, after: 0s}]}}`, "-n", o.Namespace.Name, "--include-groups", "core")
	stuck := o.Stuck("a", scenario.Finalizer)
	service.AwaitDeadLetter(t, stuck)

	o.dir = service.DataDir
	assert.Zero(t, o.resolve(stuck, o.policy(func(http.ResponseWriter, *http.Request) {}, "")+" --yes").ExitCode)
	assert.Equal(t, []string{"Release a Done"}, o.acts())
	assert.Empty(t, service.DeadLetters(t))
}

func testUnreadablePolicies(o operator) {
	t := o.t
	out, err := o.Kube.Kubectl(t, "apply", "-f", "../../deploy/crd.yaml")
	require.NoError(t, err, out)
	stuck := o.Stuck("stuck", scenario.Finalizer)
	limited := o.as(`{apiGroups: ["", apiextensions.k8s.io], resources: ["*"], verbs: ["*"]}`)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		assert.Contains(ct, limited.resolve(stuck, "--strip --dry-run").Stderr, "leaves out the cluster's policies")
	})
	refused := limited.resolve(stuck, "--strip --yes")
	assert.Equal(t, 1, refused.ExitCode)
	assert.Contains(t, refused.Stderr, "--policy FILE")
	o.assertUntouched(stuck)
	assert.Zero(t, limited.resolve(stuck, o.policy(func(http.ResponseWriter, *http.Request) {}, "")+" --yes").ExitCode)
}

func TestAScopeThatMayBeWiderThanMeantIsRefused(t *testing.T) {
	o := newOperator(t)
	for refusal, scope := range map[string][]string{
		"not both":             {"-n", o.Namespace.Name, "-A"},
		"--namespace is empty": {"-n", ""},
		"--finalizer is empty": {"-n", o.Namespace.Name, "--finalizer", ""},
		"--selector is empty":  {"-n", o.Namespace.Name, "-l", " "},
		"--policy is empty":    {"-n", o.Namespace.Name, "--policy", ""},
	} {
		out := o.Kube.Lastrites(t, append([]string{"resolve", "--all", "--strip", "--dry-run"}, scope...)...)
		assert.Equal(t, 1, out.ExitCode)
		assert.Contains(t, out.Stderr, refusal)
	}
}
