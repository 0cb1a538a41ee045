package pipeline_test

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/dlq"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

const (
	asks            = ", approval: Required}"
	stripsIfRefused = cleans + ", onDeadLetter: {action: Strip, reasons: [Refused]}"
)

var refusal = workers.Terminal(workers.Refused, errors.New("no"))

func (r *rig) approve(object *kube.Object) {
	r.t.Helper()
	require.NoError(r.t, r.person().Approve(r.t.Context(), r.taskOf(object)))
}

func TestObserveChangesNothingUntilItIsEnforced(t *testing.T) {
	for rule, would := range map[string]string{
		cleans + "}": "clean with test, else escalate",
		strips + "}": "strip with no cleanup",
	} {
		run(t, func(t *testing.T, r *rig) {
			r.budget = "cleanups: 1, strips: 1, per: 30d"
			r.observe = true
			r.serve(rule)
			first, second := r.stuck("a"), r.stuck("b")
			r.pass(24 * time.Hour)
			r.requireWaits(first, task.Observed)
			assert.Equal(t, would, r.taskOf(first).Would)
			assert.True(t, r.taskOf(first).Wait.Escalated, "it is as stuck as with no rule")
			assert.Zero(t, r.calls.Load())
			assert.Empty(t, r.acts())

			r.Patch(first, held)
			r.pass(time.Hour)
			assert.Regexp(t, "^wait: .*lastrites.dev/hold", r.taskOf(first).Would)

			r.observe = false
			r.change(rule)
			r.pass(time.Second)
			r.requireRemoved(second)
			r.requireWaits(first, task.Held)
			assert.Empty(t, r.taskOf(first).Would)
		})
	}
}

func TestObserveShowsWhatItWouldDoDuringTheHeadStart(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		patient := strings.Replace(cleans, "after: 0s", "after: 7d", 1) + asks
		r.observe = true
		r.serve(patient)
		object := r.stuck("a")
		r.pass(time.Minute)
		r.requireWaits(object, task.HeadStart)
		assert.Equal(t, "once approved, clean with test, else escalate", r.taskOf(object).Would)

		r.observe = false
		r.change(patient)
		r.pass(time.Minute)
		assert.Empty(t, r.taskOf(object).Would)
	})
}

func TestObserveNeitherStripsNorReplaysADeadLetter(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.answer(workers.Result{}, refusal)
		r.serve(cleans + "}")
		object := r.stuck("a")
		r.pass(time.Minute)

		r.observe = true
		for rule, would := range map[string]string{
			stripsIfRefused + "}":                  "strip with no cleanup",
			cleans + "}":                           "escalate: " + deadletter.Meaning(workers.Refused),
			matches + ", handler: {name: better}}": "clean with better, else escalate",
		} {
			r.change(rule)
			r.pass(time.Hour)
			r.requireDead(object, workers.Refused)
			assert.Equal(t, would, r.taskOf(object).Would)
			assert.Zero(t, r.taskOf(object).Dead.StripAt)
		}
		assert.EqualValues(t, 1, r.calls.Load())
	})
}

func TestSwitchingToObserveDuringACleanupStopsTheRelease(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.during(func() {
			r.observe = true
			r.setRules(cleans + "}")
		})
		r.serve(cleans + "}")
		object := r.stuck("a")
		r.pass(time.Hour)
		r.requireWaits(object, task.Observed)
	})
}

func TestACommandLeavesWhatIsObserved(t *testing.T) {
	for _, mode := range []policy.StripMode{policy.StripUndelayed, policy.StripFailed} {
		run(t, func(t *testing.T, r *rig) {
			r.observe = true
			r.setRules(cleans + "}")
			object := r.Delete(r.live("a"))
			require.ErrorContains(t, r.finish(r.command(mode, object), object), "only observes")
			r.requireKept(object)
			assert.Zero(t, r.calls.Load())
		})
	}
}

func TestApprovingACleanupDoesNotApproveItsStrip(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.answer(workers.Result{}, refusal)
		r.serve(stripsIfRefused + asks)
		object := r.stuck("a")
		r.pass(24 * time.Hour)
		r.requireWaits(object, task.AwaitingApproval)
		first := r.taskOf(object)
		assert.Equal(t, "clean with test", first.Would)
		assert.True(t, first.Wait.Escalated)
		assert.Zero(t, r.calls.Load())

		r.approve(object)
		r.pass(24 * time.Hour)
		r.requireWaits(object, task.AwaitingApproval)
		assert.EqualValues(t, 1, r.calls.Load())
		assert.Contains(t, r.taskOf(object).Would, "strip with no cleanup")
		assert.True(t, r.taskOf(object).Wait.Escalated)
		require.ErrorContains(t, r.person().Approve(t.Context(), first), "another approval", "a second person saw only the cleanup")

		r.approve(object)
		r.pass(time.Second)
		r.requireRemoved(object)
		assert.Equal(t, []string{"Approve a Done", "Approve a Failed", "Approve a Done", "Strip a Done"}, r.acts())
	})
}

func TestAnApprovalCoversRetriesAndAReplay(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.answer(workers.Result{}, errors.New("down"))
		r.serve(cleans + asks)
		object := r.stuck("a")
		r.pass(time.Minute)
		r.approve(object)
		r.pass(time.Hour)
		assert.EqualValues(t, 3, r.calls.Load())

		r.answer(cleaned, nil)
		require.NoError(t, r.person().Replay(t.Context(), r.taskOf(object)))
		r.pass(time.Second)
		r.requireRemoved(object)
	})
}

func TestAnApprovalLapses(t *testing.T) {
	for name, changed := range map[string]string{
		"with the config":  strings.Replace(cleans, "{name: test}", "{name: test, config: {region: other}}", 1),
		"with the handler": strings.Replace(cleans, "{name: test}", "{name: other}", 1),
		"with the rule":    strings.Replace(cleans, "name: r,", "name: other,", 1),
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, r *rig) {
				r.serve(cleans + asks)
				object := r.stuck("a")
				r.pass(time.Minute)
				before := r.taskOf(object)
				r.setRules(changed + asks)
				r.approve(object)
				r.pass(time.Minute)
				assert.Greater(t, r.taskOf(object).Round, before.Round, "its events must not pass for repeats")

				r.change(cleans + asks)
				r.pass(time.Hour)
				assert.True(t, r.taskOf(object).AwaitsApproval(), "it does not come back")
				assert.Zero(t, r.calls.Load())
			})
		})
	}
}

func TestAStripsApprovalIsForOneRule(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.serve(strips + asks)
		object := r.stuck("a")
		r.pass(time.Minute)
		r.setRules(strings.Replace(strips, "name: r,", "name: other,", 1) + asks)
		r.approve(object)
		r.pass(time.Hour)
		r.requireWaits(object, task.AwaitingApproval)
	})
}

func TestAStripsApprovalDoesNotOutlastAReplay(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.serve(strips + asks)
		object := r.stuck("a")
		r.pass(time.Minute)
		r.Patch(object, held)
		r.approve(object)
		r.pass(time.Minute)
		require.NoError(t, r.person().Replay(t.Context(), r.taskOf(object)))
		r.Patch(object, lifted)
		r.pass(time.Hour)
		r.requireWaits(object, task.AwaitingApproval)
	})
}

func TestAnApprovalIsForOneUID(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.serve(cleans + asks)
		old := r.stuck("a")
		r.pass(time.Minute)
		namesake := r.stuck("a")
		r.approve(old)
		r.pass(time.Hour)
		r.requireWaits(namesake, task.AwaitingApproval)
		assert.Zero(t, r.calls.Load())
	})
}

func TestAnApprovalDoesNotLiftTheBudget(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.budget = "cleanups: 0"
		r.serve(cleans + asks)
		object := r.stuck("a")
		r.pass(time.Minute)
		seen := r.taskOf(object)
		r.approve(object)
		r.pass(time.Minute)
		left := dlq.Each(t.Context(), r.tasks, []*task.Task{seen}, r.person().Approve, func(*task.Task, dlq.Outcome, error) {})
		assert.Equal(t, 1, left, "a second person saw no spent budget")
		r.pass(time.Minute)
		r.requireWaits(object, task.OverBudget)

		r.approve(object)
		r.pass(time.Second)
		r.requireRemoved(object)
	})
}

func TestAnApprovalThatIsRequiredDuringAStripStopsIt(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		object := r.Delete(r.live("a"))
		change := sync.OnceFunc(func() {
			r.setRules(strips + asks)
			r.Patch(object, kept)
		})
		r.beforePatches(func() error {
			change()
			return nil
		})
		r.serve(strips + "}")
		r.queue(object)
		r.pass(time.Hour)
		r.requireWaits(object, task.AwaitingApproval)
	})
}

func TestAConfirmedPlanIsItsOwnApproval(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.setRules(cleans + asks)
		object := r.Delete(r.live("a"))
		require.NoError(t, r.finish(r.command(policy.StripUndelayed, object), object))
		r.requireRemoved(object)
	})
}
