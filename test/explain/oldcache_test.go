package explain

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
)

// terseCache answers as Kubernetes 1.32 does while a cache is not ready: it does not say why.
type terseCache struct{ http.RoundTripper }

func (c terseCache) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.RoundTripper.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusTooManyRequests {
		return response, err
	}
	_ = response.Body.Close()
	response.ContentLength = -1
	response.Header.Set("Content-Type", "application/json")
	response.Body = io.NopCloser(strings.NewReader(`{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 429,
		"reason": "TooManyRequests", "message": "storage is (re)initializing"}`))
	return response, nil
}

// expectOnOlderServer is expect behind a [terseCache].
func expectOnOlderServer(t *testing.T, cluster *testenv.Cluster, object *kube.Object, causes ...string) {
	t.Helper()
	config := cluster.Client.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return terseCache{next} })
	client, err := kube.New(config)
	require.NoError(t, err)
	d := diagnoser(cluster)
	d.Client = client
	graph, err := d.Explain(t.Context(), cluster.Get(t, object))
	require.NoError(t, err)
	assert.ElementsMatch(t, causes, causesOf(graph))
}
