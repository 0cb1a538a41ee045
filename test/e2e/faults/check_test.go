//go:build e2e && linux

package faults

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv"
)

// current is the Widgets that still exist.
func (w *world) current(t require.TestingT) map[types.UID]*kube.Object {
	objects, err := w.Client.ListMetadata(w.t.Context(), w.widgets, kube.Query{Namespace: w.namespace})
	require.NoError(t, err)
	byUID := map[types.UID]*kube.Object{}
	for _, object := range objects {
		byUID[object.UID] = object
	}
	return byUID
}

// settle waits until the pipeline has nothing left to do, and returns the ledger.
func (w *world) settle(service *testenv.Service) (acts []ledger.Act) {
	testenv.Until(w.t, func(ct *assert.CollectT) {
		listed := service.Lastrites(w.t, "tasks", "list", "--finalizer", cleanup, "-o", "json")
		require.Zero(ct, listed.ExitCode, listed.Stderr)
		resting := map[types.UID]bool{}
		for _, task := range testenv.Items[testenv.Task](w.t, listed.Stdout) {
			require.Equal(ct, "DeadLettered", task.State, task.Object)
			resting[types.UID(task.Object.UID)] = true
		}
		for uid, object := range w.current(ct) {
			require.Equal(ct, object.Terminating() && slices.Contains(object.Finalizers, cleanup), resting[uid], object.Name)
		}
		listed = service.Lastrites(w.t, "ledger", "list", "-o", "json")
		require.Zero(ct, listed.ExitCode, listed.Stderr)
		acts = testenv.Items[ledger.Act](w.t, listed.Stdout)
		strips := 0
		for _, act := range acts {
			require.NotEqual(ct, ledger.Open, act.Outcome, act.Object)
			if act.Action == ledger.Strip && act.Outcome == ledger.Done {
				strips++
			}
		}
		require.GreaterOrEqual(ct, strips, stripBudget)
	})
	return acts
}

// check asserts the invariants, once the pipeline has settled.
func (w *world) check(service *testenv.Service) {
	t, done := w.t, map[types.UID][]ledger.Action{}
	for _, act := range w.settle(service) {
		if uid := types.UID(act.Object.UID); act.Outcome == ledger.Done {
			done[uid] = append(done[uid], act.Action)
		}
	}
	current := w.current(t)
	w.mu.Lock()
	defer w.mu.Unlock()
	assert.Empty(t, w.unconfirmed, "patched before the cleanup")
	strips := 0
	for _, object := range w.objects {
		now, fate := current[object.UID], fateOf(object.Name)
		holding := now != nil && slices.Contains(now.Finalizers, cleanup)
		switch {
		case w.removedByOthers[object.UID]:
			assert.LessOrEqual(t, len(done[object.UID]), 1, object.Name)
		case now != nil && !now.Terminating():
			assert.Equal(t, object.Finalizers, now.Finalizers, "%s is live and was touched", object.Name)
			assert.Zero(t, w.calls[object.UID], "%s is live and was cleaned", object.Name)
		case holding:
			assert.Contains(t, []string{broken, lost}, fate, "%s did not finish", object.Name)
			assert.Empty(t, done[object.UID], "the ledger claims %s", object.Name)
		case fate == lost:
			strips++
			assert.Equal(t, []ledger.Action{ledger.Strip}, done[object.UID], object.Name)
		default:
			assert.True(t, w.cleaned[object.UID], "%s was released without a cleanup", object.Name)
			assert.Equal(t, []ledger.Action{ledger.Release}, done[object.UID], object.Name)
		}
		if fate == shared && !w.removedByOthers[object.UID] {
			assert.True(t, now != nil && slices.Contains(now.Finalizers, foreign), "%s lost another's finalizer", object.Name)
		}
	}
	assert.LessOrEqual(t, strips, stripBudget, "over budget")
}
