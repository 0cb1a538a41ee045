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

// The operator rewrites the spec as it adds its finalizer, so the first run is at generation 2.
func TestResolveReleasesWhatNoVersionOfTheOperatorApplied(t *testing.T) {
	t.Parallel()
	const (
		destroying = "stage: {generation: 3, podType: init-delete, state: failed, interruptible: true, reason: COMPLETED_SETUP-DELETE}"
		history    = `stages: [{generation: 2, podType: setup, reason: TF_RESOURCE_CREATED}, {generation: 2, podType: init},
			{generation: 3, podType: setup-delete}, {generation: 3, podType: init-delete}]`
	)
	// One stand-in CRD serves for both versions of the first group.
	first := kube.Kind{Group: "tf.isaaguilar.com", Version: "v1alpha2", Kind: "Terraform", Resource: "terraforms", Namespaced: true}
	second := kube.Kind{Group: "tf.galleybytes.com", Version: "v1beta1", Kind: "Terraform", Resource: "terraforms", Namespaced: true}
	third := kube.Kind{Group: "infra3.galleybytes.com", Version: "v1", Kind: "Tf", Resource: "tfs", Namespaced: true}
	// The handler lists all three kinds, and rightly doubts one whose CRD is only half made.
	cluster := testenv.OwnCluster(t)
	backendtest.NewStack(t, cluster)
	for _, kind := range []kube.Kind{first, third} {
		backendtest.Install(t, cluster, "", kind)
		backendtest.AwaitServed(t, cluster, kind)
	}
	for name, operator := range map[string]struct {
		kind   kube.Kind
		status string
	}{
		"up to v0.8": {first, history},
		"from v0.9":  {first, "stages: [], " + destroying},
		"from v0.12": {second, destroying},
		"infrakube":  {third, destroying},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kind := operator.kind
			stack := backendtest.NewStack(t, cluster)
			object := cluster.Create(t, `{apiVersion: %s/%s, kind: %s, metadata: {namespace: %s, name: network},
				spec: {terraformVersion: 1.5.7, terraformModule: {inline: ""}, backend: %q}}`,
				kind.Group, kind.Version, kind.Kind, stack.Namespace, "terraform {\n backend \"s3\" { bucket = \"unwritable\" }\n}")
			object = cluster.Patch(t, object, "{metadata: {finalizers: [finalizer.%s]}, spec: {ignoreDelete: false}}", kind.Group)
			require.EqualValues(t, 2, object.Generation)
			stack.RunConfigMap(object, 2)
			stack.PodOf(object, 2, "init", "Failed")
			cluster.Delete(t, object)
			stack.RunConfigMap(object, 3)
			stack.PodOf(object, 3, "init-delete", "Failed")
			cluster.PatchStatus(t, object, "status: {phase: deleting, podNamePrefix: network-x7k2, lastCompletedGeneration: 0, %s}", operator.status)

			records := newStore(t, cluster)
			succeeded(t, records.resolve(object, "", "--yes"))
			assert.Contains(t, records.release(object).Message, "never applied")
			assert.Empty(t, records.orphans())
		})
	}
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
