package prevent_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func TestTeardownLeavesWhatAnOwnerOrphans(t *testing.T) {
	s := newSite(t)
	owner := s.Add(s.apiVersion, "Widget", "owner", "labels: {job: one}, finalizers: [orphan]", "")
	data := s.Add("v1", "ConfigMap", "data", scenario.OwnedBy(owner), "")
	child := s.Add(s.apiVersion, "Widget", "child", scenario.OwnedBy(owner), "")
	// The garbage collector orphans only the dependents that it has heard of.
	s.Kube.AwaitGone(t, s.Add(s.apiVersion, "Widget", "probe", scenario.Ownerless, ""))
	s.AwaitCollector()

	require.Zero(t, s.teardown("--yes -l job=one -n "+s.Namespace.Name).ExitCode)
	s.Kube.AwaitGone(t, owner)
	s.assertLive(data, child)
	assert.Empty(t, s.Kube.Get(t, data).OwnerReferences)
}

func TestTeardownLeavesWhatAnUnselectedObjectOwnsToo(t *testing.T) {
	s := newSite(t)
	own, theirs := s.Add(s.apiVersion, "Widget", "own", "labels: {job: one}", ""), s.Add(s.apiVersion, "Widget", "theirs", "", "")
	shared := s.Add(s.apiVersion, "Widget", "shared", fmt.Sprintf(`ownerReferences: [
		{apiVersion: %[1]s, kind: Widget, name: own, uid: %[2]q}, {apiVersion: %[1]s, kind: Widget, name: theirs, uid: %[3]q}]`,
		s.apiVersion, own.UID, theirs.UID), "")
	require.Zero(t, s.teardown("--yes -l job=one -n "+s.Namespace.Name).ExitCode)
	s.Kube.AwaitGone(t, own)
	s.assertLive(theirs, shared)
}

func TestTeardownGivesUpOnAnObjectThatKeepsChanging(t *testing.T) {
	s := newSite(t)
	busy := s.Add(s.apiVersion, "Widget", "busy", "", "")
	config := s.Kube.Client.Config()
	target, err := url.Parse(config.Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(config)
	require.NoError(t, err)
	var deletes atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			_, err := s.Kube.Client.MergePatch(r.Context(), busy, map[string]map[string]int32{"spec": {"writes": deletes.Add(1)}})
			assert.NoError(t, err)
		}
		proxy.ServeHTTP(w, r)
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(api.Config{
		Clusters: map[string]*api.Cluster{"c": {Server: server.URL}}, Contexts: map[string]*api.Context{"c": {Cluster: "c"}}, CurrentContext: "c",
	}, kubeconfig))

	out := s.teardown("--yes --timeout 1m -n " + s.Namespace.Name + " --kubeconfig " + kubeconfig)
	assert.Equal(t, 1, out.ExitCode)
	assert.Contains(t, out.Stderr, "busy")
	assert.NotContains(t, out.Stderr, "timed out")
	assert.InDelta(t, 6, deletes.Load(), 4, "it tries again, a few times")
	s.assertLive(busy)
}

func TestTeardownReadsWhetherAnOwnedClusterIsPaused(t *testing.T) {
	s := newSite(t)
	const clusterAPI = "cluster.x-k8s.io/v1beta1"
	s.Define(clusterAPI, "Cluster", "clusters")
	owners := map[bool]*kube.Object{}
	for _, paused := range []bool{false, true} {
		name := fmt.Sprint("paused-", paused)
		owners[paused] = s.Add(s.apiVersion, "Widget", name, "", "")
		s.Add(clusterAPI, "Cluster", name, scenario.OwnedBy(owners[paused]), fmt.Sprintf("spec: {paused: %t}", paused))
	}
	assert.Equal(t, 1, s.teardown("--yes -n "+s.Namespace.Name).ExitCode)
	s.Kube.AwaitGone(t, owners[false])
	s.assertLive(owners[true])
}

func TestTeardownDeletesNothingWhileAControllerIsDown(t *testing.T) {
	s := newSite(t)
	free := s.Add(s.apiVersion, "Widget", "free", "", "")
	abandoned := s.Add(s.apiVersion, "Widget", "abandoned", "finalizers: ["+scenario.Abandoned+"]", "")
	operator := testenv.Unique("topics")
	s.Controller(operator, 0, false)
	topic := s.Add(s.apiVersion, "Widget", "topic", "", "spec: {partitions: 1}")
	said, err := s.Kube.Kubectl(t, "patch", s.crd.Name, "topic", "-n", s.Namespace.Name, "--type=merge", "--field-manager="+operator,
		"-p", `{"metadata": {"finalizers": ["example.com/topic"]}}`)
	require.NoError(t, err, said)

	out := s.teardown("--yes --timeout 5s -n " + s.Namespace.Name)
	assert.Equal(t, 1, out.ExitCode)
	assert.Regexp(t, `(?s)abandoned\s+\S+ ControllerMissing.*topic\s+\S+ ControllerUnavailable.*`+operator, out.Stdout)
	s.assertLive(free, abandoned, topic)
}

func TestTheTeardownPlanNamesWhatTheControllerPrunes(t *testing.T) {
	s := newSite(t)
	const flux = "kustomize.toolkit.fluxcd.io"
	s.Define(flux+"/v1", "Kustomization", "kustomizations")
	for name, prune := range map[string]bool{"pruned": true, "kept": false} {
		s.Add(flux+"/v1", "Kustomization", name, "finalizers: [finalizers.fluxcd.io]", fmt.Sprintf(`spec: {prune: %t},
			status: {inventory: {entries: [
			{id: shop_%[2]s-data__PersistentVolumeClaim, v: v1}, {id: _%[2]s-space__Namespace, v: v1}]}}`, prune, name))
	}
	plan := s.must("teardown --dry-run --group " + flux + " -n " + s.Namespace.Name)
	assert.Contains(t, plan, "pruned-data")
	assert.Contains(t, plan, "pruned-space")
	assert.NotContains(t, plan, "kept-data")
}
