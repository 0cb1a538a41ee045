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
	class, user := o.UsedNodeClass()
	assert.Equal(t, 1, o.resolve(class, "--strip --yes").ExitCode)
	o.assertUntouched(class, user)

	o.Delete(user)
	assert.Zero(t, o.resolve(class, "--strip --yes").ExitCode)
	assert.ElementsMatch(t, []string{"Strip gpu Done", "Strip own Done"}, o.acts())
}

func TestAPersonWhoNamesTheFinalizerMayForceWhatIsInUse(t *testing.T) {
	o := newOperator(t)
	claim, _ := o.Claim("data")
	o.Pod("postgres", o.Node("True").Name, claim.Name)
	assert.Zero(t, o.resolve(o.Delete(claim), "--strip --yes --allow-protected kubernetes.io/pvc-protection").ExitCode)

	class, user := o.UsedNodeClass()
	assert.Zero(t, o.resolve(class, "--strip --yes --allow-protected karpenter.k8s.aws/termination").ExitCode)
	o.assertGone(claim, class)
	o.assertUntouched(user)
}

func TestNeitherAPolicyNorDLQStripTakesWhatIsInUse(t *testing.T) {
	o := newOperator(t)
	class, user := o.UsedNodeClass()
	policy := func(more string) string {
		return `{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p}, spec: {rules: [
			{name: r, match: {finalizers: ["*"]}, after: 0s, ` + more + `}]}}`
	}
	service := o.Kube.Serve(t, policy(""), "-n", class.Namespace)
	out := service.Lastrites(t, "dlq", "strip", service.AwaitDeadLetter(t, class).ID, "--yes")
	assert.Equal(t, 1, out.ExitCode)
	assert.Contains(t, out.Stderr, user.String())
	service.Stop(t)

	service = o.Kube.Serve(t, policy("onDeadLetter: {action: Strip, reasons: [NoHandler]}"), "-n", class.Namespace)
	id := service.AwaitDeadLetter(t, class).ID
	testenv.Eventually(t, func(ct *assert.CollectT) {
		assert.Contains(ct, service.Must(t, "dlq", "show", id, "-o", "json"), "still used by "+user.String())
	})
	o.assertUntouched(class)
	o.Delete(user)
	o.Kube.AwaitGone(t, user, class)
}
