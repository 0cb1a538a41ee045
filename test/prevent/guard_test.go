package prevent_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func policyOf(rules string) string {
	return `{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p}, spec: {rules: [` + rules + `]}}`
}

func (s site) guardRule(more string) string {
	return policyOf(fmt.Sprintf(`{name: r, match: {apiGroups: [%s], finalizers: [%s]}, `+
		`guard: {credentials: true, secrets: [spec.login.name, "spec.more[]"]}, %s}`,
		s.group, scenario.Finalizer, more))
}

func (s site) guard(policy string) *testenv.Service {
	return s.Kube.Serve(s.t, policy, "-n", s.Namespace.Name, "--include-groups", "core,"+s.group)
}

func (s site) secret(name, metadata string) *kube.Object {
	return s.Add("v1", "Secret", name, metadata, "")
}

func (s site) user(name, spec string) *kube.Object {
	return s.Add(s.apiVersion, "Widget", name, finalized, "spec: {"+spec+"}")
}

func unmarked(object *kube.Object) bool {
	return !has(marks.GuardFinalizer)(object) && len(object.Labels)+len(object.Annotations) == 0
}

func TestASecretOutlivesItsUsersInADeletedNamespace(t *testing.T) {
	s := newSite(t)
	first, second := s.user("first", "login: {name: login}"), s.user("second", "more: [login]")
	service := s.guard(s.guardRule(""))
	login := s.secret("login", "")
	s.await(login, func(secret *kube.Object) bool { return len(marks.GuardUsers(secret)) == 2 })

	namespace := s.DeleteNamespace()
	assert.Regexp(t, `(?s)needed by Widget first.*needed by Widget second`, s.must("explain secret/login -n "+namespace.Name))
	assert.Contains(t, s.must("guard list -n "+namespace.Name), "widget/first, widget/second")
	assert.NotContains(t, service.Must(t, "tasks", "list"), marks.GuardFinalizer, "it is never a task")
	assert.Contains(t, s.must("resolve secret/login --strip --dry-run -n "+namespace.Name+" --allow-protected "+marks.GuardFinalizer),
		"the credential guard removes it")

	s.Kube.Patch(t, first, "{metadata: {finalizers: []}}")
	s.await(login, func(secret *kube.Object) bool { return len(marks.GuardUsers(secret)) == 1 })
	s.Kube.Patch(t, second, "{metadata: {finalizers: []}}")
	s.Kube.AwaitGone(t, login, namespace)
}

func TestTheGuardFollowsReferencesAndPolicy(t *testing.T) {
	s := newSite(t)
	old, next, namesake := s.secret("old", "finalizers: [example.com/theirs]"), s.secret("next", ""), s.secret("namesake", "")
	s.user("foreign", "login: {name: namesake, namespace: kube-system}")
	user := s.user("user", "login: {name: old}")
	service := s.guard(s.guardRule(""))
	s.await(old, has(marks.GuardFinalizer))

	s.Kube.Patch(t, user, "{spec: {login: {name: next}}}")
	s.await(old, unmarked)
	s.await(next, has(marks.GuardFinalizer))
	assert.Equal(t, old.Finalizers, s.Kube.Get(t, old).Finalizers)
	assert.Equal(t, namesake.ResourceVersion, s.Kube.Get(t, namesake).ResourceVersion)
	s.Kube.Delete(t, next)
	assert.Contains(t, s.must("explain secret/next -n "+next.Namespace), "keeps it for the cleanup of Widget")

	// A typing error in the policy must not cost the credentials.
	service.SetPolicy(t, "rules: [")
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, page := service.HTTP("/metrics")
		assert.Contains(ct, page, `lastrites_policy_valid{policy="p"} 0`)
	})
	s.user("witness", "login: {name: namesake}")
	s.await(namesake, has(marks.GuardFinalizer))
	s.Kube.Get(t, next)

	service.SetPolicy(t, policyOf(`{name: r, match: {finalizers: [example.com/another]}}`))
	s.Kube.AwaitGone(t, next)
	s.await(namesake, unmarked)
}

func TestTheGuardWatchesAgainWhenARuleComesBackDuringAFailure(t *testing.T) {
	s := newSite(t)
	target, err := url.Parse(s.Kube.Config.Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(s.Kube.Config)
	require.NoError(t, err)
	var failing, failed atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if failing.Load() && r.URL.Query().Get("labelSelector") == marks.GuardLabel {
			failed.Store(true)
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	proxied := *s.Kube
	proxied.Kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, controlplane.WriteKubeconfig(&rest.Config{Host: server.URL}, proxied.Kubeconfig))
	service := proxied.Serve(t, s.guardRule(""), "-n", s.Namespace.Name, "--include-groups", "core,"+s.group)
	s.user("first", "login: {name: first}")
	s.await(s.secret("first", ""), has(marks.GuardFinalizer))

	failing.Store(true)
	service.SetPolicy(t, policyOf(`{name: r, match: {finalizers: [example.com/another]}}`))
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.True(ct, failed.Load()) })
	service.SetPolicy(t, s.guardRule(""))

	s.user("second", "login: {name: second}")
	s.await(s.secret("second", ""), has(marks.GuardFinalizer))
}

func TestAnOwnerIsNotKeptWaitingByItsOwnGuardedSecret(t *testing.T) {
	s := newSite(t)
	user := s.user("user", "login: {name: login}")
	login := s.secret("login", scenario.OwnedBy(user))
	s.guard(s.guardRule("after: 0s, onDeadLetter: {action: Strip, reasons: [NoHandler]}"))
	s.await(login, has(marks.GuardFinalizer))
	s.Kube.Delete(t, login, user)
	s.Kube.AwaitGone(t, user, login)
}

func TestTerraformStateAndItsLockAreGuarded(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	stack := backendtest.NewStack(t, cluster).Apply()
	stack.Object("network", "")
	service := cluster.Serve(t, policyOf(`{name: r, match: {apiGroups: [tf.galleybytes.com], finalizers: ["*"]}, guard: {credentials: true}}`),
		"-n", stack.Namespace, "--include-groups", "tf.galleybytes.com")
	list := func() string { return cluster.Lastrites(t, "guard", "list", "-n", stack.Namespace).Stdout }
	testenv.Until(t, func(ct *assert.CollectT) {
		assert.Regexp(ct, `(?s)secret/cloud-login.*secret/tfstate-default-network.*lease/lock-tfstate-default-network`, list())
	})

	service.Stop(t)
	assert.Contains(t, cluster.Lastrites(t, "guard", "release", "--all", "-n", stack.Namespace).Stderr, "pass --yes")
	assert.Zero(t, cluster.Lastrites(t, "guard", "release", "secret/cloud-login", "-n", stack.Namespace).ExitCode)
	assert.Equal(t, 3, strings.Count(list(), "\n"))
	assert.Zero(t, cluster.Lastrites(t, "guard", "release", "--all", "--yes", "-n", stack.Namespace).ExitCode)
	assert.Empty(t, list())
}

func TestNoOrderOfEventsLeavesTheFinalizerBehind(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s, random := newSite(t), rand.New(rand.NewPCG(seed, 7))
			service := s.guard(s.guardRule(""))
			var users, secrets []*kube.Object
			for i := range 6 {
				secrets = append(secrets, s.secret(fmt.Sprint("s", i), ""))
				users = append(users, s.user(fmt.Sprint("u", i), fmt.Sprintf("login: {name: s%d}", i)))
			}
			s.await(secrets[5], has(marks.GuardFinalizer))

			// What an event acts on may have gone already.
			patch := func(object *kube.Object, text string) {
				_, _ = s.Kube.Client.MergePatch(t.Context(), object, json.RawMessage(text))
			}
			remove := func(object *kube.Object) {
				_, _ = kube.Do(t.Context(), object.Kind.Request(s.Kube.Client.REST.Delete(), object.Namespace).Name(object.Name))
			}
			crash := func() {
				if service.Running() {
					service.Kill(t)
				}
			}
			events := []func(){crash, crash, func() { remove(s.crd) }}
			for i, user := range users {
				secret := secrets[i]
				events = append(events,
					func() { remove(secret) }, func() { remove(user) },
					func() { patch(user, `{"metadata":{"finalizers":null}}`) },
					func() { patch(user, fmt.Sprintf(`{"spec":{"login":{"name":"s%d"}}}`, (i+1)%6)) },
					func() { patch(secret, `{"metadata":{"labels":null,"annotations":null}}`) })
			}
			random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
			for _, event := range events {
				if !service.Running() && random.IntN(4) == 0 {
					service.Start(t)
				}
				event()
			}
			if !service.Running() {
				service.Start(t)
			}
			s.Kube.AwaitGone(t, secrets...)
		})
	}
}
