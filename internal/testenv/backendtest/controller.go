package backendtest

import (
	"context"
	"encoding/json"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
)

// reconciler returns an object's final status, or nil to be asked again.
type reconciler[Status any] func(context.Context, *kube.Object) (*Status, error)

// control stands in for the controller of a kind in one namespace, until the test ends.
func control[Status any](t testing.TB, cluster *testenv.Cluster, kind kube.Kind, namespace string, reconcile reconciler[Status]) {
	finished := map[types.UID]bool{}
	pass := func(ctx context.Context) error {
		objects, err := cluster.Client.List(ctx, kind, kube.Query{Namespace: namespace})
		for _, object := range objects {
			if finished[object.UID] {
				continue
			}
			status, err := reconcile(ctx, object)
			if err == nil && status != nil {
				finished[object.UID] = true
				patch, _ := json.Marshal(map[string]*Status{"status": status})
				request := kind.Request(cluster.Client.REST.Patch(types.MergePatchType), namespace)
				_, err = kube.Do(ctx, request.Name(object.Name).SubResource("status").Body(patch))
			}
			if err != nil && !kube.Absent(err) {
				return err
			}
		}
		return err
	}
	var running sync.WaitGroup
	running.Go(func() {
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			if err := pass(ctx); ctx.Err() == nil {
				assert.NoError(t, err)
			}
		}, pollInterval)
	})
	t.Cleanup(running.Wait)
}
