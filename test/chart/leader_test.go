package chart_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

func TestAStandbyWatcherQueuesWhatItsLeaderMissed(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	namespace := cluster.Namespace(t)
	flags := []string{"--nats-url", natstest.Start(t, "").URL, "--roles", "watcher", "--leader-elect", "-n", namespace, "--include-groups",
		"core"}
	leader := cluster.Serve(t, "", flags...)
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.Contains(ct, leader.Log(), "leading=true") })
	standby := cluster.Serve(t, "", flags...)

	leader.Kill(t)
	object := cluster.Create(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: missed, finalizers: "+
		"[example.com/cleanup]}}", namespace)
	cluster.Delete(t, object)
	standby.AwaitTask(t, object, "Waiting", "")
	assert.Contains(t, standby.Log(), "leading=true", "only a leader queues")
}
