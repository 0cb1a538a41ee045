package resolve_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func (o operator) resolveHere(flags string) testenv.Output {
	args := slices.Concat([]string{"resolve", "--data-dir", o.dir, "-n", o.Namespace.Name}, strings.Fields(flags))
	out := o.Kube.Lastrites(o.t, args...)
	o.t.Logf("resolve %s\n%s%s", flags, out.Stdout, out.Stderr)
	return out
}

func TestAFilterChangesNothingElse(t *testing.T) {
	t.Parallel()
	filters := []string{"-l team=shop", "--all --kind secret", "--all --finalizer karpenter.sh/*", "--all --reason ControllerMissing"}
	for _, filter := range filters {
		t.Run(filter, func(t *testing.T) {
			o := newOperator(t)
			chosen := o.Delete(o.Add("v1", "Secret", "chosen", "labels: {team: shop}, finalizers: ["+scenario.Abandoned+"]", ""))
			other := o.Stuck("other", scenario.Finalizer)

			out := o.resolveHere(filter + " --strip --yes")
			assert.Zero(t, out.ExitCode)
			assert.Contains(t, out.Stderr, "The filters hide 1 of 2 deletions.")
			o.assertGone(chosen)
			o.assertUntouched(other)
		})
	}
}

func TestAFilterAlsoNarrowsWhatATargetWaitsFor(t *testing.T) {
	o := newOperator(t)
	both := o.Stuck("both", "example.com/a", "example.com/b")
	namespace := o.DeleteNamespace()

	out := o.resolve(namespace, "--finalizer example.com/a --strip --yes")
	assert.Equal(t, 1, out.ExitCode)
	assert.Contains(t, out.Stdout, "example.com/b: the filters leave it out")
	assert.Equal(t, []string{"example.com/b"}, o.Kube.Get(t, both).Finalizers)
}

func TestNothingIsRepairedForWhatTheFiltersLeaveOut(t *testing.T) {
	o := newOperator(t)
	stuck, hook := o.behindADeadWebhook()
	assert.Equal(t, 1, o.resolve(stuck, "--kind secret --strip --repair --yes").ExitCode)
	o.assertUntouched(stuck, hook)
	assert.Empty(t, o.acts())

	assert.Zero(t, o.resolveHere("--all --reason AdmissionWebhookUnavailable --strip --repair --yes").ExitCode)
	o.assertGone(stuck)
}

func TestSeveralTargetsAreAllCheckedFirst(t *testing.T) {
	o := newOperator(t)
	a, b := o.Stuck("a", scenario.Finalizer), o.Stuck("b", scenario.Finalizer)
	assert.Equal(t, 1, o.resolveHere("cm/a cm/mistyped --strip --yes").ExitCode)
	o.assertUntouched(a)

	assert.Zero(t, o.resolveHere("cm a b --strip --yes").ExitCode)
	o.assertGone(a, b)
	assert.Equal(t, 1, o.resolveHere("cm a b --strip --yes").ExitCode)
	assert.Zero(t, o.resolveHere("cm a b --strip --yes --ignore-not-found").ExitCode)
}

func TestAManifestNamesWhatIsStillStuck(t *testing.T) {
	o := newOperator(t)
	stuck, live := o.Stuck("stuck", scenario.Finalizer), o.ConfigMap("live", scenario.Finalizer)
	manifest := "{apiVersion: uninstalled.example.com/v1, kind: Widget, metadata: {name: w}}"
	for _, name := range []string{"stuck", "live", "gone"} {
		manifest += fmt.Sprintf("\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}", name)
	}
	path := filepath.Join(t.TempDir(), "app.yaml")
	require.NoError(t, os.WriteFile(path, []byte("# app\n"+manifest), 0o600))

	out := o.resolveHere("-f " + path + " --strip --yes")
	assert.Zero(t, out.ExitCode)
	assert.Equal(t, 3, strings.Count(out.Stderr, "Skipped: "))
	o.assertGone(stuck)
	o.assertUntouched(live)
	assert.Contains(t, o.resolveHere("-f "+path+" --yes").Stderr, "nothing in the manifests is being deleted")
}

func TestFindingNothingIsNoAllClearWhereSomethingWasHidden(t *testing.T) {
	o := newOperator(t)
	stuck := o.Stuck("stuck", scenario.Finalizer)
	assert.Contains(t, o.resolveHere("--all --older-than 2d --dry-run").Stderr, "Not counted: 1 deleted within the last 2d")
	assert.Contains(t, o.resolveHere("--all --kind Bukket --yes").Stderr, `doesn't have a resource type "Bukket"`)
	assert.Contains(t, o.resolveHere("--kind cm --strip --yes").Stderr, "add --all")
	o.assertUntouched(stuck)

	mistyped := []string{"resolve", "--data-dir", o.dir, "--all", "-n", "mistyped", "--yes"}
	assert.Equal(t, 1, o.Kube.Lastrites(t, mistyped...).ExitCode)
	assert.Zero(t, o.Kube.Lastrites(t, append(mistyped, "--ignore-not-found")...).ExitCode)
}

func TestATeamPlansWithOnlyItsOwnNamespace(t *testing.T) {
	o := newOperator(t)
	stuck := o.Stuck("stuck", scenario.Finalizer)
	user := testenv.Unique("team")
	const rbac = "rbac.authorization.k8s.io"
	o.Add(rbac+"/v1", "Role", "reader", "", `rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]`)
	o.Add(rbac+"/v1", "RoleBinding", "reader", "",
		fmt.Sprintf("roleRef: {apiGroup: %s, kind: Role, name: reader}, subjects: [{kind: User, name: %s}]", rbac, user))
	team := o.Kube.As(t, user)
	testenv.Eventually(t, func(c *assert.CollectT) {
		_, err := team.Client.ListMetadata(t.Context(), stuck.Kind, kube.Query{Namespace: stuck.Namespace})
		assert.NoError(c, err)
	})

	planned := team.Lastrites(t, o.args(stuck, "--strip --dry-run")...)
	assert.Zero(t, planned.ExitCode, planned.Stderr)
	assert.Contains(t, planned.Stdout, "strip with no cleanup")
	assert.Equal(t, 1, team.Lastrites(t, o.args(stuck, "--strip --yes")...).ExitCode)
}

func TestACleanupDeletesNoDependentThatTheFiltersLeaveOut(t *testing.T) {
	o := newOperator(t)
	const capi = "cluster.x-k8s.io/v1beta1"
	o.Define(capi, "Cluster", "clusters")
	o.Define(capi, "Machine", "machines")
	cluster := o.Add(capi, "Cluster", "prod", "finalizers: [cluster.cluster.x-k8s.io]", "spec: {}")
	machine := o.Add(capi, "Machine", "worker",
		"finalizers: [machine.cluster.x-k8s.io], labels: {cluster.x-k8s.io/cluster-name: prod}, "+scenario.OwnedBy(cluster),
		"spec: {clusterName: prod}")

	out := o.resolve(o.Delete(cluster), "--finalizer cluster.cluster.x-k8s.io --yes")
	assert.Contains(t, out.Stdout, "its cleanup would delete "+machine.String())
	o.assertUntouched(machine)
}
