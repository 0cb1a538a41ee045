package resolve_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

// midRepair starts a resolve, and returns when its repair is in force and its handler hangs.
func (o operator) midRepair(target *kube.Object) *exec.Cmd {
	called := make(chan struct{}, 1)
	policy := o.policy(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		called <- struct{}{}
		<-request.Context().Done()
	}, "")
	cmd := o.Kube.Command(o.t, o.args(target, policy+" --repair --yes")...)
	require.NoError(o.t, cmd.Start())
	o.t.Cleanup(func() { _ = cmd.Process.Kill() })
	testenv.Eventually(o.t, func(ct *assert.CollectT) { assert.Len(ct, called, 1) })
	return cmd
}

func kill(t *testing.T, cmd *exec.Cmd, signal os.Signal) {
	require.NoError(t, cmd.Process.Signal(signal))
	require.Error(t, cmd.Wait())
}

func (o operator) behindADeadWebhook() (stuck, hook *kube.Object) {
	stuck = o.Stuck("stuck", scenario.Finalizer)
	hook = o.Webhook(scenario.Webhook{More: `matchConditions: [{name: own, expression: "true"}]`})
	o.AwaitRefusal(stuck, hook.Name)
	return stuck, hook
}

func TestABypassCoversOnlyThePlanAndEndsOnCtrlC(t *testing.T) {
	o := newOperator(t)
	neighbour := o.Stuck("neighbour", scenario.Finalizer)
	stuck, hook := o.behindADeadWebhook()
	cmd := o.midRepair(stuck)
	require.Contains(t, string(o.Kube.Get(t, hook).Body), string(stuck.UID))
	o.AwaitRefusal(neighbour, hook.Name)

	kill(t, cmd, os.Interrupt)
	o.assertUntouched(hook, stuck)
	assert.Equal(t, []string{"Repair BypassWebhook " + hook.Name + " Done"}, o.acts())
}

func TestARepairIsUndoneAfterACrash(t *testing.T) {
	t.Parallel()
	t.Run("by a rerun", func(t *testing.T) {
		o := newOperator(t)
		stuck, hook := o.behindADeadWebhook()
		kill(t, o.midRepair(stuck), os.Kill)
		assert.Zero(t, o.resolve(stuck, "--strip --repair --yes").ExitCode)
		o.assertUntouched(hook)
		assert.NotContains(t, strings.Join(o.acts(), "\n"), "Open")
	})
	t.Run("by the service", func(t *testing.T) {
		o := newOperator(t)
		service := o.Kube.Serve(t, "", "-n", o.Namespace.Name, "--include-groups", "core")
		o.dir = service.DataDir
		stuck, hook := o.behindADeadWebhook()
		kill(t, o.midRepair(stuck), os.Kill)
		testenv.Eventually(t, func(ct *assert.CollectT) {
			assert.NotContains(ct, string(o.Kube.Get(t, hook).Body), string(stuck.UID))
		})
		o.assertUntouched(hook, stuck)
	})
}

func TestARecreatedNamespaceThatCameIntoUseIsKept(t *testing.T) {
	o := newOperator(t)
	stuck := o.strand()
	kill(t, o.midRepair(stuck), os.Kill)
	newcomer := o.ConfigMap("newcomer")

	assert.Zero(t, o.resolve(stuck, "--strip --yes").ExitCode)
	o.assertUntouched(newcomer)
	assert.False(t, o.Kube.Get(t, o.Namespace).Terminating())
	assert.Contains(t, o.ledger()[0].Note, "newcomer has been created in it")
}

func TestAVanishedNamespaceIsEmptiedOfEverything(t *testing.T) {
	o := newOperator(t)
	first, second := o.Stuck("first", scenario.Abandoned), o.Stuck("second", scenario.Abandoned)
	o.strand()
	out := o.resolve(first, "--strip --repair --yes")
	assert.Zero(t, out.ExitCode)
	assert.Regexp(t, `(?s)leaves first:.*/second.*Stripped:`, out.Stdout, "the plan shows the neighbour")
	o.assertGone(first, second, o.Namespace)
}

func TestAHoldKeepsAVanishedNamespaceAsItIs(t *testing.T) {
	o := newOperator(t)
	first := o.Stuck("first", scenario.Abandoned)
	o.Delete(o.Add("v1", "ConfigMap", "held", "finalizers: ["+scenario.Finalizer+"], annotations: {lastrites.dev/hold: x}", ""))
	o.strand()
	assert.Contains(t, o.resolve(first, "--strip --repair --yes").Stdout, "would override a hold")
	assert.Empty(t, o.acts())
}

func TestLiveStrandedObjectsAreNotDeletedForATargetThatStays(t *testing.T) {
	o := newOperator(t)
	protected := o.Stuck("protected", "ceph.rook.io/disaster-protection")
	live := o.ConfigMap("live")
	o.strand()
	assert.Contains(t, o.resolve(protected, "--strip --repair --yes").Stdout, "it is protected")
	o.assertUntouched(live)
	assert.Empty(t, o.acts())
}

func TestACycleThatWaitsForAHoldIsNotCut(t *testing.T) {
	o := newOperator(t)
	a := o.ConfigMap("a", scenario.Abandoned)
	b := o.Add("v1", "ConfigMap", "b", "finalizers: ["+scenario.Abandoned+"], "+scenario.OwnedBy(a), "")
	held := o.Add("v1", "Secret", "held",
		"finalizers: ["+scenario.Abandoned+"], annotations: {lastrites.dev/hold: x}, "+scenario.OwnedBy(a), "")
	o.Kube.Patch(t, a, "{metadata: {%s}}", scenario.OwnedBy(b))
	o.Kube.Delete(t, a, b, held)
	assert.Equal(t, 1, o.resolve(a, "--strip --repair --yes").ExitCode)
	assert.Empty(t, o.acts())
}

func TestACycleIsCutOnceEvenBehindADeadWebhook(t *testing.T) {
	o := newOperator(t)
	ring := o.Cycle("a", "b", "c")
	hook := o.Webhook(scenario.Webhook{})
	o.AwaitRefusal(ring[0], hook.Name)
	assert.Zero(t, o.resolve(ring[0], "--repair --yes").ExitCode)
	o.assertGone(ring...)
	o.assertUntouched(hook)
	assert.Equal(t, []string{"Repair BypassWebhook " + hook.Name + " Done", "Repair CutOwnership a Done"}, o.acts())
}

// secretPath is the flag of a catalog in which one field is secret.
func (o operator) secretPath(kind kube.Kind, path string) (flag string) {
	file := filepath.Join(o.t.TempDir(), "catalog.yaml")
	text := fmt.Appendf(nil, "secrets: [{group: %q, kind: %s, paths: [%s]}]", kind.Group, kind.Kind, path)
	require.NoError(o.t, os.WriteFile(file, text, 0o600))
	return "--catalog " + file
}

func (o operator) exported() string {
	return o.Kube.Lastrites(o.t, "ledger", "export", "--data-dir", o.dir).Stdout
}

func TestARepairsSnapshotLeavesOutTheCatalogsSecretPaths(t *testing.T) {
	o := newOperator(t)
	ring := o.Cycle("a", "b")
	for _, member := range ring {
		o.Kube.Patch(t, member, "{data: {token: private-token, colour: green}}")
	}
	assert.Zero(t, o.resolve(ring[0], "--repair --yes "+o.secretPath(ring[0].Kind, "data.token")).ExitCode)
	exported := o.exported()
	assert.Contains(t, exported, "green")
	assert.NotContains(t, exported, "private-token")
}

func TestACycleOfFinalizersNeedsARepairToo(t *testing.T) {
	o := newOperator(t)
	a := o.ConfigMap("a", scenario.Abandoned)
	b := o.Add("v1", "ConfigMap", "b", "finalizers: ["+scenario.Abandoned+"], "+scenario.OwnedBy(a), "")
	o.Kube.Patch(t, a, "{metadata: {%s}}", scenario.OwnedBy(b))
	o.Kube.Delete(t, a, b)
	assert.Contains(t, o.resolve(a, "--strip --yes").Stdout, "wait for each other")
	require.Empty(t, o.acts())
	assert.Zero(t, o.resolve(a, "--strip --repair --yes").ExitCode)
	o.assertGone(a, b)
}

func testHiddenContents(o operator) {
	t := o.t
	apiVersion, crd := o.Widgets()
	finalizers := "finalizers: [" + scenario.Abandoned + "]"
	old := o.Add(apiVersion, "Widget", "old", finalizers, "")
	o.BreakConversion(crd, old)
	newer := o.Add(strings.Replace(apiVersion, "/v1", "/v2", 1), "Widget", "newer", finalizers, "")
	crd = o.Kube.Get(t, crd)

	out := o.resolve(o.DeleteNamespace(), "--strip --repair --yes")
	assert.Zero(t, out.ExitCode)
	assert.Contains(t, out.Stderr, "More has come to light")
	o.assertGone(old, newer)
	o.assertUntouched(crd)
}

func TestOnePlanGetsPastWebhooksThatStopWhatIsYetToBeDeleted(t *testing.T) {
	o := newOperator(t)
	owner := o.ConfigMap("owner")
	child := o.Add("v1", "Secret", "child", "finalizers: ["+scenario.Abandoned+"], "+scenario.OwnedBy(owner), "")
	deletes := o.Webhook(scenario.Webhook{Operations: "DELETE", Resources: "secrets"})
	updates := o.Webhook(scenario.Webhook{Mutating: true, Resources: "secrets"})
	o.AwaitRefusal(child, updates.Name)

	out := o.resolve(o.DeleteInForeground(owner), "--strip --repair --yes")
	assert.Zero(t, out.ExitCode)
	assert.NotContains(t, out.Stderr, "More has come to light")
	o.assertGone(owner, child)
	o.assertUntouched(deletes, updates)
}
