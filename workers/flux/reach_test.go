package flux_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/rbachint"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
)

const hold = "annotations: {lastrites.dev/hold: audit}"

func (s *site) requireHeld(config string, held *kube.Object) {
	s.t.Helper()
	result, err := handler.Clean(s.t.Context(), s.delete("%s", config))
	require.ErrorIs(s.t, err, related.ErrHeld)
	assert.ErrorContains(s.t, err, held.String())
	assert.Empty(s.t, result.Deleted)
}

func TestAHeldDependentStopsEveryDeletion(t *testing.T) {
	s := admin(t, backendtest.Kustomization, "")
	owned := func(name string, owner *kube.Object, more string) *kube.Object {
		return s.Kube.Create(t, `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s,
			ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: %s, uid: %s}], %s}}`, s.Target, name, owner.Name, owner.UID, more)
	}
	objects := s.record(s.ConfigMap("a"), s.ConfigMap("b"))
	held := owned("grandchild", owned("child", objects[1], ""), hold)
	s.requireHeld("", held)

	s.Kube.Patch(t, held, "metadata: {annotations: null}")
	s.requireCleaned(s.delete(""), "")
	s.assertDeleted(objects...)
}

func TestAHoldInsideANamespaceStopsEveryDeletion(t *testing.T) {
	s := admin(t, backendtest.Kustomization, "")
	inner := s.Deploy("v1", "Namespace", testenv.Unique("inner"), "")
	s.record(s.ConfigMap("a"), inner)
	held := s.Kube.Create(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: held, %s}}", inner.Name, hold)
	s.requireHeld("allowKinds: [Namespace]", held)
}

// alone is for a test that defines a kind, which another's listing might see before it is served.
func alone(t *testing.T) *site {
	cluster := testenv.SharedCluster(t)
	return &site{backendtest.Kustomization(t, cluster, "flux-system", cluster.Namespace(t), ""), t}
}

func TestAHoldOnACRDsObjectStopsEveryDeletion(t *testing.T) {
	s := alone(t)
	kind := s.Kube.CRD(t, s.Target+".example.com", "v1", "Widget", "widgets")
	crd, err := s.Kube.Client.Get(t.Context(), kube.CRDs, "", "widgets."+kind.Group)
	require.NoError(t, err)
	s.record(s.ConfigMap("a"), s.Kube.Patch(t, crd, "metadata: {labels: {%s}}", s.Labelled()))
	held := s.Kube.Create(t, "{apiVersion: %s, kind: Widget, metadata: {namespace: %s, name: held, %s}}", kind.APIVersion(), s.Target, hold)
	s.requireHeld("allowKinds: [CustomResourceDefinition]", held)
}

func TestAnOpenShiftProjectCountsAsItsNamespace(t *testing.T) {
	s := alone(t)
	kind := kube.Kind{Group: "project.openshift.io", Version: "v1", Kind: "Project", Resource: "projects"}
	backendtest.Install(t, s.Kube, "", kind)
	s.record(s.Deploy(kind.APIVersion(), kind.Kind, s.Target, ""))
	s.requireRefused(s.delete(""), "allowKinds lacks Namespace")
	held := s.Kube.Create(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: held, %s}}", s.Target, hold)
	s.requireHeld("allowKinds: [Namespace]", held)
}

// asDeployer is a request that lastrites serves with no rights but verbs in the target.
func (s *site) asDeployer(verbs string, probe *kube.Object) workers.Request {
	s.grant(s.delete(""), verbs, probe)
	limited := s.Kube.As(s.t, "system:serviceaccount:"+s.Namespace+":deployer")
	request := s.delete("")
	request.Kubernetes = rightsOf{request.Kubernetes, remove.ReadOnly(limited.Client, catalog.Builtin())}
	return request
}

// rightsOf reads and writes as an administrator, so only the check stands in the way.
type rightsOf struct {
	related.Kubernetes
	limited related.Kubernetes
}

func (r rightsOf) CheckRight(ctx context.Context, verb string, object json.RawMessage) error {
	return r.limited.CheckRight(ctx, verb, object)
}

func TestARightThatWeLackIsRefusedBeforeAnyDeletion(t *testing.T) {
	s := tenant(t, backendtest.Kustomization, "")
	objects := s.record(s.ConfigMap("a"), s.Deploy(rbac, "ClusterRole", s.Target, ""))
	request := s.asDeployer("delete", objects[0])
	request.Config = []byte(`{"adminNamespaces": ["` + s.Namespace + `"]}`)
	s.requireRefused(request, `cannot delete resource "clusterroles"`)
	s.assertKept(objects...)

	_, err := handler.Clean(t.Context(), request)
	assert.ErrorContains(t, rbachint.Explain(err, s.Kind, "flux"), "add rbac.authorization.k8s.io to rbac.backends.flux.deleteGroups")
}

func TestKeepingHistoryNeedsOurRightToPatchFirst(t *testing.T) {
	s := tenant(t, backendtest.HelmRelease, "uninstall: {keepHistory: true}")
	objects := s.record(s.ConfigMap("a"))
	s.requireRefused(s.asDeployer("delete", objects[0]), `cannot patch resource "secrets"`)
	s.assertKept(objects...)
}

func TestAChartInAnotherTenantsNamespaceIsOutOfReach(t *testing.T) {
	s := tenant(t, backendtest.HelmRelease, "")
	objects := s.record(s.ConfigMap("a"))
	chart := s.Kube.Create(t, `{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart,
		metadata: {namespace: %s, name: %s-%s, labels: {%s}}}`, s.Kube.Namespace(t), s.Namespace, s.Name, s.Labelled())
	s.Kube.PatchStatus(t, s.Object, "status: {helmChart: %s/%s}", chart.Namespace, chart.Name)
	s.requireRefused(s.delete(""), "namespaces lacks "+chart.Namespace)
	s.assertKept(append(objects, chart)...)

	s.requireCleaned(s.delete("namespaces: [%s]", chart.Namespace), "")
	s.assertDeleted(chart)
}

func TestAForgedInventoryLearnsNothingOfAnotherNamespace(t *testing.T) {
	s := tenant(t, backendtest.Kustomization, "")
	s.List(s.Kube.Create(t, "{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: theirs}}", s.Kube.Namespace(t)))
	assert.Equal(t, "nothing of it is left to delete", s.requireCleaned(s.delete(""), "").Message)
}

func TestARecordThatWasCutShortStaysOpenWhileAnythingIsLeft(t *testing.T) {
	s := admin(t, backendtest.Kustomization, "")
	objects := s.record(s.ConfigMap("a"), s.ConfigMap("b"))
	var stored task.Task
	stored.Note(s.requireRefused(s.delete("adminNamespaces: []"), "lacks"), false)
	stored.Remaining[1].Name = string(make([]byte, 1<<20))
	stored.Note(workers.Result{}, false)

	result, err := s.retry(s.delete(""), stored.Remaining)
	capitest.RequireFailure(t, err, workers.Refused, "too long to list ConfigMap "+s.Target+"/b")
	assert.Equal(t, namesOf(objects[0]), names(result.Deleted))

	s.Kube.Delete(t, objects[1])
	_, err = s.retry(s.delete(""), stored.Remaining)
	assert.NoError(t, err)
}

// meddling changes the cluster just before each deletion.
type meddling struct {
	related.Kubernetes
	meddle func()
}

func (m meddling) Delete(ctx context.Context, object json.RawMessage) error {
	m.meddle()
	return m.Kubernetes.Delete(ctx, object)
}

func TestMarksThatChangeDuringACleanupAreJudgedAgain(t *testing.T) {
	t.Parallel()
	for metadata, kept := range map[string]bool{
		"labels: {kustomize.toolkit.fluxcd.io/name: other}":          true,
		"annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}": true,
		"annotations: {example.com/heartbeat: now}":                  false,
	} {
		t.Run(metadata, func(t *testing.T) {
			s := admin(t, backendtest.Kustomization, "")
			objects := s.record(s.ConfigMap("a"), s.ConfigMap("b"))
			request := s.delete("")
			request.Kubernetes = meddling{request.Kubernetes, func() { s.Kube.Patch(t, objects[1], "metadata: {%s}", metadata) }}
			s.requireCleaned(request, "")
			assert.Equal(t, kept, s.exists(objects[1]))
		})
	}
}
