package explain

import (
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

const held = `"finalizers": ["` + scenario.Finalizer + `"]`

// counter counts requests. The first list of each kind's metadata is free,
// since other tests add kinds meanwhile.
type counter struct {
	http.RoundTripper
	listed   sync.Map
	requests atomic.Int64
}

func (c *counter) RoundTrip(request *http.Request) (*http.Response, error) {
	_, again := c.listed.LoadOrStore(request.URL.Path, true)
	if again || !strings.Contains(request.Header.Get("Accept"), "PartialObjectMetadataList") {
		c.requests.Add(1)
	}
	return c.RoundTripper.RoundTrip(request)
}

func requestsOf(t *testing.T, cluster *testenv.Cluster, work func(diagnose.Diagnoser)) int64 {
	var count counter
	config := rest.CopyConfig(cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		count.RoundTripper = next
		return &count
	})
	client, err := kube.New(config)
	require.NoError(t, err)
	work(diagnose.Diagnoser{Client: client, Timeout: testenv.Patience})
	return count.requests.Load()
}

func TestRequestsDoNotGrowWithObjects(t *testing.T) {
	t.Parallel()
	s := scenario.NewStage(t, testenv.SharedCluster(t))
	cluster, metal := s.Metal()
	objects := 0
	grow := func(prefix string, count int) (scan, explain int64) {
		objects += 2 * count
		s.Crowd(prefix, count, held+", "+scenario.OwnedBy(cluster), true)
		s.CrowdOf(metal.Kind, prefix, count, `"finalizers": ["`+metal.Finalizers[0]+`"], `+scenario.OwnedBy(cluster),
			`"spec": {"hardwareName": "NAME"}`, true)
		return requestsOf(t, s.Kube, func(d diagnose.Diagnoser) {
				graph, err := d.Scan(t.Context(), s.Namespace.Name, 0)
				require.NoError(t, err)
				require.Len(t, graph.Causes, objects+1)
			}), requestsOf(t, s.Kube, func(d diagnose.Diagnoser) {
				graph, err := d.Explain(t.Context(), inForeground(cluster))
				require.NoError(t, err)
				require.Len(t, graph.Causes, objects+1)
				text := tree(t, graph)
				assert.Less(t, strings.Count(text, "\n"), 70, "a crowd of missing Hardware folds")
				assert.Contains(t, text, "lastrites resolve clusters.cluster.x-k8s.io/edge --strip")
			})
	}
	fewScan, fewExplain := grow("few", 30)
	manyScan, manyExplain := grow("many", 70)
	// A kind that another test has just defined can ask for a retry or two.
	assert.InDelta(t, fewScan, manyScan, 20, "scan")
	assert.InDelta(t, fewExplain, manyExplain, 20, "explain")
}

// inForeground is a terminating object as it would be in a foreground deletion,
// without setting the garbage collector to work on its dependents.
func inForeground(object *kube.Object) *kube.Object {
	waiting := *object
	// Deleted now, so that no dependent passes for recreated.
	waiting.DeletionTimestamp = new(metav1.Now())
	waiting.Finalizers = append([]string{metav1.FinalizerDeleteDependents}, object.Finalizers...)
	return &waiting
}

func TestAThousandDependentsFoldIntoOneLine(t *testing.T) {
	t.Parallel()
	s := scenario.NewStage(t, testenv.SharedCluster(t))
	owner := s.ConfigMap("owner", scenario.Finalizer)
	s.Crowd("dependent", 1000, scenario.OwnedBy(owner), false)

	graph, err := diagnoser(s.Kube).Explain(t.Context(), inForeground(s.Delete(owner)))
	require.NoError(t, err)
	assert.Len(t, graph.LeavesFirst(), 1001)
	text := tree(t, graph)
	assert.Contains(t, text, "owns ConfigMap dependent-0 and 999 more like it")
	assert.Contains(t, text, "Garbage collection then takes 1000 × ConfigMap")
	assert.Less(t, strings.Count(text, "\n"), 25, text)
}

// BenchmarkScan compares whole commands on a namespace with 2,000 stuck objects.
// kubectl is given the kinds, and a warm discovery cache.
func BenchmarkScan(b *testing.B) {
	cluster := testenv.SharedCluster(b)
	s := scenario.NewStage(b, cluster)
	apiVersion, _ := s.Widgets()
	s.CrowdOf(s.Add(apiVersion, "Widget", "live", "", "").Kind, "stuck", 2000, held, `"spec": {"size": 1}`, true)
	kinds, err := cluster.Kubectl(b, "api-resources", "--namespaced", "--verbs=list", "--output=name")
	require.NoError(b, err)
	kubectl, err := controlplane.Tool("kubectl")
	require.NoError(b, err)
	env := cluster.Command(b).Env

	for _, command := range []struct {
		name string
		args []string
	}{
		{"kubectl get", []string{kubectl, "get", strings.Join(strings.Fields(kinds), ",")}},
		{"kubectl get -o json", []string{kubectl, "get", strings.Join(strings.Fields(kinds), ","), "--output=json"}},
		{"kubectl get for each kind", []string{"sh", "-c",
			`for kind in ` + strings.Join(strings.Fields(kinds), " ") + `; do "$0" get $kind "$1"; done`, kubectl}},
		{"scan", []string{testenv.Binary(b), "scan", "--older-than=0s"}},
		{"scan -o json", []string{testenv.Binary(b), "scan", "--older-than=0s", "--output=json"}},
	} {
		b.Run(command.name, func(b *testing.B) {
			run := func() {
				cmd := exec.Command(command.args[0], append(command.args[1:], "--namespace="+s.Namespace.Name)...)
				cmd.Env = env
				output := testenv.Run(b, cmd)
				require.Zero(b, output.ExitCode, output.Stderr)
				require.Contains(b, output.Stdout, "stuck-0")
			}
			run()
			for b.Loop() {
				run()
			}
		})
	}
}

// BenchmarkExplain explains an owner that waits for 10,000 stuck dependents.
func BenchmarkExplain(b *testing.B) {
	s := scenario.NewStage(b, testenv.SharedCluster(b))
	owner := s.ConfigMap("owner")
	s.Crowd("dependent", 10_000, held+", "+scenario.OwnedBy(owner), true)
	s.DeleteInForeground(owner)
	testenv.Binary(b)
	for b.Loop() {
		output := s.Kube.Lastrites(b, append([]string{"explain"}, scenario.Args(owner)...)...)
		require.Contains(b, output.Stdout, "and 9999 more like it", output.Stderr)
	}
}
