package watcher_test

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/watcher"
)

func TestNoRightsAtAllIsOneError(t *testing.T) {
	t.Parallel()
	r := prepare(t, testenv.SharedCluster(t).As(t, "nobody"), watcher.Config{Groups: []string{"core", "apps"}})

	err := r.Run(t.Context())

	require.ErrorContains(t, err, "no kind may be watched")
	assert.True(t, apierrors.IsForbidden(err))
	assert.Empty(t, r.lines("Cannot"))
}

func TestAForbiddenKindCostsOneWarningAndStopsNoOther(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	widgets := newWidgets(t, cluster)
	gadgets := cluster.CRD(t, widgets.Group, "v1", "Gadget", "gadgets")
	user := testenv.Unique("reader")
	reader := cluster.As(t, user)
	grant(t, cluster, user, "", reading(widgets.Group, "widgets"))
	awaitListable(t, reader, widgets, "")
	gadget := stuck(t, cluster, gadgets, "default")

	r := start(t, withShortWatches(*reader), watcher.Config{Groups: []string{widgets.Group}})
	r.await(t, stuck(t, cluster, widgets, "default"), deleting)
	r.awaitLine(t, "WARN", "gadgets", "forbidden")
	r.awaitFailures(t, gadgets.String(), 3)
	require.NoError(t, r.Healthy())

	binding := grant(t, cluster, user, "", reading(widgets.Group, "gadgets"))
	r.await(t, gadget, deleting)
	r.awaitLine(t, "INFO", "gadgets")
	assert.Len(t, r.lines("gadgets"), 2)

	cluster.Delete(t, binding)
	r.await(t, gadget, deleting, lost)
}

func TestADeadAPIServiceCostsOneWarningAndLosesNothing(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	widgets, others := newWidgets(t, cluster), newWidgets(t, cluster)
	widget := stuck(t, cluster, widgets, "default")
	r := start(t, withShortWatches(*cluster), watcher.Config{Groups: []string{widgets.Group, others.Group}})
	r.await(t, widget, deleting)

	service := &kube.Object{Kind: kube.Kind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService", Resource: "apiservices"}}
	service.Name = "v1." + widgets.Group
	cluster.Patch(t, service, `
metadata: {labels: {kube-aggregator.kubernetes.io/automanaged: null}}
spec: {service: {namespace: default, name: missing}, insecureSkipTLSVerify: true}`)
	r.awaitLine(t, "WARN", "group="+widgets.Group)
	r.awaitFailures(t, widgets.String(), 3)
	r.await(t, stuck(t, cluster, others, "default"), deleting)
	require.NoError(t, r.Healthy())

	cluster.Delete(t, service) // The API server makes the CRD's own again.
	r.awaitLine(t, "INFO", "group="+widgets.Group)
	release(t, cluster, widget)
	r.await(t, widget, deleting, gone)
	assert.Len(t, r.lines("WARN", "Cannot"), 1)
}

func TestADeadConversionWebhookIsAvoidedAtTheStoredVersion(t *testing.T) {
	t.Parallel()
	for name, webhook := range map[string]http.HandlerFunc{
		"it fails": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"it hangs": hang,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := testenv.SharedCluster(t)
			widgets := newWidgets(t, cluster)
			widget := stuck(t, cluster, widgets, "default")
			stopWebhook := convertWith(t, cluster, widgets, webhook, "v2", "v1")

			r := start(t, cluster, watcher.Config{Groups: []string{widgets.Group}})
			assert.Equal(t, widgets.APIVersion(), r.await(t, widget, deleting).Object.APIVersion)
			r.awaitLine(t, "WARN", widgets.String())
			r.await(t, stuck(t, cluster, widgets, "default"), deleting)

			cluster.Patch(t, definition(widgets), "spec: {conversion: {strategy: None, webhook: null}}")
			stopWebhook()
			r.awaitLine(t, "INFO", widgets.String())
			assert.Equal(t, widgets.Group+"/v2", r.await(t, widget, deleting, deleting).Object.APIVersion)
			assert.Len(t, r.lines("WARN", "Cannot"), 1)
		})
	}
}

func TestAKindThatHangsDoesNotHoldUpReadiness(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	widgets := newWidgets(t, cluster)
	stuck(t, cluster, widgets, "default")
	var called atomic.Bool
	stopWebhook := convertWith(t, cluster, widgets, func(w http.ResponseWriter, request *http.Request) {
		called.Store(true)
		hang(w, request)
	}, "v2")
	// Discovery can show a version before it is served, and a list of it then fails at once.
	converted := widgets
	converted.Version = "v2"
	testenv.Eventually(t, func(ct *assert.CollectT) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := cluster.Client.Metadata().Resource(converted.GVR()).List(ctx, metav1.ListOptions{Limit: 1})
		assert.ErrorIs(ct, err, context.DeadlineExceeded)
		assert.True(ct, called.Load())
	})

	r := start(t, cluster, watcher.Config{Groups: []string{widgets.Group}})
	assert.Empty(t, recorded(r, &r.failed, func(string) bool { return true }), "it was ready only once the list had ended")

	stopWebhook()
	r.awaitLine(t, "WARN", widgets.String(), "conversion webhook")
	require.ErrorContains(t, r.Healthy(), widgets.String())
	assert.Len(t, r.lines("Cannot"), 1)
}

// The API server retries for 30 s before it closes such a watch, and no setting shortens that.
func TestAWebhookThatBreaksAnOpenWatchIsAvoidedToo(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	widgets := newWidgets(t, cluster)
	convertWith(t, cluster, widgets, http.NotFound, "v2", "v1")
	r := start(t, cluster, watcher.Config{Groups: []string{widgets.Group}})

	widget := stuck(t, cluster, widgets, "default")

	assert.Equal(t, widgets.APIVersion(), r.await(t, widget, deleting).Object.APIVersion)
}

func hang(_ http.ResponseWriter, request *http.Request) {
	_, _ = io.Copy(io.Discard, request.Body)
	<-request.Context().Done()
}

// convertWith serves these versions, the preferred one first, through a webhook.
func convertWith(t *testing.T, cluster *testenv.Cluster, kind kube.Kind, webhook http.HandlerFunc, versions ...string) (stop func()) {
	t.Helper()
	server := httptest.NewTLSServer(webhook)
	stop = func() {
		_ = server.Config.Close()
		server.Close()
	}
	t.Cleanup(stop)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	cluster.Patch(t, definition(kind),
		"spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: %q, caBundle: %s}}}}",
		server.URL, base64.StdEncoding.EncodeToString(authority))
	serve(t, cluster, kind, versions...)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		found, err := cluster.Client.Discover(t.Context())
		require.NoError(ct, err)
		served, _ := found.Find(kind.GroupKind())
		assert.Equal(ct, versions, served.Versions)
	})
	return stop
}
