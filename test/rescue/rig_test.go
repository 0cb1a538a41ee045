// Package rescue_test runs rescue, and ledger show --manifest, on a real control plane.
package rescue_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const finalizer = scenario.Finalizer

// rig is a namespace and a store.
type rig struct {
	*scenario.Stage
	t   *testing.T
	dir string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return &rig{scenario.NewStage(t, testenv.SharedCluster(t)), t, t.TempDir()}
}

func (r *rig) args(object *kube.Object, flags ...string) []string {
	return append([]string{"rescue", object.Kind.String() + "/" + object.Name, "-n", r.Namespace.Name, "--data-dir", r.dir}, flags...)
}

func (r *rig) rescue(object *kube.Object, flags ...string) testenv.Output {
	out := r.Kube.Lastrites(r.t, r.args(object, flags...)...)
	r.t.Logf("rescue %s %s\n%s%s", object, flags, out.Stdout, out.Stderr)
	return out
}

// mustRescue returns the copy.
func (r *rig) mustRescue(object *kube.Object) *kube.Object {
	r.t.Helper()
	require.Zero(r.t, r.rescue(object, "--yes").ExitCode)
	return r.assertBack(object)
}

func (r *rig) assertBack(original *kube.Object) *kube.Object {
	r.t.Helper()
	back := r.Kube.Get(r.t, original)
	assert.NotEqual(r.t, original.UID, back.UID)
	assert.False(r.t, back.Terminating())
	assert.NotContains(r.t, back.Annotations, marks.HoldAnnotation)
	return back
}

func (r *rig) assertOwns(owner *kube.Object, dependents ...*kube.Object) {
	r.t.Helper()
	r.AwaitCollector()
	for _, dependent := range dependents {
		current := r.Kube.Get(r.t, dependent)
		assert.Equal(r.t, dependent.UID, current.UID)
		assert.False(r.t, current.Terminating())
		want := dependent.OwnerReferences[0]
		want.UID = owner.UID
		assert.Equal(r.t, []metav1.OwnerReference{want}, current.OwnerReferences)
	}
}

func (r *rig) acts() []ledger.Act {
	return testenv.Items[ledger.Act](r.t, r.Kube.Lastrites(r.t, "ledger", "list", "--data-dir", r.dir, "-o", "json").Stdout)
}

func (r *rig) outcomes() (outcomes []string) {
	for _, act := range r.acts() {
		outcomes = append(outcomes, fmt.Sprint(act.Action, " ", act.Outcome))
	}
	return outcomes
}

func (r *rig) dependent(name string, owner *kube.Object) *kube.Object {
	return r.Add("v1", "ConfigMap", name, scenario.OwnedBy(owner), "")
}

func field(object *kube.Object, path string) string {
	return gjson.GetBytes(object.Body, path).String()
}

const reclaimPolicy = "spec.persistentVolumeReclaimPolicy"

// claimInUse is bound to a volume that would be destroyed with it. The test fails if that volume is ever up for that.
func (r *rig) claimInUse() (claim, volume, pod *kube.Object) {
	claim, volume = r.Claim("data")
	volume = r.Kube.Patch(r.t, volume, "{spec: {persistentVolumeReclaimPolicy: Delete}}")
	pod = r.Pod("app", r.Node("True").Name, claim.Name)

	client, err := dynamic.NewForConfig(r.Kube.Config)
	require.NoError(r.t, err)
	changes, err := client.Resource(kube.Volumes.GVR()).Watch(context.WithoutCancel(r.t.Context()),
		metav1.ListOptions{FieldSelector: "metadata.name=" + volume.Name, ResourceVersion: volume.ResourceVersion})
	require.NoError(r.t, err)
	var watching sync.WaitGroup
	watching.Go(func() {
		for change := range changes.ResultChan() {
			if change.Type == watch.Error {
				continue
			}
			body, _ := change.Object.(*unstructured.Unstructured).MarshalJSON()
			state := gjson.GetBytes(body, "status.phase").String() + " " + gjson.GetBytes(body, reclaimPolicy).String()
			assert.NotContains(r.t, []string{"Released Delete", "Failed Delete"}, state)
		}
	})
	r.t.Cleanup(func() {
		changes.Stop()
		watching.Wait()
	})
	return claim, volume, pod
}

// hurryBinder has the volume controller look at a claim now, and not at its next pass, until the test ends.
// It writes the status, which no rescue of a claim saves.
func (r *rig) hurryBinder(claim *kube.Object) {
	var nudging sync.WaitGroup
	nudging.Go(func() {
		wait.UntilWithContext(r.t.Context(), func(ctx context.Context) {
			current, err := r.Kube.Client.Get(ctx, claim.Kind, claim.Namespace, claim.Name)
			if err == nil && field(current, "status.phase") != "Bound" {
				conditions := []map[string]string{{"type": "Nudged", "status": "True", "message": testenv.Unique("n")}}
				_, _ = r.Kube.Client.MergePatch(ctx, current, map[string]any{"status": map[string]any{"conditions": conditions}}, "status")
			}
		}, 300*time.Millisecond)
	})
	r.t.Cleanup(nudging.Wait)
}

func (r *rig) assertBound(claim, volume *kube.Object, policy string) {
	r.t.Helper()
	claim, volume = r.Await(claim, `"phase":"Bound"`), r.Kube.Get(r.t, volume)
	assert.Equal(r.t, volume.Name, field(claim, "spec.volumeName"))
	assert.Equal(r.t, "Bound", field(volume, "status.phase"))
	assert.EqualValues(r.t, claim.UID, field(volume, "spec.claimRef.uid"))
	assert.Equal(r.t, policy, field(volume, reclaimPolicy))
}

// meddler sees each request that would change the cluster, one at a time. It returns true to kill the command.
type meddler struct {
	before func(*http.Request) (kill bool)
	// after counts the writes that have been stored.
	after func(writes int) (kill bool)
	// interruptAfter is the write before whose answer the command gets a Ctrl-C.
	interruptAfter int
	// unanswered are the writes that are stored, and answered with a time-out.
	unanswered []int
}

// rescueWith runs a rescue through a proxy, and returns how many of its writes were stored.
func (r *rig) rescueWith(m meddler, object *kube.Object, flags ...string) (out testenv.Output, writes int) {
	target, err := url.Parse(r.Kube.Config.Host)
	require.NoError(r.t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	forward.Transport, err = rest.TransportFor(r.Kube.Config)
	require.NoError(r.t, err)

	var mu sync.Mutex
	var process *os.Process
	killed := false
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodGet || request.URL.Query().Has("dryRun") || strings.HasSuffix(request.URL.Path, "reviews") {
			forward.ServeHTTP(w, request)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		killed = killed || (m.before != nil && m.before(request))
		answer := httptest.NewRecorder()
		if !killed {
			forward.ServeHTTP(answer, request)
		}
		if !killed && answer.Code < http.StatusMultipleChoices {
			writes++
			if writes == m.interruptAfter {
				_ = process.Signal(os.Interrupt)
			}
			if slices.Contains(m.unanswered, writes) {
				answer = httptest.NewRecorder()
				answer.WriteHeader(http.StatusGatewayTimeout)
			}
			killed = m.after != nil && m.after(writes)
		}
		if killed {
			_ = process.Kill()
			panic(http.ErrAbortHandler)
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}))
	proxy.Config.ErrorLog = log.New(io.Discard, "", 0)
	proxy.EnableHTTP2 = true
	proxy.StartTLS()
	defer proxy.Close()

	config := &rest.Config{Host: proxy.URL, BearerToken: r.Kube.Config.BearerToken}
	config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})
	kubeconfig := filepath.Join(r.t.TempDir(), "kubeconfig")
	require.NoError(r.t, controlplane.WriteKubeconfig(config, kubeconfig))

	cmd := r.Kube.Command(r.t, slices.Concat(r.args(object, flags...), []string{"--kubeconfig", kubeconfig})...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	mu.Lock()
	err = cmd.Start()
	process = cmd.Process
	mu.Unlock()
	require.NoError(r.t, err)
	_ = cmd.Wait()
	r.t.Logf("rescue %s %s\n%s%s", object, flags, &stdout, &stderr)

	mu.Lock()
	defer mu.Unlock()
	return testenv.Output{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}, writes
}

// killAfter kills a rescue once so many of its writes are stored, before it hears of the last.
func (r *rig) killAfter(count int, object *kube.Object) {
	r.t.Helper()
	out, writes := r.rescueWith(meddler{
		before: func(*http.Request) bool { return count == 0 },
		after:  func(writes int) bool { return writes == count },
	}, object, "--yes")
	require.Equal(r.t, count, writes)
	require.Equal(r.t, -1, out.ExitCode, "it was not killed")
}

// onWrite calls do once so many writes are stored.
func onWrite(count int, do func()) meddler {
	return meddler{after: func(writes int) bool {
		if writes == count {
			do()
		}
		return false
	}}
}
