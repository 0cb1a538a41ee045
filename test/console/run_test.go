package console_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func TestWorkGoesOnWithoutItsPageUntilItIsStopped(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	object := scenario.NewStage(t, cluster).Stuck("slow", scenario.Finalizer)
	slow := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(slow.Close)
	file := filepath.Join(t.TempDir(), "policy.yaml")
	require.NoError(t, os.WriteFile(file, []byte(policyOf((&cleaner{url: slow.URL}).rule(""))), 0o600))
	b := open(t, cluster.Console(t, "-n", object.Namespace, "--policy", file))

	b.visit("/objects/configmap/" + object.Namespace + "/slow")
	b.follow("#do-Plan")
	b.confirm("", "Running")
	b.sees("#progress", "0 of 1")
	b.leave("gl")
	b.sees("a.busy", "Running: Resolve slow")
	b.follow("a.busy")
	b.follow("#do-Stop")
	b.sees("main", "you stopped it", "0 released, 0 stripped, 0 repairs, 1 left.")
	assert.NotEmpty(t, cluster.Get(t, object).Finalizers)
}

func TestAProtectedFinalizerGoesOnlyByItsName(t *testing.T) {
	t.Parallel()
	const protected = "cosi.objectstorage.k8s.io/bucket-protection"
	cluster := testenv.SharedCluster(t)
	object := scenario.NewStage(t, cluster).Stuck("guarded", protected)
	rule := "{name: named, match: {finalizers: [" + protected + "]}, allowProtected: true, after: 0s}"
	service := cluster.Serve(t, policyOf(rule), "-n", object.Namespace)
	letter := service.AwaitDeadLetter(t, object)
	b := open(t, cluster.Console(t, append(service.Store, "-n", object.Namespace)...))

	b.visit("/dead-letters/" + letter.ID)
	b.follow("#do-Strip")
	b.confirm("guarded", "0 of 1 stripped")
	b.sees("#result", "protected")
	b.follow("#result a")
	b.follow("#do-Strip")
	b.fill("[name=allow-protected]", protected)
	b.confirm("guarded", "1 of 1 stripped")
	cluster.AwaitGone(t, object)
}

func TestACycleIsDrawnAndRepaired(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	ring := scenario.NewStage(t, cluster).Cycle("paper", "rock", "scissors")
	b := open(t, cluster.Console(t, "-n", ring[0].Namespace))

	b.visit("/objects/configmap/" + ring[0].Namespace + "/paper")
	b.sees(".tree", "rock", "scissors", "see above", "OwnershipCycle")
	b.follow("#do-Plan")
	b.sees("main", "Nothing was changed", "--repair")
	b.follow("#back")
	b.fill("#options summary", "\r")
	b.tick("[name=repair]")
	b.follow("#do-Plan")
	b.sees("#question", "0 to strip, 1 repair")
	b.confirm("", "Done 0 released, 0 stripped, 1 repair, 0 left.")
	cluster.AwaitGone(t, ring...)
}

func TestAnOptionalHandlerRunsOnlyIfItIsChosen(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	stage := scenario.NewStage(t, cluster)
	namespace := stage.Namespace.Name
	stage.Define("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations")
	applied := stage.Add("v1", "ConfigMap", "applied",
		"labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: "+namespace+"}", "")
	owner := stage.Delete(stage.Add("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps", "finalizers: [finalizers.fluxcd.io]",
		"spec: {prune: true}, status: {inventory: {entries: [{id: "+namespace+"_applied__ConfigMap, v: v1}]}}"))
	b := open(t, cluster.Console(t, "-n", namespace))

	b.visit("/objects/kustomization/" + namespace + "/apps")
	b.follow("#do-Plan")
	b.sees("main", "Nothing was changed", "--handler flux")
	b.sees("#offers pre", "lastrites resolve kustomizations.kustomize.toolkit.fluxcd.io/apps", "--handler flux", "--context=throwaway")
	b.follow("#back")
	b.fill("#options summary", "\r")
	b.tick("[name=handler][value=flux]")
	b.follow("#do-Plan")
	b.sees("main", "deletes", "applied")
	b.confirm("", "Done 1 released")
	cluster.AwaitGone(t, applied, owner)
}
