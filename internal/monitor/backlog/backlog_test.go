package backlog_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/monitor/backlog"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

func open(t *testing.T, options store.Options) *store.Store {
	t.Helper()
	records, err := store.Open(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(records.Close)
	return records
}

func deleted(name string, ago time.Duration) *task.Task {
	kind := kube.Kind{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true}
	return task.New(task.Target{Kind: kind, Namespace: "n", Name: name, UID: name, Finalizer: "example.com/f"}, time.Now().Add(-ago))
}

func TestTheCountFollowsAStoreThatIsRolledBack(t *testing.T) {
	t.Parallel()
	server, ctx := natstest.Start(t, ""), t.Context()
	records := open(t, store.Options{URL: server.URL, Service: true})
	tasks, counter := task.NewStore(records, "c"), backlog.New(records, "c")
	whileStopped := func(change func()) {
		before := records.Conn().Stats().Reconnects
		server.Stop()
		change()
		server.Restart(t)
		back := func() bool { return records.Conn().Stats().Reconnects > before && records.Connected() }
		require.Eventually(t, back, time.Minute, time.Millisecond)
	}
	snapshot := t.TempDir()
	whileStopped(func() { require.NoError(t, os.CopyFS(snapshot, os.DirFS(server.Dir))) })
	for i := range 3 {
		require.NoError(t, tasks.Put(ctx, deleted(fmt.Sprint("old", i), 0)))
	}
	require.NoError(t, ledger.New(records, "c").Record(ctx, &ledger.Act{Action: ledger.Strip}))
	count, err := counter.Count(ctx)
	require.NoError(t, err)
	require.Len(t, count.Tasks, 3)
	require.Len(t, count.Orphans, 1)

	whileStopped(func() {
		require.NoError(t, os.RemoveAll(server.Dir))
		require.NoError(t, os.CopyFS(server.Dir, os.DirFS(snapshot)))
	})
	// These pass the revision that was last read.
	for i := range 5 {
		require.NoError(t, tasks.Put(ctx, deleted(fmt.Sprint("new", i), 0)))
	}
	require.EventuallyWithT(t, func(ct *assert.CollectT) {
		count, err := counter.Count(ctx)
		require.NoError(ct, err)
		assert.Len(ct, count.Tasks, 5)
		assert.EqualValues(ct, 1, count.Lost)
	}, 20*time.Second, 50*time.Millisecond)
}

func TestADeletionIsStuckThoughNoWorkerHasSaidSo(t *testing.T) {
	t.Parallel()
	records := open(t, store.Options{DataDir: t.TempDir()})
	due, early := deleted("due", time.Minute), deleted("early", time.Hour)
	due.Wait = &task.Wait{Reason: task.HeadStart, Until: time.Now().Add(-time.Second)}
	early.Wait = &task.Wait{Reason: task.HeadStart, Until: time.Now().Add(time.Hour)}
	for _, stored := range []*task.Task{due, early, deleted("unjudged", time.Hour), deleted("fresh", time.Minute)} {
		require.NoError(t, task.NewStore(records, "c").Put(t.Context(), stored))
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(backlog.Gauges{Backlog: backlog.New(records, "c"), Policies: func() *policy.Set { return policy.NewSet() }})
	families, err := registry.Gather()
	require.NoError(t, err)
	values := map[string]int{}
	for _, family := range families {
		values[family.GetName()] = int(family.GetMetric()[0].GetGauge().GetValue())
	}
	assert.Equal(t, 2, values["lastrites_stuck_objects"])
	assert.Equal(t, 2, values["lastrites_tasks_unattended"])
}
