package resolve_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func TestAHangingHandlerStarvesNoOtherAndIsNamed(t *testing.T) {
	o := newOperator(t)
	var hanging atomic.Int32
	policy := o.policyOf(
		o.rule("dead", "example.com/dead", "", func(_ http.ResponseWriter, request *http.Request) {
			_, _ = io.Copy(io.Discard, request.Body)
			hanging.Add(1)
			<-request.Context().Done()
		}),
		o.rule("live", "example.com/live", "", func(http.ResponseWriter, *http.Request) {}))
	o.Crowd("a", 50, `"finalizers": ["example.com/dead"]`, true)
	o.Crowd("z", 20, `"finalizers": ["example.com/live"]`, true)

	output := &transcript{}
	cmd := o.Kube.Command(t, o.argsForAll(policy+" --yes")...)
	cmd.Stdout = output
	cmd.Stderr = output
	require.NoError(t, cmd.Start())
	testenv.Eventually(t, func(ct *assert.CollectT) {
		assert.Equal(ct, 20, strings.Count(output.String(), "released example.com/live"))
		assert.EqualValues(ct, 32, hanging.Load())
	})
	require.NoError(t, cmd.Process.Signal(os.Interrupt))

	require.Error(t, cmd.Wait())
	assert.Regexp(t, `and 31 more like it\s+example.com/dead: handler http of rule p/dead has not answered`, output.String())
	assert.Regexp(t, `and 17 more like it\s+example.com/dead: it was never tried, because handler http of rule p/dead`, output.String())
	assert.Contains(t, output.String(), "20 released, 0 stripped, 0 repairs, 50 left")
}

func TestAnOwnerOutlastsTheLastOfACrowd(t *testing.T) {
	o := newOperator(t)
	owner := o.ConfigMap("owner", scenario.Abandoned)
	owned := fmt.Sprintf(`"finalizers": [%q], "ownerReferences": [
		{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": %q, "controller": true}]`, scenario.Abandoned, owner.UID)
	o.Crowd("free", 40, owned, true)
	o.Crowd("held", 1, owned+`, "annotations": {"lastrites.dev/hold": "x"}`, true)
	owner = o.Delete(owner)

	assert.Equal(t, 1, o.resolve(owner, "--strip --yes").ExitCode)
	assert.Len(t, o.acts(), 40)
	o.assertUntouched(owner)
}
