package flux_test

import (
	"fmt"
	"path"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/flux"
	"github.com/lastrites/lastrites/workers/workertest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var handler = flux.New()

const (
	rbac       = "rbac.authorization.k8s.io/v1"
	claimSpec  = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	deployment = `spec: {replicas: 0, selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}`
	slow = "metadata: {finalizers: [example.com/slow]}"
)

// site is an owner, and a namespace of its own to deploy to.
type site struct {
	*backendtest.FluxOwner
	t *testing.T
}

type maker = func(t testing.TB, cluster *testenv.Cluster, home, target, spec string) *backendtest.FluxOwner

// admin has its owner in flux-system, as is usual.
func admin(t *testing.T, create maker, spec string) *site {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	return &site{create(t, cluster, "flux-system", cluster.Namespace(t), spec), t}
}

// tenant has its owner beside what it deploys.
func tenant(t *testing.T, create maker, spec string) *site {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	namespace := cluster.Namespace(t)
	return &site{create(t, cluster, namespace, namespace, spec), t}
}

func forBothKinds(t *testing.T, test func(*testing.T, maker)) {
	t.Parallel()
	t.Run("Kustomization", func(t *testing.T) { test(t, backendtest.Kustomization) })
	t.Run("HelmRelease", func(t *testing.T) { test(t, backendtest.HelmRelease) })
}

// record makes objects the owner's by its lists, and returns them with the release's Secret if there is one.
func (s *site) record(objects ...*kube.Object) []*kube.Object {
	if s.Kind.Kind == "HelmRelease" {
		return append(slices.Clone(objects), s.Install(objects...))
	}
	s.List(objects...)
	return objects
}

// elsewhere is a ConfigMap with the owner's marks in a new namespace.
func (s *site) elsewhere() *kube.Object {
	marked := s.ConfigMap("pattern")
	s.Kube.Delete(s.t, marked)
	marked.Namespace = s.Kube.Namespace(s.t)
	return s.Kube.Create(s.t, "%s", backendtest.Manifest(marked))
}

func (s *site) delete(config string, args ...any) workers.Request {
	return backendtest.Delete(s.t, s.Kube, s.Object, fmt.Sprintf(config, args...))
}

func (s *site) exists(object *kube.Object) bool { return backendtest.Exists(s.t, s.Kube, object) }

func (s *site) assertKept(objects ...*kube.Object) {
	s.t.Helper()
	for _, object := range objects {
		assert.True(s.t, s.exists(object), "%s was deleted", object)
	}
}

func (s *site) assertDeleted(objects ...*kube.Object) {
	s.t.Helper()
	for _, object := range objects {
		assert.False(s.t, s.exists(object), "%s was not deleted", object)
	}
}

func (s *site) requireCleaned(request workers.Request, text string) workers.Result {
	s.t.Helper()
	return backendtest.RequireCleaned(s.t, handler, request, text)
}

func (s *site) requireOutcome(request workers.Request, outcome workers.Outcome) workers.Result {
	s.t.Helper()
	result, err := handler.Clean(s.t.Context(), request)
	require.NoError(s.t, err)
	require.Equal(s.t, outcome, result.Outcome, result.Message)
	return result
}

// requireRefused expects the same of the plan.
func (s *site) requireRefused(request workers.Request, text string) workers.Result {
	s.t.Helper()
	_, err := handler.(capability.Planner).Plan(s.t.Context(), request)
	capitest.RequireFailure(s.t, err, workers.Refused, text)
	result, err := handler.Clean(s.t.Context(), request)
	capitest.RequireFailure(s.t, err, workers.Refused, text)
	assert.Empty(s.t, result.Deleted)
	return result
}

func (s *site) retry(request workers.Request, orphans []workers.Resource) (workers.Result, error) {
	return backendtest.Settle(s.t, func() (workers.Result, error) {
		return handler.(capability.Retrier).Retry(s.t.Context(), request, orphans)
	})
}

// grant gives the account "deployer" verbs on everything in the target, and waits until they are in force.
func (s *site) grant(request workers.Request, verbs string, probe *kube.Object) (binding *kube.Object) {
	s.Kube.Create(s.t, `{apiVersion: %s, kind: Role, metadata: {namespace: %s, name: deployer},
		rules: [{apiGroups: ["*"], resources: ["*"], verbs: [%s]}]}`, rbac, s.Target, verbs)
	binding = s.Kube.Create(s.t, `{apiVersion: %s, kind: RoleBinding, metadata: {namespace: %s, name: deployer},
		roleRef: {kind: Role, name: deployer}, subjects: [{kind: ServiceAccount, name: deployer, namespace: %s}]}`, rbac, s.Target, s.Namespace)
	testenv.Eventually(s.t, func(ct *assert.CollectT) {
		allowed, _ := request.Kubernetes.AllowedTo(s.t.Context(), related.Key{Namespace: s.Namespace, Name: "deployer"}, "delete", probe.Body)
		assert.True(ct, allowed)
	})
	return binding
}

func (s *site) account() *kube.Object {
	return s.Kube.Create(s.t, "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: %s, name: deployer}}", s.Namespace)
}

func names(resources []workers.Resource) (list []string) {
	for _, resource := range resources {
		list = append(list, resource.Name)
	}
	return list
}

func namesOf(objects ...*kube.Object) (list []string) {
	for _, object := range objects {
		list = append(list, path.Join(object.Namespace, object.Name))
	}
	return list
}

func TestTheHandlerKeepsTheContract(t *testing.T) {
	forBothKinds(t, func(t *testing.T, create maker) {
		t.Parallel()
		workertest.Run(t, func(t *testing.T) workertest.Fixture {
			s := admin(t, create, "")
			objects := s.record(s.ConfigMap("a"), s.ConfigMap("b"))
			return workertest.Fixture{
				Handler: handler, Request: s.delete(""),
				Exists: func() bool { return slices.ContainsFunc(objects, s.exists) },
				Remove: func() { s.Kube.Delete(t, objects...) },
			}
		})
	})
}

func TestASuspendedOwnerKeepsEverything(t *testing.T) {
	forBothKinds(t, func(t *testing.T, create maker) {
		s := admin(t, create, "suspend: true")
		objects := s.record(s.ConfigMap("a"))
		s.requireCleaned(s.delete(""), "suspended")
		s.assertKept(objects...)
	})
}

func TestATenantReachesOnlyWhatTheConfigAllows(t *testing.T) {
	forBothKinds(t, func(t *testing.T, create maker) {
		s := tenant(t, create, "")
		far, role := s.elsewhere(), s.Deploy(rbac, "ClusterRole", s.Target, "")
		objects := s.record(s.ConfigMap("near"), far, role)
		s.requireRefused(s.delete(""), "namespaces lacks "+far.Namespace)
		s.requireRefused(s.delete("namespaces: ['*']"), "it is cluster-scoped")
		s.assertKept(objects...)

		s.Kube.Delete(t, role)
		s.requireCleaned(s.delete("namespaces: ['%s*']", far.Namespace[:9]), "")
		s.assertDeleted(objects...)
	})
}

func TestFluxSystemIsOnlyTheDefaultAdministrator(t *testing.T) {
	forBothKinds(t, func(t *testing.T, create maker) {
		s := admin(t, create, "")
		objects := s.record(s.ConfigMap("a"))
		s.requireRefused(s.delete("adminNamespaces: []"), "adminNamespaces lacks flux-system")
		s.requireRefused(s.delete("adminNamespaces: [gitops]"), "adminNamespaces lacks flux-system")
		s.assertKept(objects...)
	})
}

func TestWhatHoldsDataNeedsAllowKinds(t *testing.T) {
	forBothKinds(t, func(t *testing.T, create maker) {
		s := admin(t, create, "")
		objects := s.record(s.ConfigMap("a"), s.Deploy("v1", "PersistentVolumeClaim", "data", claimSpec),
			s.Deploy("v1", "Namespace", testenv.Unique("inner"), ""))
		s.requireRefused(s.delete("allowKinds: [Namespace]"), "allowKinds lacks PersistentVolumeClaim")
		s.requireRefused(s.delete("allowKinds: [PersistentVolumeClaim]"), "allowKinds lacks Namespace")
		s.assertKept(objects...)

		_, err := handler.Clean(t.Context(), s.delete("allowKinds: [PersistentVolumeClaim, Namespace]"))
		require.NoError(t, err)
		s.assertDeleted(objects[:3]...)
	})
}

func TestAnAccountMustExistAndHaveTheRight(t *testing.T) {
	for name, given := range map[string]struct{ spec, config string }{
		"from the spec":   {"serviceAccountName: deployer", "defaultServiceAccount: other"},
		"from the config": {"", "defaultServiceAccount: deployer"},
	} {
		t.Run(name, func(t *testing.T) {
			forBothKinds(t, func(t *testing.T, create maker) {
				s := tenant(t, create, given.spec)
				objects := s.record(s.ConfigMap("a"))
				request := s.delete("%s", given.config)
				account := s.account()
				s.requireRefused(request, "may not delete it")

				s.grant(request, "delete", objects[0])
				s.Kube.Delete(t, account)
				assert.Equal(t, namesOf(objects...), names(s.requireRefused(request, "does not exist").Remaining))
				s.assertKept(objects...)

				account = s.account()
				s.requireCleaned(request, "")
				s.assertDeleted(objects...)
				s.Kube.Delete(t, account)
				s.requireCleaned(request, "")
			})
		})
	}
}

func TestARemoteClusterIsRefusedAndNamed(t *testing.T) {
	forBothKinds(t, func(t *testing.T, create maker) {
		s := admin(t, create, "kubeConfig: {secretRef: {name: edge}}")
		objects := s.record(s.ConfigMap("a"))
		request := s.delete("")
		orphans := s.requireRefused(request, "another cluster").Remaining
		assert.Contains(t, orphans, workers.Resource{Type: "ConfigMap", ID: s.Target + "/a", Location: "the remote cluster of " + s.String()})

		backendtest.Strip(t, s.Kube, s.Object)
		_, err := s.retry(request, orphans)
		assert.ErrorContains(t, err, "another cluster")
		s.assertKept(objects...)
	})
}

func TestAHoldOnOneObjectStopsEveryDeletion(t *testing.T) {
	forBothKinds(t, func(t *testing.T, create maker) {
		s := admin(t, create, "")
		objects := s.record(s.ConfigMap("a"), s.ConfigMap("b"))
		s.Kube.Patch(t, objects[len(objects)-1], "metadata: {annotations: {lastrites.dev/hold: audit}}")
		_, err := handler.Clean(t.Context(), s.delete(""))
		assert.ErrorIs(t, err, related.ErrHeld)
		s.assertKept(objects...)
	})
}

func TestAKindThatIsNoLongerDefinedIsGone(t *testing.T) {
	forBothKinds(t, func(t *testing.T, create maker) {
		s := admin(t, create, "")
		kept := s.ConfigMap("a")
		widget := *kept
		widget.Kind = kube.Kind{Group: "removed.example.com", Version: "v1", Kind: "Widget"}
		s.record(&widget, kept)
		s.requireCleaned(s.delete(""), "")
		s.assertDeleted(kept)
	})
}

func TestARetryDeletesWhatWasRecordedAndNoSuccessor(t *testing.T) {
	forBothKinds(t, func(t *testing.T, create maker) {
		s := admin(t, create, "")
		replaced := s.ConfigMap("replaced")
		objects := s.record(s.ConfigMap("a"), replaced)
		orphans := s.requireRefused(s.delete("adminNamespaces: []"), "lacks").Remaining
		request := s.delete("")
		backendtest.Strip(t, s.Kube, s.Object)

		successor := create(t, s.Kube, s.Namespace, s.Target, "")
		_, err := s.retry(request, orphans)
		capitest.RequireFailure(t, err, workers.Refused, "now claims")
		s.assertKept(objects...)

		s.Kube.Delete(t, successor.Object, replaced)
		backendtest.Strip(t, s.Kube, successor.Object)
		s.ConfigMap("replaced")
		result, err := s.retry(request, orphans)
		require.NoError(t, err)
		assert.Equal(t, workers.Cleaned, result.Outcome)
		s.assertKept(replaced)
		s.assertDeleted(slices.Delete(objects, 1, 2)...)
	})
}

func TestOtherKindsFinalizersAndVersionsAreRefused(t *testing.T) {
	s := admin(t, backendtest.Kustomization, "")
	objects := s.record(s.ConfigMap("a"))
	known := s.delete("")
	for _, change := range []func(*workers.Request){
		func(r *workers.Request) { r.Finalizer = "example.com/other" },
		func(r *workers.Request) { r.Object.APIVersion = "example.com/v1" },
		func(r *workers.Request) { r.Object.APIVersion = "kustomize.toolkit.fluxcd.io/v1beta1" },
	} {
		request := known
		change(&request)
		s.requireRefused(request, "does not know")
	}
	s.assertKept(objects...)
}

func TestAConfigsFaultIsNamed(t *testing.T) {
	for config, field := range map[string]string{
		`{"adminNamespaces": ["*"]}`:       "adminNamespaces",
		`{"namespaces": ["team-?"]}`:       "namespaces",
		`{"allowKinds": ["pvc"]}`:          "allowKinds",
		`{"defaultServiceAccount": "a/b"}`: "defaultServiceAccount",
		`{"namespace": "flux-system"}`:     "namespace",
	} {
		assert.ErrorContains(t, handler.(capability.ConfigChecker).CheckConfig([]byte(config)), `"`+field+`"`)
	}
}
