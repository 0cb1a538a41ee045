package pipeline_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/lastrites/lastrites/internal/kube"
)

// These tests assert only that something took long enough, which a slow machine cannot fail.

func TestAThrottledPatchWaitsAsToldAndRepeatsNoCleanup(t *testing.T) {
	r := newRig(t)
	patches := make(chan time.Time, 10)
	r.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if request.Method != http.MethodPatch {
			return next.RoundTrip(request)
		}
		patches <- time.Now()
		if len(patches) > 1 {
			return next.RoundTrip(request)
		}
		throttled := httptest.NewRecorder()
		throttled.Header().Set("Retry-After", "2")
		throttled.WriteHeader(http.StatusTooManyRequests)
		return throttled.Result(), nil
	}
	r.serve(cleans + "}")
	r.stuck("w")
	r.awaitEvent("finalizer.released")

	require.Len(t, patches, 2)
	first, second := <-patches, <-patches
	assert.GreaterOrEqual(t, second.Sub(first), 2*time.Second)
	assert.EqualValues(t, 1, r.calls.Load())
	assert.Equal(t, []string{"Release w Done"}, summary(r.acts()))
}

func TestOneRateLimitCoversGetsAndLists(t *testing.T) {
	b := newBench(t)
	config := rest.CopyConfig(b.Config)
	config.QPS = 10
	client, err := kube.New(config)
	require.NoError(t, err)

	start := time.Now()
	for range 10 {
		_, err := client.Get(t.Context(), kube.Namespaces, "", b.namespace)
		require.NoError(t, err)
		_, err = client.ListMetadata(t.Context(), kube.Namespaces, kube.Query{})
		require.NoError(t, err)
	}
	// The first ten are the burst.
	assert.Greater(t, time.Since(start), 900*time.Millisecond)
}
