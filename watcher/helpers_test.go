package watcher_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/watcher"
)

func TestMain(m *testing.M) {
	if kubeconfig := os.Getenv(aloneVariable); kubeconfig != "" {
		log.Fatal(watchAlone(kubeconfig))
	}
	// These tests wait far more than they compute. The command line still wins.
	if err := flag.Set("test.parallel", "32"); err != nil {
		log.Fatal(err)
	}
	testenv.Main(m)
}

const (
	deleting = "Deleting"
	gone     = "Gone"
	lost     = "Lost"
)

type call struct {
	method string
	watcher.Deletion
}

// recording is a watcher with everything that it reported, logged and asked for.
type recording struct {
	*watcher.Watcher
	// gate holds every request back while it is locked.
	gate sync.RWMutex

	mu       sync.Mutex
	calls    []call
	log      bytes.Buffer
	failed   []string
	requests []*url.URL
}

func (r *recording) Deleting(d watcher.Deletion) { record(r, &r.calls, call{deleting, d}) }
func (r *recording) Gone(d watcher.Deletion)     { record(r, &r.calls, call{gone, d}) }
func (r *recording) Lost(d watcher.Deletion)     { record(r, &r.calls, call{lost, d}) }

func record[T any](r *recording, list *[]T, item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, item)
}

func recorded[T any](r *recording, list *[]T, keep func(T) bool) []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(*list), func(item T) bool { return !keep(item) })
}

func (r *recording) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func prepare(t testing.TB, cluster *testenv.Cluster, config watcher.Config) *recording {
	t.Helper()
	r := &recording{}
	config.REST = rest.CopyConfig(cluster.Config)
	config.REST.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			record(r, &r.requests, request.URL)
			r.gate.RLock()
			r.gate.RUnlock() //nolint:staticcheck // Passing the gate is all there is to do.
			return next.RoundTrip(request)
		})
	})
	config.Logger = slog.New(slog.NewTextHandler(r, nil))
	config.OnError = func(resource string) { record(r, &r.failed, resource) }
	var err error
	r.Watcher, err = watcher.New(config, r)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(strings.Join(r.lines(), ""))
		}
	})
	return r
}

// start returns a watcher that is ready.
func start(t testing.TB, cluster *testenv.Cluster, config watcher.Config) *recording {
	t.Helper()
	r := prepare(t, cluster, config)
	t.Cleanup(run(t, r.Watcher))
	return r
}

func run(t testing.TB, w *watcher.Watcher) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx) }()
	select {
	case <-w.Ready():
	case err := <-ended:
		require.FailNow(t, "the watcher ended before it was ready", "%v", err)
	case <-time.After(testenv.Patience):
		require.FailNow(t, "the watcher never became ready")
	}
	return func() {
		cancel()
		assert.NoError(t, <-ended)
	}
}

func (r *recording) about(object *kube.Object) []call {
	return recorded(r, &r.calls, func(c call) bool { return c.Object.UID == string(object.UID) })
}

func (r *recording) methods(object *kube.Object) []string {
	var methods []string
	for _, c := range r.about(object) {
		methods = append(methods, c.method)
	}
	return methods
}

// await waits until exactly these calls were made about an object, and returns the last.
func (r *recording) await(t testing.TB, object *kube.Object, methods ...string) watcher.Deletion {
	t.Helper()
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.GreaterOrEqual(ct, len(r.about(object)), len(methods), object) })
	require.Equal(t, methods, r.methods(object), object)
	return r.about(object)[len(methods)-1].Deletion
}

// awaitWatching waits until a kind that has been listed has an open watch.
func (r *recording) awaitWatching(t testing.TB, cluster *testenv.Cluster, kind kube.Kind) {
	t.Helper()
	probe := stuck(t, cluster, kind, "default")
	r.await(t, probe, deleting)
	release(t, cluster, probe)
	r.await(t, probe, deleting, gone)
}

// lines are the logged lines that have every part.
func (r *recording) lines(parts ...string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(strings.Lines(r.log.String())), func(line string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
}

func (r *recording) awaitLine(t testing.TB, parts ...string) {
	t.Helper()
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.NotEmpty(ct, r.lines(parts...), parts) })
}

func (r *recording) awaitFailures(t testing.TB, resource string, count int) {
	t.Helper()
	testenv.Eventually(t, func(ct *assert.CollectT) {
		assert.GreaterOrEqual(ct, len(recorded(r, &r.failed, func(failed string) bool { return failed == resource })), count)
	})
}

func (r *recording) lists(kind kube.Kind) []*url.URL   { return r.asked(kind, isList) }
func (r *recording) watches(kind kube.Kind) []*url.URL { return r.asked(kind, isWatch) }

func isList(u *url.URL) bool  { return u.Query().Has("limit") }
func isWatch(u *url.URL) bool { return u.Query().Has("watch") }

func (r *recording) asked(kind kube.Kind, is func(*url.URL) bool) []*url.URL {
	return recorded(r, &r.requests, func(u *url.URL) bool {
		return strings.Contains(u.Path, kind.Group) && strings.HasSuffix(u.Path, "/"+kind.Resource) && is(u)
	})
}

var (
	configMaps   = kube.Kind{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true}
	clusterRoles = kube.Kind{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "ClusterRole", Resource: "clusterroles"}
)

// newWidgets defines a kind in a group of its own.
func newWidgets(t testing.TB, cluster *testenv.Cluster) kube.Kind {
	t.Helper()
	return cluster.CRD(t, testenv.Unique("test")+".example.com", "v1", "Widget", "widgets")
}

func definition(kind kube.Kind) *kube.Object {
	crd := &kube.Object{Kind: kube.CRDs}
	crd.Name = kind.String()
	return crd
}

// serve sets a CRD's served versions. Objects stay stored at v1.
func serve(t testing.TB, cluster *testenv.Cluster, kind kube.Kind, served ...string) {
	t.Helper()
	var versions []string
	for _, name := range []string{"v1alpha1", "v1", "v2"} {
		versions = append(versions, fmt.Sprintf(
			"{name: %s, served: %t, storage: %t, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}",
			name, slices.Contains(served, name), name == "v1"))
	}
	cluster.Patch(t, definition(kind), "spec: {versions: [%s]}", strings.Join(versions, ", "))
}

func finalized(t testing.TB, cluster *testenv.Cluster, kind kube.Kind, namespace string) *kube.Object {
	t.Helper()
	return cluster.Create(t, "{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %q, finalizers: [example.com/cleanup]}}",
		kind.APIVersion(), kind.Kind, testenv.Unique("stuck"), namespace)
}

func stuck(t testing.TB, cluster *testenv.Cluster, kind kube.Kind, namespace string) *kube.Object {
	t.Helper()
	object := finalized(t, cluster, kind, namespace)
	cluster.Delete(t, object)
	return object
}

func release(t testing.TB, cluster *testenv.Cluster, object *kube.Object) {
	t.Helper()
	cluster.Patch(t, object, "metadata: {finalizers: null}")
}

// grant binds one rule to a user, in a namespace or, if that is empty, everywhere.
func grant(t testing.TB, cluster *testenv.Cluster, user, namespace, rule string) (binding *kube.Object) {
	t.Helper()
	role := "Role"
	if namespace == "" {
		role = "ClusterRole"
	}
	return cluster.Create(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: %[1]s
metadata: {name: %[2]s, namespace: %[3]q}
rules: [{%[4]s}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: %[1]sBinding
metadata: {name: %[2]s, namespace: %[3]q}
roleRef: {kind: %[1]s, name: %[2]s}
subjects: [{kind: User, name: %[5]s}]`, role, testenv.Unique("role"), namespace, rule, user)
}

func reading(group, resource string) string {
	return fmt.Sprintf("apiGroups: [%q], resources: [%q], verbs: [list, watch]", group, resource)
}

// awaitListable waits until a user can list a kind.
func awaitListable(t testing.TB, user *testenv.Cluster, kind kube.Kind, namespace string) {
	t.Helper()
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, err := user.Client.ListMetadata(t.Context(), kind, kube.Query{Namespace: namespace})
		assert.NoError(ct, err)
	})
}
