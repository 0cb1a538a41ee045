package handlers_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/natstest"
	"github.com/lastrites/lastrites/internal/queue"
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

	store, err := queue.Open(t.Context(), queue.Options{URL: url})
	require.NoError(t, err)
	defer store.Close()
	_, err = store.Tasks("another").Put(t.Context(), "task", 0, struct{}{})
	require.NoError(t, err)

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
