package argocd_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/argocd"
	"github.com/lastrites/lastrites/workers/workertest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	cascade    = backendtest.ArgoCascade
	background = cascade + "/background"
	anything   = "destinations: [{server: '*', namespace: '*'}], clusterResourceWhitelist: [{group: '*', kind: '*'}]"
	stuck      = "finalizers: [example.com/slow]"
)

// handler is shared, as in the service, so that the tests share listings too.
var handler = argocd.New()

type site struct {
	*backendtest.Argo
	t       *testing.T
	cluster *testenv.Cluster
}

func newSite(t *testing.T) site {
	t.Parallel()
	return soleSite(t)
}

func soleSite(t *testing.T) site {
	cluster := testenv.SharedCluster(t)
	return site{backendtest.NewArgo(t, cluster, cluster.Namespace(t)), t, cluster}
}

// request deletes the Application.
func (s site) request(app *kube.Object, config string) workers.Request {
	return backendtest.Delete(s.t, s.cluster, app, fmt.Sprintf("{namespace: %s, %s}", s.Home, config))
}

func (s site) cleaned(req workers.Request) workers.Result {
	s.t.Helper()
	return backendtest.RequireCleaned(s.t, handler, req, "is left to delete")
}

// refused expects the same answer of the plan, and nothing deleted.
func (s site) refused(req workers.Request, text string) workers.Result {
	s.t.Helper()
	_, err := handler.(capability.Planner).Plan(s.t.Context(), req)
	assert.ErrorContains(s.t, err, text)
	result, err := handler.Clean(s.t.Context(), req)
	var failure *workers.Error
	require.ErrorAs(s.t, err, &failure)
	assert.Equal(s.t, workers.Refused, failure.Reason)
	assert.ErrorContains(s.t, err, text)
	assert.Empty(s.t, result.Deleted)
	return result
}

func (s site) pending(req workers.Request, text string) {
	s.t.Helper()
	result, err := handler.Clean(s.t.Context(), req)
	require.NoError(s.t, err)
	assert.Equal(s.t, workers.Pending, result.Outcome)
	assert.Contains(s.t, result.Message, text)
}

func (s site) live(objects ...*kube.Object) {
	s.t.Helper()
	for _, object := range objects {
		assert.True(s.t, backendtest.Exists(s.t, s.cluster, object), "%s was deleted", object)
	}
}

// gone does not wait: a cleanup that has ended has left nothing terminating.
func (s site) gone(objects ...*kube.Object) {
	s.t.Helper()
	for _, object := range objects {
		_, err := s.cluster.Client.Get(s.t.Context(), object.Kind, object.Namespace, object.Name)
		assert.True(s.t, kube.Absent(err), "%s is still there", object)
	}
}

func (s site) settings(data string, args ...any) *kube.Object {
	return s.cluster.Create(s.t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: argocd-cm}, data: {%s}}",
		s.Home, fmt.Sprintf(data, args...))
}

func (s site) register(data string, args ...any) {
	s.cluster.Create(s.t, "{apiVersion: v1, kind: Secret, metadata: {namespace: %s, generateName: cluster-,"+
		" labels: {argocd.argoproj.io/secret-type: cluster}}, stringData: {%s}}", s.Home, fmt.Sprintf(data, args...))
}

func (s site) configMapIn(namespace string) *kube.Object {
	return s.cluster.Create(s.t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, generateName: other-}}", namespace)
}

func (s site) clusterRole() *kube.Object {
	return s.cluster.Create(s.t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'shop:%s'}}", s.Instance)
}

func names(resources []workers.Resource) (all []string) {
	for _, resource := range resources {
		all = append(all, resource.Type+" "+resource.Name)
	}
	return all
}

func TestTheCascadeDeletesWhatIsMarkedWhateverTheStatusLists(t *testing.T) {
	s := newSite(t)
	s.Project(anything)
	web, role := s.Workload("Deployment", "web", ""), s.Track(s.clusterRole())
	elsewhere := s.Track(s.configMapIn(s.cluster.Namespace(t)))
	req := s.request(s.Application(cascade, web), "")

	planned, err := handler.(capability.Planner).Plan(t.Context(), req)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{
		"Deployment.apps " + s.Target + "/web", "ClusterRole.rbac.authorization.k8s.io " + role.Name,
		"ConfigMap " + elsewhere.Namespace + "/" + elsewhere.Name,
	}, names(planned))
	s.live(web, role, elsewhere)

	assert.Empty(t, s.cleaned(req).Remaining)
	s.gone(web, role, elsewhere)
}

func TestWhatArgoCDKeepsIsKept(t *testing.T) {
	s := newSite(t)
	s.Project(anything)
	s.settings("resource.exclusions: '[{apiGroups: [apps], kinds: [StatefulSet]}]'")
	owner := s.ConfigMap("owner", "")
	create := func(kind, rest string) *kube.Object {
		return s.Track(s.cluster.Create(t, "{%s, metadata: {namespace: %s, name: kept}, %s}", kind, s.Target, rest))
	}
	crd, err := s.cluster.Client.Get(t.Context(), kube.CRDs, "", "appprojects.argoproj.io")
	require.NoError(t, err)
	kept := []*kube.Object{
		s.Member("option", "annotations: {argocd.argoproj.io/sync-options: 'Prune=false, Delete=false'}"),
		s.Member("policy", "annotations: {helm.sh/resource-policy: keep}"),
		s.Track(s.ConfigMap("owned", "ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %s}]", owner.UID)),
		s.Workload("StatefulSet", "excluded", ""),
		create("apiVersion: v1, kind: Endpoints", ""),
		create("apiVersion: coordination.k8s.io/v1, kind: Lease", ""),
		s.Track(crd),
	}
	member := s.Member("member", "annotations: {argocd.argoproj.io/sync-options: Prune=false}")

	result := s.cleaned(s.request(s.Track(s.Application(background, kept...)), "allowKinds: [CustomResourceDefinition]"))
	assert.Contains(t, result.Message, "kept 5 objects on purpose")
	assert.Empty(t, result.Remaining)
	s.gone(member)
	s.live(kept...)
}

func TestTheApplicationsDeleteOptionYieldsToAnObjectsOwn(t *testing.T) {
	s := newSite(t)
	s.OwnProject()
	kept, member := s.Member("kept", ""), s.Member("member", "annotations: {argocd.argoproj.io/sync-options: Delete=true}")
	s.cleaned(s.request(s.cluster.Patch(t, s.Application(background), "spec: {syncPolicy: {syncOptions: [Delete=false]}}"), ""))
	s.gone(member)
	s.live(kept)
}

func TestAWaveWaitsForTheHigherOnesAndForWhatIsTerminating(t *testing.T) {
	s := newSite(t)
	s.OwnProject()
	early := s.Member("early", stuck+", annotations: {argocd.argoproj.io/sync-wave: '-5'}")
	high := s.Member("high", stuck+", annotations: {argocd.argoproj.io/sync-wave: '10', helm.sh/hook-weight: '-1'}")
	weighted, plain := s.Member("weighted", stuck+", annotations: {helm.sh/hook-weight: '2'}"), s.Member("plain", "")
	s.cluster.Delete(t, early)
	req := s.request(s.Application(background), "")

	order := []*kube.Object{early, high, weighted, plain}
	for i, awaited := range order[:3] {
		s.pending(req, "/"+awaited.Name+" to go")
		s.live(order[i+1:]...)
		backendtest.Strip(t, s.cluster, awaited)
	}
	s.cleaned(req)
	s.gone(plain)
}

func TestAWaveThatWasCutOffGoesOn(t *testing.T) {
	s := newSite(t)
	s.OwnProject()
	begun, rest := s.Member("begun", stuck), s.Member("rest", "")
	s.cluster.Delete(t, begun)
	s.pending(s.request(s.Application(background), ""), "begun to go")
	s.gone(rest)
}

func TestPropagationFollowsTheFinalizer(t *testing.T) {
	t.Parallel()
	for finalizer, waits := range map[string]bool{cascade: true, cascade + "/foreground": true, background: false} {
		t.Run(finalizer, func(t *testing.T) {
			s := newSite(t)
			s.OwnProject()
			member := s.Member("member", stuck)
			child := s.ConfigMap("child", stuck+
				", ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: member, uid: %s, blockOwnerDeletion: true}]", member.UID)
			req := s.request(s.Application(finalizer), "")
			s.pending(req, "member to go")
			if !waits {
				assert.Equal(t, member.Finalizers, s.cluster.Get(t, member).Finalizers)
				return
			}
			// Only a foreground deletion reaches the dependents of an owner that is still there.
			testenv.Eventually(t, func(ct *assert.CollectT) { assert.True(ct, s.cluster.Get(t, child).Terminating()) })
		})
	}
}

func TestDataNeedsAllowKindsBeforeAnythingIsDeleted(t *testing.T) {
	s := newSite(t)
	s.Project(anything)
	first, claim := s.Member("first", "annotations: {argocd.argoproj.io/sync-wave: '9'}"), s.Claim("data")
	set := s.Workload("StatefulSet", "db", "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, volumeClaimTemplates:"+
		" [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]")
	namespace := s.Track(s.cluster.Create(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", s.Instance))
	app := s.Application(background)

	assert.Len(t, s.refused(s.request(app, ""), "/data: the config's allowKinds lacks PersistentVolumeClaim").Remaining, 4)
	s.refused(s.request(app, "allowKinds: [Namespace]"), "/db: its claims go with it")
	s.refused(s.request(app, "allowKinds: [PersistentVolumeClaim]"), "allowKinds lacks Namespace")
	s.live(first, claim, set, namespace)

	s.pending(s.request(app, "allowKinds: [Namespace, PersistentVolumeClaim]"), "to go")
	s.cluster.AwaitGone(t, first, claim, set)
	assert.False(t, backendtest.Exists(t, s.cluster, namespace))
}

func TestOneHoldStopsTheWholeCascade(t *testing.T) {
	s := newSite(t)
	s.OwnProject()
	first := s.Member("first", "annotations: {argocd.argoproj.io/sync-wave: '9'}")
	held := s.Member("held", "annotations: {lastrites.dev/hold: audit}")
	_, err := handler.Clean(t.Context(), s.request(s.Application(background), ""))
	assert.ErrorIs(t, err, related.ErrHeld)
	s.live(first, held)
}

func TestAConfirmationHasToFollowTheDeletion(t *testing.T) {
	s := newSite(t)
	s.OwnProject()
	other, asking := s.Member("other", ""), s.Member("asking", "annotations: {argocd.argoproj.io/sync-options: Delete=confirm}")
	app := s.Application(background)
	approvedAt := func(when time.Time) workers.Request {
		const approval = "metadata: {annotations: {argocd.argoproj.io/deletion-approved: '%s'}}"
		return s.request(s.cluster.Patch(t, app, approval, when.Format(time.RFC3339)), "")
	}
	s.refused(approvedAt(time.Now().Add(-time.Hour)), "/asking: its deletion has to be confirmed")
	s.live(other, asking)
	s.cleaned(approvedAt(time.Now()))
	s.gone(other, asking)
}

func TestHooksAndSyncsComeFirst(t *testing.T) {
	s := newSite(t)
	s.OwnProject()
	member := s.Member("member", "")
	const hooks = "pre-delete-finalizer.argocd.argoproj.io"
	app := s.Application(background + ", " + hooks)
	req := s.request(app, "")
	s.pending(req, "PreDelete hooks")
	_, err := handler.(capability.Retrier).Retry(t.Context(), req, nil)
	assert.ErrorContains(t, err, "never ran")
	req.Finalizer = hooks
	s.refused(req, "only Argo CD can run")

	s.refused(s.request(s.cluster.Patch(t, app, "{metadata: {finalizers: [%s]}, operation: {sync: {}}}", background), ""), "has not ended")
	s.live(member)
	s.cleaned(s.request(s.cluster.Patch(t, app, "operation: null"), ""))
	s.gone(member)
}

func TestItsOwnProjectGoesLast(t *testing.T) {
	s := newSite(t)
	project, member := s.Track(s.Project(anything)), s.Member("member", stuck)
	req := s.request(s.Application(background), "")
	s.pending(req, "member to go")
	s.live(project)
	backendtest.Strip(t, s.cluster, member)
	s.cleaned(req)
	s.gone(project)
}

func TestARetryDeletesOnlyWhatWasRecorded(t *testing.T) {
	s := newSite(t)
	s.OwnProject()
	claim, replaced := s.Claim("data"), s.Member("replaced", "")
	app := s.Application(background)
	req := s.request(app, "allowKinds: [PersistentVolumeClaim]")
	orphans := s.refused(s.request(app, ""), "allowKinds").Remaining
	backendtest.Strip(t, s.cluster, app)
	s.cluster.Delete(t, replaced)
	replaced, later := s.Member("replaced", ""), s.Member("later", "")
	retry := func() (workers.Result, error) { return handler.(capability.Retrier).Retry(t.Context(), req, orphans) }

	successor := s.Application("")
	_, err := retry()
	assert.ErrorContains(t, err, "now claims these resources")
	s.live(claim)

	s.cluster.Delete(t, successor)
	result, err := backendtest.Settle(t, retry)
	require.NoError(t, err)
	assert.Contains(t, result.Message, "/later")
	s.gone(claim)
	s.live(replaced, later)
}

func TestARetryProvesWhatOnlyTheStatusNamed(t *testing.T) {
	s := newSite(t)
	member, victim := s.Member("member", ""), s.ConfigMap("victim", "")
	app := s.Application(background, member, victim)
	req := s.request(app, "")
	orphans := s.refused(req, "which sets its limits, does not exist").Remaining
	backendtest.Strip(t, s.cluster, app)

	s.OwnProject()
	_, err := backendtest.Settle(t, func() (workers.Result, error) { return handler.(capability.Retrier).Retry(t.Context(), req, orphans) })
	require.NoError(t, err)
	s.gone(member)
	s.live(victim)
}

// It runs alone, since every other test would see the dead API.
func TestAnAPIThatCannotBeListedMayHoldMembers(t *testing.T) {
	s := soleSite(t)
	undiscovered := func(want int) {
		testenv.Eventually(t, func(ct *assert.CollectT) {
			found, err := s.cluster.Client.Discover(t.Context())
			assert.NoError(ct, err)
			assert.Len(ct, found.Failed, want)
		})
	}
	for _, group := range []string{"dead.example.com", "external.metrics.k8s.io"} {
		s.cluster.Create(t, "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.%s}, spec: {group: %[1]s,"+
			" version: v1, groupPriorityMinimum: 100, versionPriority: 1, service: {namespace: %s, name: gone}}}", group, s.Home)
	}
	defer func() {
		_, err := s.cluster.Kubectl(t, "delete", "apiservice", "v1.dead.example.com", "v1.external.metrics.k8s.io")
		require.NoError(t, err)
		undiscovered(0)
	}()
	undiscovered(2)
	project, member := s.Project("destinations: [{server: '*', namespace: '*'}]"), s.Member("member", "")
	req := s.request(s.Application(background), "")

	result, err := handler.Clean(t.Context(), req)
	assert.ErrorContains(t, err, "dead.example.com")
	assert.Len(t, result.Remaining, 1)
	s.live(member)

	s.cluster.Patch(t, project, "spec: {namespaceResourceBlacklist: [{group: dead.example.com, kind: '*'}]}")
	s.cleaned(req)
	s.gone(member)
}

func TestACrashAfterEachDeletionLosesNothing(t *testing.T) {
	s := newSite(t)
	s.OwnProject()
	first, second := s.Member("first", ""), s.Member("second", "")
	assert.Equal(t, 2, backendtest.CleanWithCrashes(t, argocd.New(), s.request(s.Application(background), "")))
	s.gone(first, second)
}

func TestConformance(t *testing.T) {
	t.Parallel()
	workertest.Run(t, func(t *testing.T) workertest.Fixture {
		s := newSite(t)
		s.OwnProject()
		member := s.Member("member", "")
		return workertest.Fixture{
			Handler: handler, Request: s.request(s.Application(cascade), ""),
			Exists: func() bool { return backendtest.Exists(t, s.cluster, member) },
			Remove: func() { s.cluster.Delete(t, member) },
		}
	})
}

func TestAConfigErrorNamesTheField(t *testing.T) {
	for config, text := range map[string]string{
		`{"namespace": "argo*"}`:            `"namespace" takes exact names`,
		`{"trackingMethod": "labels"}`:      `"trackingMethod" takes annotation`,
		`{"allowKinds": ["pvc"]}`:           `"allowKinds" takes CustomResourceDefinition, Namespace`,
		`{"instanceLabelKey": "a b"}`:       `"instanceLabelKey"`,
		`{"applicationNamespaces": ["a?"]}`: `"applicationNamespaces"`,
	} {
		assert.ErrorContains(t, handler.(capability.ConfigChecker).CheckConfig([]byte(config)), text)
	}
}
