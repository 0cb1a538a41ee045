package pipeline_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/internal/testenv"
)

func (r *rig) publishTask(key, data string) {
	_, err := r.jetStream().Publish(r.t.Context(), "lastrites.tasks."+r.cluster+"."+key, []byte(data))
	require.NoError(r.t, err)
}

func TestAMalformedMessageIsSetAsideAndBlocksNothing(t *testing.T) {
	r := newRig(t)
	r.serve(cleans + "}")
	r.publishTask("junk", "\x00not JSON")
	r.publishTask("empty", "")
	r.publishTask("wrong", `{"format":1,"record":{"name":"x","uid":"y","finalizer":"z"}}`)
	r.AwaitGone(t, r.stuck("a"))
	r.awaitNoTasks()
	assert.EqualValues(t, 3, r.stream("LASTRITES_REJECTED").CachedInfo().State.Msgs)
}

func TestARecordFromANewerVersionIsRefusedAndKept(t *testing.T) {
	r := newRig(t)
	r.serve(cleans + "}")
	newer := r.widget("newer")
	id := task.On(newer, cleanup).ID()
	r.publishTask(id, `{"format":99,"record":{"shape":"unknown"}}`)
	r.Delete(t, newer)
	r.AwaitGone(t, r.stuck("a"))

	testenv.Eventually(t, func(ct *assert.CollectT) { assert.Contains(ct, r.log.String(), "upgrade lastrites") })
	_, err := r.tasks.Get(t.Context(), id)
	assert.ErrorIs(t, err, store.ErrNewerFormat)
	assert.Equal(t, []string{cleanup}, r.Get(t, newer).Finalizers)
}

func TestAWipedQueueHeals(t *testing.T) {
	r := newRig(t)
	r.serve(reports)
	a := r.stuck("a")
	r.awaitDead(a, deadletter.NoHandler)
	for _, name := range []string{"LASTRITES_TASKS", "LASTRITES_EVENTS", "LASTRITES_LEDGER", "LASTRITES_BUDGETS"} {
		require.NoError(t, r.jetStream().DeleteStream(t.Context(), name))
	}
	r.setRules(cleans + "}")
	r.AwaitGone(t, a)
	assert.Equal(t, []string{"Release a Done"}, summary(r.acts()))
}
