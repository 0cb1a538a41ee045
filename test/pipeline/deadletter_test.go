package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/workers"
)

const reports = `{name: r, match: {finalizers: [example.com/cleanup]}, after: 0s}`

func TestEscalationReachesKubernetesEventsInATerminatingNamespace(t *testing.T) {
	r := newRig(t)
	a := r.widget("a")
	r.serve(reports)
	r.Delete(t, r.ownNamespace())
	dead := r.awaitDead(a, deadletter.NoHandler)

	found, err := r.Client.List(t.Context(), kube.Events, kube.Query{Fields: "involvedObject.uid=" + string(a.UID)})
	require.NoError(t, err)
	require.Len(t, found, 1)
	assert.Equal(t, ownNamespace, found[0].Namespace)
	assert.Contains(t, string(found[0].Body), "lastrites dlq show "+dead.ID())
	names, _ := r.published()
	assert.Equal(t, []string{"deletion.requested", "deletion.stuck", "task.deadlettered", "task.escalated"}, names)
	require.Len(t, dead.Dead.Causes, 1, "a dead letter carries its diagnosis")
	assert.Equal(t, "FinalizerPending", dead.Dead.Causes[0].Reason)
}

func TestADeadLetterClosesWhenItsFinalizerGoes(t *testing.T) {
	r := newRig(t)
	r.serve(reports)
	a, b := r.stuck("a"), r.stuck("b")
	r.awaitDead(a, deadletter.NoHandler)
	r.awaitDead(b, deadletter.NoHandler)
	r.Patch(t, a, "{metadata: {finalizers: []}}")
	r.stop()
	r.Patch(t, b, "{metadata: {finalizers: []}}")
	r.serve(reports)
	assert.Empty(t, r.acts())
}

func TestANewHandlerResumesADeadLetter(t *testing.T) {
	r := newRig(t)
	r.serve(reports)
	a := r.stuck("a")
	r.awaitDead(a, deadletter.NoHandler)
	r.setRules(cleans + "}")
	r.AwaitGone(t, a)
}

func TestADiscardedTaskStaysAwayUntilAPersonReplaysIt(t *testing.T) {
	r := newRig(t)
	r.serve(reports)
	a := r.stuck("a")
	require.NoError(t, r.desk().Discard(t.Context(), r.awaitDead(a, deadletter.NoHandler)))
	r.stop()

	r.serve(cleans + "}")
	r.Patch(t, a, "{metadata: {labels: {touched: again}}}")
	r.AwaitGone(t, r.stuck("later"))
	discarded := r.await(a, cleanup, func(t *task.Task) bool { return t.State == task.Discarded })

	require.NoError(t, r.desk().Replay(t.Context(), discarded))
	r.AwaitGone(t, a)
	assert.ElementsMatch(t, []string{"Discard a Done", "Release later Done", "Replay a Done", "Release a Done"}, summary(r.acts()))
}

func TestADelayedStripSurvivesARestartAndRecordsTheOrphan(t *testing.T) {
	r := newRig(t)
	server := workers.Resource{Type: "server", ID: "s1"}
	r.clean = func(context.Context, workers.Request) (workers.Result, error) {
		return workers.Result{Remaining: []workers.Resource{server}}, workers.Retryable(workers.Unreachable, errors.New("no route"))
	}
	after := func(delay string) string {
		return cleans + ", onDeadLetter: {action: Strip, reasons: [Unreachable], after: " + delay + "}}"
	}
	r.serve(after("1h"))
	a := r.stuck("a")
	dead := r.awaitDead(a, workers.Unreachable).Dead
	assert.Equal(t, dead.Time.Add(time.Hour), dead.StripAt)
	r.stop()

	r.serve(after("3s"))
	r.AwaitGone(t, a)
	require.Equal(t, []string{"Strip a Done"}, summary(r.acts()))
	orphans, err := r.ledger.Orphans(t.Context())
	require.NoError(t, err)
	require.Len(t, orphans, 1)
	assert.Equal(t, []workers.Resource{server}, orphans[0].Remaining)
	assert.False(t, orphans[0].Time.Before(dead.Time.Add(3*time.Second)), "stripped before its delay")
	r.awaitEvent("finalizer.stripped")
}

func TestAReasonThatIsNotListedOnlyEscalates(t *testing.T) {
	r := newRig(t)
	r.failWith(workers.Terminal(workers.CredentialsRejected, errors.New("401")))
	r.serve(cleans + ", onDeadLetter: {action: Strip, reasons: [Unreachable]}}")
	dead := r.awaitDead(r.stuck("a"), workers.CredentialsRejected)
	assert.Zero(t, dead.Dead.StripAt)
	assert.Zero(t, dead.NotBefore)
}

func TestOfAReplayAndAStripOnlyOneWins(t *testing.T) {
	r := newRig(t)
	r.clean = func(_ context.Context, request workers.Request) (workers.Result, error) {
		if r.calls.Load() <= 12 {
			return workers.Result{}, workers.Terminal(workers.Refused, errors.New(request.Object.Name))
		}
		return cleaned, nil
	}
	r.serve(cleans + "}")
	var dead []*task.Task
	for i := range 12 {
		dead = append(dead, r.awaitDead(r.stuck(fmt.Sprint("w", i)), workers.Refused))
	}

	r.setRules(cleans + ", onDeadLetter: {action: Strip, reasons: [Refused]}}")
	r.awaitFirstStrip()
	var want []string
	for _, letter := range dead {
		if r.desk().Replay(t.Context(), letter) == nil {
			want = append(want, "Replay "+letter.Name+" Done", "Release "+letter.Name+" Done")
		} else {
			want = append(want, "Replay "+letter.Name+" Failed", "Strip "+letter.Name+" Done")
		}
	}
	assert.ElementsMatch(t, want, summary(r.acts()))
}

func (r *rig) awaitFirstStrip() {
	require.Eventually(r.t, func() bool { return len(r.actsNow()) > 0 }, testenv.Patience, time.Millisecond)
}
