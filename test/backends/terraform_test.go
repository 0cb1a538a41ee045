package backends_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
)

const localDestroy = `
apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata: {name: local}
spec:
  rules:
    - name: destroy
      match: {finalizers: [finalizer.tf.galleybytes.com]}
      handler: {name: terraform, config: {destroy: {local: true, moduleSources: [inline]}}}
`

var addresses = []string{"terraform_data.db", "terraform_data.web"}

func TestATerraformObjectThatFailedAtInit(t *testing.T) {
	bothWays(t, func(t *testing.T, finish finisher) {
		stack := backendtest.NewStack(t, testenv.SharedCluster(t))
		object := stack.Object("network", "")
		stack.Pod(object, "init", "Failed")
		stack.Kube.Delete(t, object)

		records := finish(stack.Kube, object, shipped(t, "terraform"))
		assert.Contains(t, records.release(object).Message, "never applied: its only run failed at init")
	})
}

func deletedWithLiveState(t *testing.T) (*backendtest.Stack, *kube.Object) {
	t.Parallel()
	stack := backendtest.NewStack(t, testenv.SharedCluster(t)).Apply()
	object := stack.Object("network", "")
	stack.Kube.Delete(t, object)
	return stack, object
}

func TestRunDestroysLiveStateOnlyOnceAPolicyAllowsIt(t *testing.T) {
	stack, object := deletedWithLiveState(t)
	service := stack.Kube.Serve(t, shipped(t, "terraform"), "-n", stack.Namespace)
	letter := service.AwaitDeadLetter(t, object)
	assert.Equal(t, "Refused", letter.Reason)
	assert.Regexp(t, `terraform_data\.db.*terraform_data\.web`, letter.LastError)
	assert.Len(t, stack.Servers(), 2)

	sandbox := backendtest.Sandbox(t, stack.Kube)
	backendtest.RunPods(t, stack.Kube, sandbox)
	service.Stop(t)
	service.SetPolicy(t, shipped(t, "terraform-destroy", "preview-*", stack.Namespace, "lastrites-sandbox", sandbox,
		"https://git.example.com/platform/*", "inline"))
	service.Start(t)
	service.Must(t, "dlq", "replay", letter.ID, "--yes")
	stack.Kube.AwaitGone(t, object)
	assert.Empty(t, stack.Servers())
	assert.Empty(t, stack.Tofu("state", "list"))

	records := store{t: t, cluster: stack.Kube, flags: service.Store}
	assert.Equal(t, addresses, capitest.IDs(records.release(object).Deleted))
	assert.NotRegexp(t, backendtest.CloudKey+`|"data":`, records.must("ledger", "export")+service.Log())
}

func TestResolveDestroysLiveStateOnlyWithAPolicy(t *testing.T) {
	stack, object := deletedWithLiveState(t)
	records := newStore(t, stack.Kube)
	refused := records.resolve(object, "", "--yes")
	require.NotZero(t, refused.ExitCode)
	assert.Contains(t, refused.Stdout+refused.Stderr, "terraform_data.web")

	assert.Contains(t, succeeded(t, records.resolve(object, localDestroy, "--dry-run")), "terraform_data.web")
	assert.Len(t, stack.Servers(), 2)

	succeeded(t, records.resolve(object, localDestroy, "--yes"))
	assert.Empty(t, stack.Servers())
	assert.Empty(t, stack.Tofu("state", "list"))
	assert.Equal(t, addresses, capitest.IDs(records.release(object).Deleted))
}
