// Package handlertest builds the requests that built-in handlers get from the pipeline.
package handlertest

import (
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/invoke"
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

	editor := remove.Editor{Client: cluster.Client, Catalog: catalog.Builtin(), Ledger: ledger.New(records, id), Actor: ledger.ByPolicy}
	subject := &task.Task{Target: task.On(object, finalizer)}
	request, err := invoke.Call{Cluster: id, Task: subject, Object: object, Kubernetes: editor.Related(subject)}.Request()
	require.NoError(t, err)
	if configYAML != "" {
		request.Config, err = yaml.YAMLToJSON([]byte(configYAML))
		require.NoError(t, err)
	}
	return request
}
