package terraform_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/workers"
)

func (s *stack) jobPod() corev1.PodSpec {
	stored := s.inSandbox(jobs)
	require.Len(s.t, stored, 1)
	var job batchv1.Job
	require.NoError(s.t, stored[0].Decode(&job))
	return job.Spec.Template.Spec
}

// It is not parallel, since it counts what the whole process allocates.
func TestASmallStateCostsLittleMemory(t *testing.T) {
	many := func(item string, n int) string { return strings.Repeat(item+",", n-1) + item }
	resource := func(name string, instances int) string {
		return fmt.Sprintf(`{"mode": "managed", "type": "a", "name": %q, "instances": [%s]}`, name, many("{}", instances))
	}
	for name, c := range map[string]struct{ resources, text string }{
		"many instances": {resource("b", 1_300_000), "too much to list"},
		"many resources": {many("{}", 1_300_000), "too much to list"},
		"many of both":   {many(resource("b", 1000), 1300), "too much to list"},
		"a long name":    {resource(strings.Repeat("b", 1<<20), 1000), "too much to list"},
		"white space":    {strings.Repeat(" ", 60<<20), "is over 32 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			s := anotherStack(t)
			s.putState(stateName, compress(t, stateOf(2, c.resources)))
			request := s.delete("", "")

			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			result := requireFailure(t, request, workers.Refused, c.text)
			runtime.ReadMemStats(&after)
			assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(64<<20))
			assert.Len(t, result.Remaining, 1)
		})
	}
}

func TestPrefixesCannotMultiplyAnEnvironment(t *testing.T) {
	s := applied(t)
	s.Kube.Create(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: big}, data: {A: %s}}",
		s.Namespace, strings.Repeat("x", 300<<10))
	var sources []string
	for i := range 5 {
		sources = append(sources, fmt.Sprintf("{prefix: P%d_, configMapRef: {name: big}}", i))
	}
	request := s.delete(locally, `taskOptions: [{for: ["*"], envFrom: [%s]}]`, strings.Join(sources, ","))
	requireFailure(t, request, workers.Refused, "is over 1 MiB")
}

func TestTheJobHasLimits(t *testing.T) {
	t.Parallel()
	for resources, want := range map[string][]string{
		"{}": {"2", "2Gi", "256Mi", "8Gi"},
		"{limits: {memory: 128Mi, ephemeral-storage: 1Gi}}": {"2", "128Mi", "128Mi", "1Gi"},
	} {
		t.Run(resources, func(t *testing.T) {
			s := applied(t)
			rule := strings.Replace(s.jobRule(inlineModules), "image: tofu", "image: tofu, resources: "+resources, 1)
			requirePending(t, s.delete(rule, ""), "Job")
			pod := s.jobPod()
			got := pod.Containers[0].Resources
			assert.Equal(t, want, []string{
				got.Limits.Cpu().String(), got.Limits.Memory().String(), got.Requests.Memory().String(), pod.Volumes[1].EmptyDir.SizeLimit.String(),
			})
		})
	}
	err := handler.(capability.ConfigChecker).CheckConfig([]byte(`{"destroy": {"moduleSources": ["inline"],
		"job": {"namespace": "x", "image": "y", "resources": {"requests": {"memory": "3Gi"}}}}}`))
	assert.ErrorContains(t, err, "the limit of memory, 2Gi")
}

func TestTheJobIsNeverRoot(t *testing.T) {
	t.Parallel()
	t.Run("whatever its image's user", func(t *testing.T) {
		s := applied(t)
		requirePending(t, s.delete(s.jobRule(inlineModules), ""), "Job")
		assert.Equal(t, new(int64(65532)), s.jobPod().SecurityContext.RunAsUser)
	})
	t.Run("and lets OpenShift choose the user", func(t *testing.T) {
		s := applied(t)
		request := s.delete(s.jobRule(inlineModules), "")
		sandbox, err := s.Kube.Client.Get(t.Context(), kube.Namespaces, "", s.sandbox)
		require.NoError(t, err)
		s.Kube.Patch(t, sandbox, "metadata: {annotations: {openshift.io/sa.scc.uid-range: 1000650000/10000}}")
		requirePending(t, request, "Job")
		security := s.jobPod().SecurityContext
		assert.Equal(t, []*int64{nil, nil, nil}, []*int64{security.RunAsUser, security.RunAsGroup, security.FSGroup})
		assert.Equal(t, new(true), security.RunAsNonRoot)
	})
}
