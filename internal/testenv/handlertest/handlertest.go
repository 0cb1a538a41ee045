// Package handlertest builds the requests that built-in handlers get from the pipeline.
package handlertest

import (
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/workers"
)

// Request is a first attempt on the object as given, with a ledger of its own.
func Request(t testing.TB, cluster *testenv.Cluster, object *kube.Object, finalizer, configYAML string) workers.Request {
	t.Helper()
	id, err := cluster.Client.ClusterID(t.Context())
	require.NoError(t, err)
	records, err := store.Open(t.Context(), store.Options{DataDir: t.TempDir(), Service: true})
	require.NoError(t, err)
	t.Cleanup(records.Close)
	body, err := object.Redacted()
	require.NoError(t, err)

	remover := remove.New(remove.Config{Client: cluster.Client, Catalog: catalog.Builtin(), Ledger: ledger.New(records, id)})
	target := task.On(object, finalizer)
	request := workers.Request{
		Task: target.ID(), Cluster: id, Object: object.Reference(), Finalizer: finalizer, Attempt: 1,
		Body: body, Kubernetes: remover.Related(&task.Task{Target: target}),
	}
	if configYAML != "" {
		request.Config, err = yaml.YAMLToJSON([]byte(configYAML))
		require.NoError(t, err)
	}
	return request
}
