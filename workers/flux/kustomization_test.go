package flux_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/workers"
)

func TestAKustomizationIsPrunedAsPlannedInFluxsOrder(t *testing.T) {
	s := admin(t, backendtest.Kustomization, "")
	role, settings := s.Deploy(rbac, "ClusterRole", s.Target+":read_only", ""), s.ConfigMap("settings")
	web, policy := s.Deploy("apps/v1", "Deployment", "web", deployment), s.Deploy("networking.k8s.io/v1", "NetworkPolicy", "deny", "spec: {}")
	gone, unlisted := s.ConfigMap("gone"), s.ConfigMap("unlisted")
	s.List(role, settings, settings, gone, web, policy)
	s.Kube.Delete(t, gone)
	request := s.delete("")

	plan, err := handler.(capability.Planner).Plan(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, namesOf(policy, web, settings, role), names(plan))
	s.assertKept(policy, web, settings, role)

	assert.Equal(t, plan, s.requireCleaned(request, "").Deleted)
	s.assertDeleted(policy, web, settings, role)
	s.assertKept(unlisted)
}

func TestTheDeletionPolicyDecidesWhatIsPruned(t *testing.T) {
	t.Parallel()
	for spec, prunes := range map[string]bool{
		"prune: false": false,
		"prune: false, deletionPolicy: MirrorPrune":        false,
		"prune: true, deletionPolicy: MirrorPrune":         true,
		"prune: false, deletionPolicy: Delete":             true,
		"prune: false, deletionPolicy: WaitForTermination": true,
		"prune: true, deletionPolicy: Orphan":              false,
		"suspend: true, deletionPolicy: Delete":            false,
	} {
		t.Run(spec, func(t *testing.T) {
			s := admin(t, backendtest.Kustomization, spec)
			object := s.ConfigMap("a")
			s.List(object)
			s.requireCleaned(s.delete(""), "")
			assert.Equal(t, prunes, !s.exists(object))
		})
	}
}

func TestOnlyLiveMarksDecideWhatIsSkipped(t *testing.T) {
	s := admin(t, backendtest.Kustomization, "")
	marked := func(name, metadata string) *kube.Object {
		return s.Kube.Patch(t, s.ConfigMap(name), "metadata: {%s}", metadata)
	}
	skipped := []*kube.Object{
		marked("label", "labels: {kustomize.toolkit.fluxcd.io/prune: disabled}"),
		marked("any-case", "annotations: {kustomize.toolkit.fluxcd.io/prune: Disabled}"),
		marked("unreconciled", "annotations: {kustomize.toolkit.fluxcd.io/reconcile: disabled}"),
		marked("ignored", "labels: {kustomize.toolkit.fluxcd.io/ssa: ignore}"),
		marked("moved", "labels: {kustomize.toolkit.fluxcd.io/name: other}"),
		marked("namesake", "labels: {kustomize.toolkit.fluxcd.io/namespace: other}"),
		marked("there-first", "labels: null"),
	}
	pruned := []*kube.Object{
		marked("helm", "annotations: {helm.sh/resource-policy: keep}"),
		marked("enabled", "annotations: {kustomize.toolkit.fluxcd.io/prune: enabled}"),
	}
	s.List(append(pruned, skipped...)...)
	assert.Empty(t, s.requireCleaned(s.delete(""), "kept 7 objects").Remaining)
	s.assertKept(skipped...)
	s.assertDeleted(pruned...)
}

func TestAForgedInventoryDeletesNothing(t *testing.T) {
	s := tenant(t, backendtest.Kustomization, "")
	victim := backendtest.Kustomization(t, s.Kube, "flux-system", s.Kube.Namespace(t), "")
	objects := []*kube.Object{victim.ConfigMap("a"), victim.Deploy(rbac, "ClusterRole", victim.Target, ""), victim.Object}
	s.List(objects...)
	assert.Empty(t, s.requireCleaned(s.delete("namespaces: ['*']"), "not labelled for this Kustomization").Deleted)

	s.Kube.PatchStatus(t, s.Object, "status: {inventory: {entries: [{id: forged, v: v1}]}}")
	s.requireRefused(s.delete(""), "entry 1 of status.inventory")
	s.Kube.PatchStatus(t, s.Object, "status: {inventory: {entries: [{id: '%s_../../%s/configmaps/a__ConfigMap', v: v1}]}}",
		s.Target, victim.Target)
	_, err := handler.Clean(t.Context(), s.delete(""))
	assert.Error(t, err)
	s.assertKept(objects...)
}

func TestAnInventoryMayListItsOwnAccountAndBinding(t *testing.T) {
	s := tenant(t, backendtest.Kustomization, "serviceAccountName: deployer")
	account := s.Deploy("v1", "ServiceAccount", "deployer", "")
	binding := s.grant(s.delete(""), "delete", account)
	s.List(account, s.Kube.Patch(t, binding, "metadata: {labels: {%s}}", s.Labelled()))
	s.requireOutcome(s.delete(""), workers.Cleaned)
	s.assertDeleted(account, binding)
}

func TestOnlyWaitForTerminationWaits(t *testing.T) {
	s := admin(t, backendtest.Kustomization, "deletionPolicy: WaitForTermination")
	object := s.Kube.Patch(t, s.ConfigMap("a"), slow)
	s.List(object)
	request := s.delete("")
	assert.Len(t, s.requireOutcome(request, workers.Pending).Deleted, 1)
	assert.Equal(t, namesOf(object), names(s.requireOutcome(request, workers.Pending).Remaining))

	s.Kube.Patch(t, s.Object, "spec: {deletionPolicy: Delete}")
	s.requireOutcome(s.delete(""), workers.Cleaned)
	backendtest.Strip(t, s.Kube, object)
	s.requireOutcome(request, workers.Cleaned)
}

func TestAKustomizationThatListsItselfDoesNotWaitForItself(t *testing.T) {
	s := admin(t, backendtest.Kustomization, "deletionPolicy: WaitForTermination")
	s.List(s.Kube.Patch(t, s.Object, "metadata: {labels: {%s}}", s.Labelled()))
	s.requireOutcome(s.delete(""), workers.Cleaned)
}

func TestWhatAnApplyDidNotRecordIsNamedAndNeverDeleted(t *testing.T) {
	s := admin(t, backendtest.Kustomization, "")
	object := s.ConfigMap("unlisted")
	const condition = `status: {conditions: [{type: %s, status: "%s", reason: %s, message: m, lastTransitionTime: "2026-01-01T00:00:00Z"}]}`
	s.Kube.PatchStatus(t, s.Object, condition, "Ready", "False", "ReconciliationFailed")
	s.requireCleaned(s.delete(""), "is not in its inventory: ConfigMap "+s.Target+"/unlisted")

	s.Kube.PatchStatus(t, s.Object, condition, "Reconciling", "True", "Progressing")
	assert.Equal(t, namesOf(object), names(s.requireRefused(s.delete(""), "an apply that has not ended").Remaining))
	s.assertKept(object)
}
