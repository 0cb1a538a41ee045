package flux_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/internal/testenv/charttest"
	"github.com/lastrites/lastrites/workers"
)

const keep = "metadata: {annotations: {helm.sh/resource-policy: keep}}"

func TestAReleaseIsUninstalledAsPlannedInHelmsOrder(t *testing.T) {
	s := admin(t, backendtest.HelmRelease, "releaseName: renamed-since")
	settings, role := s.ConfigMap("settings"), s.Deploy(rbac, "ClusterRole", s.Target, "")
	web, dropped := s.Deploy("apps/v1", "Deployment", "web", deployment), s.ConfigMap("dropped")
	implicit := *settings
	implicit.Namespace = ""
	s.List(settings, role, web, dropped)
	old := s.Store(9, "superseded", backendtest.Manifest(dropped))
	latest := s.Store(10, "deployed", backendtest.Manifest(&implicit, role, web), `{"kind": "Job", "events": ["post-install"]}`)
	objects := []*kube.Object{web, role, settings, old, latest, s.Chart()}
	request := s.delete("")

	plan, err := handler.(capability.Planner).Plan(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, namesOf(objects...), names(plan))
	s.assertKept(objects...)

	assert.Equal(t, plan, s.requireOutcome(request, workers.Cleaned).Deleted)
	s.assertDeleted(objects...)
	s.assertKept(dropped)
}

func TestAnUninstallGoesOnAfterEachCrash(t *testing.T) {
	s := tenant(t, backendtest.HelmRelease, "")
	objects := s.record(s.ConfigMap("a"), s.ConfigMap("b"))
	objects = append(objects, s.Store(2, "deployed", backendtest.Manifest(objects[:2]...)), s.Chart())
	assert.Equal(t, len(objects), backendtest.CleanWithCrashes(t, handler, s.delete("")))
	s.assertDeleted(objects...)
}

func TestTheStoredManifestsResourcePolicySparesAnObject(t *testing.T) {
	s := admin(t, backendtest.HelmRelease, "")
	kept := s.Kube.Patch(t, s.ConfigMap("kept"), keep)
	odd := s.Kube.Patch(t, s.ConfigMap("odd"), "metadata: {annotations: {helm.sh/resource-policy: other}}")
	objects := s.record(kept, odd, s.ConfigMap("a"))
	s.Kube.Patch(t, kept, "metadata: {annotations: {helm.sh/resource-policy: null}}")
	request := s.delete("")
	s.requireCleaned(request, "kept 2 objects")
	s.assertKept(kept, odd)
	s.assertDeleted(objects[2:]...)
}

func TestWhatHelmWouldDeleteDespiteItsMarksStopsTheUninstall(t *testing.T) {
	t.Parallel()
	for text, patch := range map[string]string{
		"the release's manifest lacks": keep,
		"another HelmRelease":          "metadata: {labels: {helm.toolkit.fluxcd.io/name: other}}",
		"neither Flux's nor Helm's":    "metadata: {labels: null, annotations: null}",
	} {
		t.Run(text, func(t *testing.T) {
			s := admin(t, backendtest.HelmRelease, "")
			objects := s.record(s.ConfigMap("contested"), s.ConfigMap("a"))
			s.Kube.Patch(t, objects[0], "%s", patch)
			request := s.delete("")
			orphans := s.requireRefused(request, text).Remaining
			assert.Equal(t, namesOf(objects[1:]...), names(orphans))
			s.assertKept(objects...)

			backendtest.Strip(t, s.Kube, s.Object)
			_, err := s.retry(request, orphans)
			require.NoError(t, err)
			s.assertKept(objects[0])
			s.assertDeleted(objects[1:]...)
		})
	}
}

func TestAnObjectNeedsEveryMark(t *testing.T) {
	t.Parallel()
	for _, mark := range []string{
		"labels: {app.kubernetes.io/managed-by: null}",
		"annotations: {meta.helm.sh/release-name: other}",
		"annotations: {meta.helm.sh/release-namespace: other}",
	} {
		t.Run(mark, func(t *testing.T) {
			s := admin(t, backendtest.HelmRelease, "")
			objects := s.record(s.ConfigMap("a"))
			s.Kube.Patch(t, objects[0], "metadata: {%s}", mark)
			s.requireRefused(s.delete(""), "lacks some marks")
			s.assertKept(objects...)
		})
	}
}

func TestAnUpgradeByHandIsRefusedUntilItsObjectsAreGone(t *testing.T) {
	s := admin(t, backendtest.HelmRelease, "")
	objects := s.record(s.ConfigMap("a"))
	bare := s.Kube.Patch(t, objects[0], "metadata: {labels: {helm.toolkit.fluxcd.io/name: null, helm.toolkit.fluxcd.io/namespace: null}}")
	second, third := s.Store(2, "superseded", backendtest.Manifest(bare)), s.Store(3, "deployed", backendtest.Manifest(bare))
	request := s.delete("")
	s.requireRefused(request, "helm upgrade by hand")

	s.Kube.Delete(t, bare)
	assert.Equal(t, namesOf(second, objects[1], third), names(s.requireCleaned(request, "").Deleted))
}

func TestAForgedHelmReleaseDeletesNothing(t *testing.T) {
	s := tenant(t, backendtest.HelmRelease, "")
	victim := backendtest.HelmRelease(t, s.Kube, "flux-system", s.Kube.Namespace(t), "")
	theirs := victim.ConfigMap("a")
	objects := []*kube.Object{theirs, victim.Install(theirs), victim.Chart(), s.ConfigMap("decoy")}

	own := s.Store(1, "deployed", backendtest.Manifest(objects...))
	assert.ElementsMatch(t, namesOf(objects[3], own), names(s.requireRefused(s.delete("namespaces: ['*']"), "another HelmRelease").Remaining))

	s.Kube.PatchStatus(t, s.Object, "status: {history: null, storageNamespace: null, helmChart: flux-system/%s}", objects[2].Name)
	s.requireRefused(s.delete(""), "not named and labelled")

	var stolen struct {
		Status struct{ History json.RawMessage } `json:"status"`
	}
	require.NoError(t, json.Unmarshal(victim.Body, &stolen))
	s.Kube.PatchStatus(t, s.Object, "status: {helmChart: null, storageNamespace: flux-system, history: %s}", stolen.Status.History)
	request := s.delete("")
	// Any read would panic.
	request.Kubernetes = nil
	s.requireRefused(request, "may not read release")
	assert.Empty(t, s.requireRefused(s.delete("namespaces: ['*']"), "is not labelled for").Remaining)
	s.assertKept(objects...)
}

func TestAReleaseThatAnotherHasTakenOverIsNotPurged(t *testing.T) {
	s := admin(t, backendtest.HelmRelease, "")
	objects := s.record(s.ConfigMap("a"))
	taken := s.Kube.Patch(t, objects[0], "metadata: {labels: {helm.toolkit.fluxcd.io/name: other}}")
	objects = append(objects, s.Store(2, "deployed", backendtest.Manifest(taken)))
	_, err := s.retry(s.delete(""), []workers.Resource{{Type: "helm/release", ID: "flux-system/" + s.Target}})
	capitest.RequireFailure(t, err, workers.Refused, "is not labelled for")
	s.assertKept(objects...)
}

func TestARetryCoversAReleaseThatCouldNotBeRead(t *testing.T) {
	s := tenant(t, backendtest.HelmRelease, "")
	storage := *s.FluxOwner
	storage.Object = &kube.Object{Kind: s.Kind}
	storage.Namespace = s.Kube.Namespace(t)
	object := s.ConfigMap("a")
	secret := storage.Store(1, "deployed", backendtest.Manifest(object))
	s.Kube.PatchStatus(t, s.Object, "status: {storageNamespace: %s}", secret.Namespace)
	orphans := s.requireRefused(s.delete(""), "may not read").Remaining

	_, err := s.retry(s.delete("namespaces: [%s]", secret.Namespace), orphans)
	require.NoError(t, err)
	s.assertDeleted(object, secret)
}

func TestDeleteHooksAreRefusedUnlessDisabled(t *testing.T) {
	t.Parallel()
	for _, event := range []string{"pre-delete", "post-delete"} {
		t.Run(event, func(t *testing.T) {
			s := admin(t, backendtest.HelmRelease, "")
			object := s.ConfigMap("a")
			s.Store(1, "deployed", backendtest.Manifest(object), `{"kind": "Job", "name": "backup", "events": ["`+event+`"]}`)
			s.requireRefused(s.delete(""), "delete hooks (Job backup)")
			s.Kube.Patch(t, s.Object, "spec: {uninstall: {disableHooks: true}}")
			s.requireCleaned(s.delete(""), "")
			s.assertDeleted(object)
		})
	}
}

func TestAnUninstalledReleaseOnlyLosesItsSecrets(t *testing.T) {
	s := admin(t, backendtest.HelmRelease, "")
	object := s.ConfigMap("a")
	secret := s.Store(1, "uninstalled", backendtest.Manifest(object), `{"events": ["pre-delete"]}`)
	s.requireCleaned(s.delete(""), "")
	s.assertKept(object)
	s.assertDeleted(secret)
}

func TestTheSecretsStayUntilTheObjectsHaveGone(t *testing.T) {
	t.Parallel()
	for name, ending := range map[string]string{
		"or the time-out": "timeout: 1ms", "or the uninstall's": "uninstall: {timeout: 1ms}", "or disableWait": "uninstall: {disableWait: true}",
	} {
		t.Run(name, func(t *testing.T) {
			s := admin(t, backendtest.HelmRelease, "timeout: 1h")
			objects := s.record(s.Kube.Patch(t, s.ConfigMap("a"), slow))
			s.requireOutcome(s.delete(""), workers.Pending)
			s.requireOutcome(s.delete(""), workers.Pending)
			s.assertKept(objects[1])

			s.Kube.Patch(t, s.Object, "spec: {%s}", ending)
			s.requireOutcome(s.delete(""), workers.Cleaned)
			s.assertDeleted(objects...)
		})
	}
}

func TestPropagationIsForegroundOrRefused(t *testing.T) {
	s := admin(t, backendtest.HelmRelease, "uninstall: {deletionPropagation: orphan}")
	objects := s.record(s.ConfigMap("a"))
	dependent := s.Kube.Create(t, `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: b, finalizers: [example.com/slow],
		ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: a, uid: %s, blockOwnerDeletion: true}]}}`, s.Target, objects[0].UID)
	s.requireRefused(s.delete(""), "deletionPropagation is orphan")

	s.Kube.Patch(t, s.Object, "spec: {uninstall: {deletionPropagation: foreground}}")
	request := s.delete("")
	s.requireOutcome(request, workers.Pending)
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.False(ct, s.exists(dependent)) })
	assert.Contains(t, s.Kube.Get(t, objects[0]).Finalizers, "foregroundDeletion")
	backendtest.Strip(t, s.Kube, dependent)
	s.requireCleaned(request, "")
}

func TestKeptHistoryIsWhatHelmExpects(t *testing.T) {
	s := tenant(t, backendtest.HelmRelease, "uninstall: {keepHistory: true}")
	objects := s.record(s.ConfigMap("a"))
	latest := s.Store(2, "failed", backendtest.Manifest(objects[0]))
	restricted := s.delete("defaultServiceAccount: deployer")
	s.account()
	s.grant(restricted, "delete", latest)
	s.requireRefused(restricted, "may not update it")

	request := s.delete("")
	s.requireCleaned(request, "kept the release's history")
	s.assertDeleted(objects[0])
	marked := s.Kube.Get(t, latest)
	assert.Equal(t, "uninstalled", marked.Labels["status"])
	history := charttest.Helm(t, s.Kube.Kubeconfig, "history", s.Target, "--namespace", s.Target)
	assert.Regexp(t, `\n1\s.*superseded.*\n2\s.*uninstalled\s+shop-1.0.0`, history.Stdout, history.Stderr)

	s.requireCleaned(request, "")
	assert.Equal(t, marked.ResourceVersion, s.Kube.Get(t, latest).ResourceVersion)
}

func TestAMissingReleaseProvesNothingGone(t *testing.T) {
	t.Parallel()
	for name, listed := range map[string]bool{"by the inventory": true, "by labels, with no inventory": false} {
		t.Run(name, func(t *testing.T) {
			s := admin(t, backendtest.HelmRelease, "")
			object, kept, chart := s.ConfigMap("a"), s.Kube.Patch(t, s.ConfigMap("kept"), keep), s.Chart()
			hook := s.Kube.Patch(t, s.ConfigMap("hook"), "metadata: {annotations: null}")
			if listed {
				s.List(object, kept, hook)
			}
			request := s.delete("")
			assert.ElementsMatch(t, namesOf(object, chart), names(s.requireRefused(request, "no longer stored").Remaining))

			s.Kube.Delete(t, object)
			s.requireCleaned(request, "is not stored")
			s.assertDeleted(chart)
			s.assertKept(kept, hook)
		})
	}
}

// incomplete is a cluster in which the kinds of one group cannot be listed.
type incomplete struct {
	related.Kubernetes
	group string
}

func (i incomplete) Search(context.Context, string) ([]json.RawMessage, error) {
	return nil, &related.IncompleteError{Gaps: []related.Gap{{Group: i.group, Err: errors.New(i.group + " is down")}}}
}

func TestASearchWithAGapProvesNothingGone(t *testing.T) {
	s := admin(t, backendtest.HelmRelease, "")
	request := s.delete("")
	cluster := request.Kubernetes
	request.Kubernetes = incomplete{cluster, "example.com"}
	_, err := handler.Clean(t.Context(), request)
	capitest.RequireFailure(t, err, workers.CleanupFailed, "example.com is down")

	request.Kubernetes = incomplete{cluster, "custom.metrics.k8s.io"}
	s.requireCleaned(request, "is not stored")
}

func TestAnInterruptedInstallIsFoundByTheSpecAndRefused(t *testing.T) {
	s := admin(t, backendtest.HelmRelease, "")
	s.Kube.PatchStatus(t, s.Object, "status: {history: null}")
	object := s.ConfigMap("a")
	objects := []*kube.Object{object, s.Store(1, "pending-install", backendtest.Manifest(object))}
	remaining := names(s.requireRefused(s.delete(""), "interrupted install").Remaining)
	assert.Contains(t, remaining, s.Target+"/a")
	s.assertKept(objects...)
}

func TestWithNoReleaseOnlyTheChartGoes(t *testing.T) {
	s := tenant(t, backendtest.HelmRelease, "")
	s.Kube.PatchStatus(t, s.Object, "status: {history: null, storageNamespace: null}")
	chart := s.Chart()
	assert.Equal(t, namesOf(chart), names(s.requireCleaned(s.delete(""), "").Deleted))
}
