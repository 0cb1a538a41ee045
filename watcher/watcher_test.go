package watcher_test

import (
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/watcher"
)

func TestADeletionIsReportedFromStartToEnd(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	namespace := cluster.Namespace(t)
	owner := cluster.Create(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: owner, namespace: %s}}", namespace)
	web := cluster.Create(t, `
apiVersion: v1
kind: ReplicationController
metadata:
  name: web
  namespace: %s
  finalizers: [example.com/a, example.com/b]
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %s}]
spec: {replicas: 0, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}`, namespace, owner.UID)
	cluster.DeleteWith(t, web, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})

	r := start(t, cluster, watcher.Config{Groups: []string{"core"}})
	require.NoError(t, r.Healthy())
	first := r.await(t, web, deleting)
	assert.Equal(t, watcher.Deletion{
		Object: web.Reference(), Resource: "replicationcontrollers", Timestamp: cluster.Get(t, web).DeletionTimestamp.UTC(),
		Finalizers: []string{"example.com/a", "example.com/b"}, Owners: web.OwnerReferences, Revision: first.Revision,
	}, first)
	second := start(t, cluster, watcher.Config{Namespaces: []string{namespace}})
	assert.Equal(t, first, second.await(t, web, deleting), "a second watcher agrees")

	expected, last := []string{deleting}, first
	for i, change := range []string{
		"metadata: {labels: {team: a}}", "metadata: {annotations: {lastrites.dev/hold: wait}}",
		"metadata: {finalizers: [example.com/b]}", "metadata: {ownerReferences: null}", "spec: {minReadySeconds: 5}",
	} {
		cluster.PatchStatus(t, web, "status: {replicas: %d}", i+1)
		cluster.Patch(t, web, "%s", change)
		expected = append(expected, deleting)
		next := r.await(t, web, expected...)
		assert.NotEqual(t, last.Revision, next.Revision, change)
		last = next
	}

	release(t, cluster, web)
	assert.Equal(t, last, r.await(t, web, append(expected, gone)...))
	assert.Empty(t, r.lines("Cannot"))
}

func TestANamespaceIsHeldByBothOfItsLists(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	namespace := cluster.Create(t, `
{apiVersion: v1, kind: Namespace, metadata: {name: %s, finalizers: [example.com/a]}, spec: {finalizers: [example.com/a, example.com/b]}}`,
		testenv.Unique("test"))
	finalized(t, cluster, configMaps, namespace.Name)
	r := start(t, cluster, watcher.Config{Groups: []string{""}})

	cluster.Delete(t, namespace)

	assert.Equal(t, []string{"example.com/a", "example.com/b", "kubernetes"}, r.await(t, namespace, deleting).Finalizers)
}

func TestAnEventIsReportedOnceThoughTwoGroupsServeIt(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	event := cluster.Create(t, `
{apiVersion: v1, kind: Event, metadata: {name: e, namespace: %[1]s, finalizers: [example.com/a]}, involvedObject: {namespace: %[1]s}}`,
		cluster.Namespace(t))
	cluster.Delete(t, event)

	both := start(t, cluster, watcher.Config{Groups: []string{"core", "events.k8s.io"}})
	assert.Equal(t, "v1", both.await(t, event, deleting).Object.APIVersion)
	assert.Empty(t, both.lists(kube.Kind{Group: "events.k8s.io", Resource: "events"}))

	aliasOnly := start(t, cluster, watcher.Config{Groups: []string{"events.k8s.io"}})
	assert.Equal(t, "events.k8s.io/v1", aliasOnly.await(t, event, deleting).Object.APIVersion)
}

func TestHealthyObjectsAreListedInPagesAndNotKept(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	namespace := cluster.Namespace(t)
	fill(t, cluster, namespace, 0, 520)
	onLastPage := stuck(t, cluster, configMaps, namespace)

	r := prepare(t, cluster, watcher.Config{Namespaces: []string{namespace}, Groups: []string{"core"}})
	stop := run(t, r.Watcher)
	r.await(t, onLastPage, deleting)
	pages := r.lists(configMaps)
	require.Len(t, pages, 2)
	assert.False(t, pages[0].Query().Has("resourceVersion"), "a list from the cache would ignore the limit")
	assert.True(t, pages[1].Query().Has("continue"))

	fill(t, cluster, namespace, 520, 530)
	plain := cluster.Create(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: plain, namespace: %s}}", namespace)
	cluster.Delete(t, plain)
	release(t, cluster, onLastPage)
	r.await(t, onLastPage, deleting, gone)

	stop()
	assert.Len(t, r.calls, 2)
	assert.Zero(t, r.Remembered())
}

// fill creates healthy ConfigMaps with 1 KB of metadata each.
func fill(t testing.TB, cluster *testenv.Cluster, namespace string, from, to int) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(16)
	for i := from; i < to; i++ {
		group.Go(func() error {
			body := fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "ConfigMap",
				"metadata": {"name": "healthy-%d", "annotations": {"note": "%01000d"}}}`, i, i)
			_, err := kube.Do(t.Context(), configMaps.Request(cluster.Client.REST.Post(), namespace).Body(body))
			return err
		})
	}
	require.NoError(t, group.Wait())
}

func TestAWatchThatEndsIsResumedWithoutAList(t *testing.T) {
	t.Parallel()
	cluster := *testenv.SharedCluster(t)
	namespace := cluster.Namespace(t)
	object := stuck(t, &cluster, configMaps, namespace)
	r := start(t, withShortWatches(cluster), watcher.Config{Namespaces: []string{namespace}, Groups: []string{"core"}})
	r.await(t, object, deleting)

	labelled := cluster.Patch(t, object, "metadata: {labels: {team: a}}")
	testenv.Eventually(t, func(ct *assert.CollectT) {
		watches := r.watches(configMaps)
		require.Greater(ct, len(watches), 1)
		query := watches[len(watches)-1].Query()
		assert.Equal(ct, "true", query.Get("allowWatchBookmarks"))
		assert.GreaterOrEqual(ct, fmt.Sprintf("%020s", query.Get("resourceVersion")), fmt.Sprintf("%020s", labelled.ResourceVersion))
	})
	release(t, &cluster, object)

	r.await(t, object, deleting, deleting, gone)
	assert.Len(t, r.lists(configMaps), 1)
}

// withShortWatches has the API server end each watch after two seconds, which is long enough to count as working.
func withShortWatches(cluster testenv.Cluster) *testenv.Cluster {
	cluster.Config = rest.CopyConfig(cluster.Config)
	cluster.Config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if query := request.URL.Query(); query.Has("watch") {
				query.Set("timeoutSeconds", "2")
				request = request.Clone(request.Context())
				request.URL.RawQuery = query.Encode()
			}
			return next.RoundTrip(request)
		})
	})
	return &cluster
}

func TestAnExpiredWatchIsHealedByAList(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	widgets := newWidgets(t, cluster)
	leaves, stays := stuck(t, cluster, widgets, "default"), stuck(t, cluster, widgets, "default")
	r := start(t, cluster, watcher.Config{Groups: []string{widgets.Group}})
	r.await(t, leaves, deleting)
	r.await(t, stays, deleting)

	// Editing a CRD closes its watches and forgets its history.
	r.awaitWatching(t, cluster, widgets)
	r.gate.Lock()
	unlock := sync.OnceFunc(r.gate.Unlock)
	defer unlock()
	watches := len(r.watches(widgets))
	serve(t, cluster, widgets, "v1")
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.Greater(ct, len(r.watches(widgets)), watches) })
	release(t, cluster, leaves)
	namesake := cluster.Create(t, "{apiVersion: %s, kind: Widget, metadata: {name: %s, namespace: default, finalizers: [example.com/a]}}",
		widgets.APIVersion(), leaves.Name)
	cluster.Delete(t, namesake)
	serve(t, cluster, widgets, "v1", "v1alpha1")
	alpha := widgets
	alpha.Version = "v1alpha1"
	awaitListable(t, cluster, alpha, "default")
	unlock()

	r.await(t, leaves, deleting, gone)
	r.await(t, namesake, deleting)
	assert.NotContains(t, r.methods(stays), gone)
	assert.Greater(t, len(r.lists(widgets)), 1)
	assert.Len(t, r.lines("WARN", "expired"), 1)
}

func TestAnAPIServerThatDoesNotAnswerIsOneError(t *testing.T) {
	t.Parallel()
	server := newAPIServer(t)
	r := prepare(t, server.Cluster, watcher.Config{})
	require.ErrorContains(t, r.Healthy(), "not yet")

	err := r.Run(t.Context())

	require.ErrorAs(t, err, new(*url.Error))
	require.ErrorContains(t, err, server.Config.Host)
	require.ErrorContains(t, r.Healthy(), "stopped")
	require.ErrorContains(t, r.Run(t.Context()), "already")
	assert.Empty(t, r.lines())
}
