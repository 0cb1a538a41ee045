package handlers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

func TestWithNobodySubscribedATaskWaitsInTheDeadLettersForItsHandler(t *testing.T) {
	t.Parallel()
	s := serve(t, policyFor("handler: {name: late}, retry: {attempts: 3, initial: 10ms}"), listenerFor(t, "late")...)
	object := s.stick(t, "early")
	letter := s.AwaitTask(t, object, "DeadLettered", "HandlerUnavailable")
	assert.Equal(t, 3, letter.Attempts)
	assert.Contains(t, letter.LastError, "nobody is subscribed to lastrites.handlers.late")

	cmd := s.cluster.Command(t, "handle", "late", "--", "true")
	cmd.Env = append(cmd.Env, "LASTRITES_NATS_URL="+s.urlFor("late"))
	start(t, cmd).await(t, "connected to NATS")
	s.Must(t, "dlq", "replay", letter.ID, "--yes")
	s.cluster.AwaitGone(t, object)

	out := s.cluster.Lastrites(t, "handle", "other", "--nats-url", s.urlFor("late"), "--", "true")
	assert.Equal(t, 1, out.ExitCode)
	assert.Contains(t, out.Stderr, `these credentials are not those of handler "other"`)
	assert.NotContains(t, out.Stderr+s.Log(), password)
}

func TestAHandlerAndAFollowerOutlastARestartOfTheService(t *testing.T) {
	t.Parallel()
	s := serve(t, policyFor("handler: {name: steady}, retry: {attempts: 1000, initial: 100ms, max: 100ms}"))
	s.handle(t, "steady", "true")
	follower := start(t, s.cluster.Command(t, "events", "--follow", "--type", "finalizer.released", "--data-dir", s.DataDir))
	s.stick(t, "before")
	follower.await(t, "configmap/before")

	s.Stop(t)
	s.Start(t)
	s.stick(t, "after")
	follower.await(t, "configmap/after")
	follower.stop(t)
	assert.Equal(t, 1, strings.Count(read(t, follower.log), "configmap/before"))

	s.Stop(t)
	assert.Contains(t, s.Must(t, "events"), "configmap/after")
	assert.Contains(t, s.Lastrites(t, "events", "--follow").Stderr, "there is nothing to follow")
}

func TestALargeObjectIsCleanedOrRefusedWithTheRemedy(t *testing.T) {
	t.Parallel()
	kind := testenv.SharedCluster(t).CRD(t, testenv.Unique("large")+".example.com", "v1", "Blob", "blobs")
	for server, args := range map[string][]string{"embedded": nil, "external": {"--nats-url", natstest.Start(t, "").URL}} {
		t.Run(server, func(t *testing.T) {
			s := serve(t, policyFor("handler: {name: blobs}, retry: {initial: 100ms}"), args...)
			start(t, s.cluster.Command(t, append(append([]string{"handle", "blobs"}, s.Store...), "--", "true")...)).await(t, "connected to NATS")
			object := s.cluster.Create(t, `{"apiVersion": %q, "kind": "Blob", "metadata": {"name": "b",
				"namespace": %q, "finalizers": ["example.com/cleanup"]}, "spec": %q}`,
				kind.APIVersion(), s.namespace, strings.Repeat("x", 1400<<10))
			s.cluster.Delete(t, object)
			if server == "embedded" {
				s.cluster.AwaitGone(t, object)
				return
			}
			assert.Contains(t, s.AwaitTask(t, object, "DeadLettered", "Refused").LastError, "raise its max_payload")
		})
	}
}

func TestMistakesOnTheCommandLineAreNamedAtOnce(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	for want, args := range map[string][]string{
		"then --, then a command":       {"handle", "buckets", "true"},
		"http is a built-in handler":    {"handle", "http", "--", "true"},
		`"Buckets" cannot name a`:       {"handle", "Buckets", "--", "true"},
		"no shell is used":              {"handle", "buckets", "--", "echo a | cat"},
		`unknown event type "escalate"`: {"events", "--type", "escalate"},
		"needs --nats-users":            {"run", "--nats-listen", "127.0.0.1:0"},
		"is for the embedded server":    {"run", "--nats-listen", "127.0.0.1:0", "--nats-url", natstest.Start(t, "").URL},
	} {
		out := cluster.Lastrites(t, args...)
		require.Equal(t, 1, out.ExitCode, fmt.Sprint(args))
		assert.Contains(t, out.Stderr, want)
	}
}
