package console_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

const stripAtOnce = "onDeadLetter: {action: Strip, reasons: [NoHandler]}"

func TestALabelThatChangesAfterThePlanTurnsNoCleanupIntoAStrip(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	object := scenario.NewStage(t, cluster).Stuck("relabelled", scenario.Finalizer)
	handler := newCleaner(t)
	scratch := "{name: scratch, match: {finalizers: ['*'], objectSelector: {matchLabels: {tier: scratch}}}, " + stripAtOnce + "}"
	file := filepath.Join(t.TempDir(), "policy.yaml")
	require.NoError(t, os.WriteFile(file, []byte(policyOf(scratch, handler.rule(""))), 0o600))
	b := open(t, cluster.Console(t, "-n", object.Namespace, "--data-dir", t.TempDir(), "--policy", file))

	b.visit("/objects/configmap/" + object.Namespace + "/relabelled")
	b.follow("#do-Plan")
	b.sees("#question", "1 to release, 0 to strip")
	cluster.Patch(t, object, "metadata: {labels: {tier: scratch}}")
	b.confirm("", "0 released")
	b.sees("#phase", "0 stripped")
	b.sees("#result", "its rule is now p/scratch; plan again")
	assert.Zero(t, handler.calls.Load())
	assert.NotEmpty(t, cluster.Get(t, object).Finalizers)
}

func TestAReleaseThatCouldBecomeAStripTakesTheName(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	stage := scenario.NewStage(t, cluster)
	stage.Define("keda.sh/v1alpha1", "ScaledObject", "scaledobjects")
	object := stage.Delete(stage.Add("keda.sh/v1alpha1", "ScaledObject", "idle", "finalizers: [finalizer.keda.sh]", "spec: {}"))
	b := open(t, cluster.Console(t, "-n", object.Namespace))

	b.visit("/objects/scaledobject/" + object.Namespace + "/idle")
	b.fill("#options summary", "\r")
	b.tick("[name=strip]")
	b.follow("#do-Plan")
	b.sees(".confirm", "1 to release, 0 to strip", "Type idle to confirm")
}

func TestApprovingAStripTakesTheName(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	object := scenario.NewStage(t, cluster).Stuck("approved", scenario.Abandoned)
	rule := "{name: ask, match: {finalizers: ['*']}, after: 0s, approval: Required, " + stripAtOnce + "}"
	service := cluster.Serve(t, policyOf(rule), "-n", object.Namespace)
	b := open(t, cluster.Console(t, append(service.Store, "-n", object.Namespace)...))

	b.visit("/dead-letters?view=unapproved")
	b.tick(boxOf(object))
	b.follow("#do-Approve")
	b.sees("main", "the strip by rule p/ask", "may be left behind", "Type approved to confirm")
	b.confirm("approved", "1 of 1 approved")
	cluster.AwaitGone(t, object)
}

func TestEveryCommandThatADeadLetterShowsReachesItsCluster(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	stage := scenario.NewStage(t, cluster)
	undiagnosed, diagnosed := stage.Stuck("failed", scenario.Finalizer), stage.Stuck("unhandled", scenario.Abandoned)
	rules := policyOf(newCleaner(t).rule(""), "{name: none, match: {finalizers: ['*']}, after: 0s}")
	service := cluster.Serve(t, rules, "-n", stage.Namespace.Name)
	kept := service.AwaitDeadLetter(t, diagnosed).ID

	for _, id := range []string{kept, service.AwaitDeadLetter(t, undiagnosed).ID} {
		shown := service.Must(t, "dlq", "show", id, "--context=throwaway", "--as=root", "--as-group=system:masters")
		assert.Contains(t, shown, "lastrites resolve configmaps/")
		assert.Contains(t, shown, "lastrites dlq strip")
		for line := range strings.Lines(shown) {
			if words := strings.Fields(line); len(words) > 0 && (words[0] == "lastrites" || words[0] == "kubectl") {
				assert.Contains(t, line, " --context=throwaway --as=root --as-group=system:masters")
			}
		}
	}

	b := open(t, cluster.Console(t, append(service.Store, "-n", stage.Namespace.Name)...))
	b.visit("/dead-letters/" + kept)
	b.sees(".script", "lastrites resolve configmaps/unhandled", "--context=throwaway")
}
