package resolve_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

// delayingPatches is the operator behind a proxy that lets each patch land, and
// calls hold before it passes the answer on.
func (o operator) delayingPatches(hold func(*http.Request)) operator {
	target, err := url.Parse(o.Kube.Config.Host)
	require.NoError(o.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(o.Kube.Config)
	require.NoError(o.t, err)
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.Request.Method == http.MethodPatch && !response.Request.URL.Query().Has("dryRun") {
			hold(response.Request)
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	o.t.Cleanup(server.Close)

	cluster, stage := *o.Kube, *o.Stage
	cluster.Kubeconfig = filepath.Join(o.t.TempDir(), "kubeconfig")
	require.NoError(o.t, controlplane.WriteKubeconfig(&rest.Config{Host: server.URL}, cluster.Kubeconfig))
	stage.Kube = &cluster
	return operator{&stage, o.t, o.dir}
}

func TestAStripThatIsAnsweredAfterAnInterruptionIsReported(t *testing.T) {
	o := newOperator(t)
	stuck := o.Stuck("stuck", scenario.Abandoned)
	answer := make(chan struct{})
	slow := o.delayingPatches(func(request *http.Request) {
		select {
		case <-answer:
		case <-request.Context().Done():
		}
	})
	output := &transcript{}
	cmd := slow.Kube.Command(t, o.args(stuck, "--strip --yes")...)
	cmd.Stdout, cmd.Stderr = output, output
	require.NoError(t, cmd.Start())
	o.Kube.AwaitGone(t, stuck)
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	close(answer)

	require.NoError(t, cmd.Wait(), output)
	assert.Contains(t, output.String(), "0 released, 1 stripped")
	assert.NotContains(t, output.String(), "cannot strip")
	assert.Equal(t, []string{"Strip stuck Done"}, o.acts())
}

func TestTheNextResolveSettlesAStripThatWasLeftOpen(t *testing.T) {
	o := newOperator(t)
	stuck := o.Stuck("stuck", scenario.Abandoned)
	slow := o.delayingPatches(func(request *http.Request) { <-request.Context().Done() })
	cmd := slow.Kube.Command(t, o.args(stuck, "--strip --yes")...)
	require.NoError(t, cmd.Start())
	o.Kube.AwaitGone(t, stuck)
	kill(t, cmd, os.Kill)
	require.Equal(t, []string{"Strip stuck Open"}, o.acts())

	testenv.Eventually(t, func(ct *assert.CollectT) {
		o.resolve(stuck, "--yes")
		assert.Equal(ct, []string{"Strip stuck Done"}, o.acts())
	})
}

func TestWhatAHandlerDeletedIsRecordedWhoeverRemovesTheFinalizer(t *testing.T) {
	o := newOperator(t)
	stuck := o.Stuck("stuck", scenario.Finalizer)
	policy := o.policy(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.WriteString(w, `{"outcome": "pending", "message": "slow", "retryAfter": 300, "deleted": [{"type": "server", "id": "web-1"}]}`)
	}, "")
	output := &transcript{}
	cmd := o.Kube.Command(t, o.args(stuck, policy+" --yes")...)
	cmd.Stdout, cmd.Stderr = output, output
	require.NoError(t, cmd.Start())
	output.await(t, "cleaning ")
	o.Kube.Patch(t, stuck, "{metadata: {finalizers: null}}")

	require.NoError(t, cmd.Wait(), output)
	require.Equal(t, []string{"Cleanup stuck Done"}, o.acts())
	assert.Equal(t, "web-1", o.ledger()[0].Deleted[0].ID)
}

func TestThePlanWarnsOfACleanupThatOnlyAnUninstallCaused(t *testing.T) {
	o := newOperator(t)
	apiVersion, crd := o.Widgets()
	widget := o.Add(apiVersion, "Widget", "database", "finalizers: ["+scenario.Finalizer+"]", "")
	meant := o.Stuck("meant", scenario.Finalizer)
	o.Kube.Delete(t, crd)
	o.Await(widget, "deletionTimestamp")
	flags := o.policy(func(http.ResponseWriter, *http.Request) {}, "") + " --dry-run"

	assert.Contains(t, o.resolve(widget, flags).Stdout, "WARNING: it was deleted along with the CRD "+crd.Name)
	assert.NotContains(t, o.resolve(meant, flags).Stdout, "CRD")
	o.Kube.Patch(t, widget, "{metadata: {finalizers: null}}")
}
