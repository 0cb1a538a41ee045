package resolve_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func TestACleanupThatFailsUntilTimeIsUpHasBothWaysOut(t *testing.T) {
	o := newOperator(t)
	stuck := o.Kube.Create(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: a, finalizers: [%s]}}",
		o.Namespace.Name, scenario.Finalizer)
	o.Kube.Delete(t, stuck)
	failing := o.policy(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }, "retry: {initial: 1h}")

	out := o.resolve(stuck, failing+" --yes --timeout 5s")
	assert.Equal(t, 1, out.ExitCode)
	assert.Contains(t, out.Stdout, "mend what the error names, and run this command again")
	assert.Contains(t, out.Stdout, "Or add --strip")
	assert.Empty(t, o.acts())
}
