package dlq_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/dlq"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

func newActions(t *testing.T) dlq.Actions {
	records, err := store.Open(t.Context(), store.Options{DataDir: t.TempDir(), Cluster: "c"})
	require.NoError(t, err)
	t.Cleanup(records.Close)
	return dlq.Actions{Tasks: task.NewStore(records, "c"), Ledger: ledger.New(records, "c"), User: "tester"}
}

func stored(t *testing.T, tasks *task.Store, name string, state task.State) *task.Task {
	added := task.New(task.Target{Kind: kube.Secrets, Namespace: "a", Name: name, UID: name, Finalizer: "example.com/f"}, time.Now())
	added.State = state
	if state.Dead() {
		added.Dead = &task.DeadLetter{Reason: "Refused", Time: time.Now()}
	}
	require.NoError(t, tasks.Put(t.Context(), added))
	return added
}

func TestAllMeansTheOpenOnesAndOneWrongIDChoosesNothing(t *testing.T) {
	tasks := newActions(t).Tasks
	open := stored(t, tasks, "open", task.DeadLettered).ID()
	discarded := stored(t, tasks, "discarded", task.Discarded).ID()
	waiting := stored(t, tasks, "waiting", task.Waiting).ID()
	choose := func(filter query.Filter, ids ...string) (names []string, err error) {
		only, err := filter.Sieve(t.Context(), nil)
		require.NoError(t, err)
		chosen, err := dlq.DeadLetters.Choose(t.Context(), tasks, ids, only, func(err error) { t.Error(err) })
		for _, each := range chosen {
			names = append(names, each.Name)
		}
		return names, err
	}

	names, err := choose(query.Filter{})
	require.NoError(t, err)
	assert.Equal(t, []string{"open"}, names)
	names, err = choose(query.Filter{}, discarded, open[:8], discarded[:6])
	require.NoError(t, err)
	assert.Equal(t, []string{"discarded", "open"}, names)

	names, err = choose(query.Filter{}, open, waiting)
	assert.ErrorContains(t, err, "not a dead letter")
	assert.Empty(t, names)
	_, err = choose(query.Filter{}, open[:3])
	assert.ErrorContains(t, err, "too short")
	_, err = choose(query.Filter{Namespace: "b"}, open)
	assert.ErrorContains(t, err, "does not match the filters")
}

func TestADecisionCoversOnlyWhatThePersonSaw(t *testing.T) {
	actions := newActions(t)
	same := stored(t, actions.Tasks, "same", task.DeadLettered)
	replayed := stored(t, actions.Tasks, "replayed", task.DeadLettered)
	failedAgain := *replayed
	failedAgain.Round++
	require.NoError(t, actions.Tasks.Put(t.Context(), &failedAgain))
	gone := task.New(task.Target{UID: "gone", Name: "gone"}, time.Now())

	outcomes := map[string]dlq.Outcome{}
	report := func(decided *task.Task, outcome dlq.Outcome, _ error) { outcomes[decided.Name] = outcome }
	left := dlq.Each(t.Context(), actions.Tasks, []*task.Task{same, replayed, gone}, actions.Discard, report)

	assert.Equal(t, 1, left)
	assert.Equal(t, map[string]dlq.Outcome{"same": dlq.Done, "replayed": dlq.Failed, "gone": dlq.DoneAlready}, outcomes)
	acts, err := actions.Ledger.List(t.Context(), func(*ledger.Act) bool { return true })
	require.NoError(t, err)
	require.Len(t, acts, 1)
	assert.Equal(t, same.ID(), acts[0].Task)
}

func TestAnApprovalDoesNotCoverAHandlerThatThePersonNeverSaw(t *testing.T) {
	actions := newActions(t)
	seen := stored(t, actions.Tasks, "over-budget", task.Waiting)
	seen.Wait = &task.Wait{Reason: task.OverBudget}
	seen.Spent = &task.SpentBudget{Policy: "p", Of: "cleanups"}
	seen.HandlerKey = "shown"
	changed := *seen
	changed.HandlerKey = "another"
	require.NoError(t, actions.Tasks.Put(t.Context(), &changed))
	require.True(t, changed.AwaitsApproval())

	left := dlq.Each(t.Context(), actions.Tasks, []*task.Task{seen}, actions.Approve, func(*task.Task, dlq.Outcome, error) {})

	assert.Equal(t, 1, left)
	current, err := actions.Tasks.Get(t.Context(), seen.ID())
	require.NoError(t, err)
	assert.True(t, current.AwaitsApproval())
}

func TestAnApprovalLeadsToAStripOnlyIfThatIsWhatWaits(t *testing.T) {
	asks := func(deed task.Deed) *task.Task {
		return &task.Task{Wait: &task.Wait{Reason: task.AwaitingApproval}, Approval: task.Approval{Of: deed}}
	}
	overBudget := func(state task.State) *task.Task {
		return &task.Task{State: state, Wait: &task.Wait{Reason: task.OverBudget}, Spent: &task.SpentBudget{}}
	}
	assert.True(t, dlq.ToApprove.LeadsToStrip(asks(task.Strip)))
	assert.True(t, dlq.ToApprove.LeadsToStrip(overBudget(task.DeadLettered)))
	assert.True(t, dlq.ToStrip.LeadsToStrip(&task.Task{State: task.DeadLettered}))
	assert.False(t, dlq.ToApprove.LeadsToStrip(asks(task.Cleanup)))
	assert.False(t, dlq.ToApprove.LeadsToStrip(overBudget(task.BackingOff)))
	assert.False(t, dlq.ToDiscard.LeadsToStrip(asks(task.Strip)))
}
