package handlers_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

func TestOnASharedStoreOnlyAClustersOwnHandlerIsBelieved(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t, "").URL
	s := serve(t, policyFor("handler: {name: buckets}, retry: {attempts: 1}"), "--nats-url", url)
	handle := func(args ...string) {
		start(t, s.cluster.Command(t, append([]string{"handle", "buckets", "--nats-url", url}, args...)...)).await(t, "connected to NATS")
	}
	asked := filepath.Join(t.TempDir(), "asked")
	handle("--cluster-id", "another", "--", "touch", asked)
	handle("--", "true")
	s.cluster.AwaitGone(t, s.stick(t, "alone"))

	// The second cluster counts before anything is stuck in it.
	records, err := store.Open(t.Context(), store.Options{URL: url, Cluster: "another"})
	require.NoError(t, err)
	records.Close()

	ours, err := s.cluster.Client.ClusterID(t.Context())
	require.NoError(t, err)
	object := s.stick(t, "shared")
	letter := s.AwaitTask(t, object, "DeadLettered", "HandlerUnavailable")
	assert.Contains(t, letter.LastError, "--cluster-id "+ours)

	handle("--cluster-id", ours, "--", "true")
	s.Must(t, "dlq", "replay", letter.ID, "--yes")
	s.cluster.AwaitGone(t, object)
	assert.NoFileExists(t, asked)

	assert.Contains(t, s.cluster.Lastrites(t, "handle", "buckets", "--cluster-id=", "--", "true").Stderr, "empty")
}
