package resolve_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/testenv"
)

func TestANodeWithPodsIsLeft(t *testing.T) {
	for _, ready := range []string{"True", "Unknown"} {
		t.Run("Ready="+ready, func(t *testing.T) {
			o := newOperator(t)
			node, pod := o.DrainingNode(ready, "ledger-0")
			other := o.Pod("ledger-1", node.Name, "")
			if ready == "Unknown" {
				o.Kube.Delete(t, pod, other)
			}
			out := o.resolve(node, "--strip --repair --yes")
			assert.Equal(t, 1, out.ExitCode)
			assert.Regexp(t, `(?s)Left:.*ledger-0.*ledger-1`, out.Stdout)
			assert.Equal(t, node.Finalizers, o.Kube.Get(t, node).Finalizers)
		})
	}
}

func TestUsersGoBeforeWhatTheyUse(t *testing.T) {
	o := newOperator(t)
	config, bucket := o.UsedProviderConfig()
	assert.Equal(t, 1, o.resolve(config, "--strip --yes").ExitCode)
	o.assertUntouched(config, bucket)

	o.Delete(bucket)
	assert.Zero(t, o.resolve(config, "--strip --yes").ExitCode)
	assert.ElementsMatch(t, []string{"Strip lake Done", "Strip own Done"}, o.acts())
}

func TestAPersonWhoNamesTheFinalizerMayForceWhatIsInUse(t *testing.T) {
	o := newOperator(t)
	claim, _ := o.Claim("data")
	o.Pod("postgres", o.Node("True").Name, claim.Name)
	assert.Zero(t, o.resolve(o.Delete(claim), "--strip --yes --allow-protected kubernetes.io/pvc-protection").ExitCode)

	config, bucket := o.UsedProviderConfig()
	assert.Zero(t, o.resolve(config, "--strip --yes --allow-protected in-use.crossplane.io").ExitCode)
	o.assertGone(claim, config)
	o.assertUntouched(bucket)
}

func TestNeitherAPolicyNorDLQStripTakesWhatIsInUse(t *testing.T) {
	o := newOperator(t)
	config, bucket := o.UsedProviderConfig()
	policy := func(more string) string {
		return `{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p}, spec: {rules: [
			{name: r, match: {finalizers: ["*"]}, after: 0s, ` + more + `}]}}`
	}
	service := o.Kube.Serve(t, policy(""), "-n", config.Namespace)
	out := service.Lastrites(t, "dlq", "strip", service.AwaitDeadLetter(t, config).ID, "--yes")
	assert.Equal(t, 1, out.ExitCode)
	assert.Contains(t, out.Stderr, bucket.String())
	service.Stop(t)

	service = o.Kube.Serve(t, policy("onDeadLetter: {action: Strip, reasons: [NoHandler]}"), "-n", config.Namespace)
	id := service.AwaitDeadLetter(t, config).ID
	testenv.Eventually(t, func(ct *assert.CollectT) {
		assert.Contains(ct, service.Must(t, "dlq", "show", id, "-o", "json"), "still used by "+bucket.String())
	})
	o.assertUntouched(config)
	o.Delete(bucket)
	o.Kube.AwaitGone(t, bucket, config)
}
