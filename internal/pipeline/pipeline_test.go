package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/pipeline"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

func TestATaskIsReleasedAfterItsRetries(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		var called []time.Time
		r.clean = func(_ context.Context, request workers.Request) (workers.Result, error) {
			called = append(called, time.Now())
			if request.Attempt < 3 {
				return workers.Result{}, errors.New("busy")
			}
			return cleaned, nil
		}
		r.serve(cleans + "}")
		object := r.stuck("a")
		r.pass(time.Minute)
		r.requireRemoved(object)
		assert.InDelta(t, 10, called[1].Sub(called[0]).Seconds(), 2.1)
		assert.InDelta(t, 20, called[2].Sub(called[1]).Seconds(), 4.1)
		assert.Equal(t, []string{
			"deletion.stuck", "cleanup.requested", "cleanup.failed", "cleanup.requested", "cleanup.failed",
			"cleanup.requested", "cleanup.succeeded", "finalizer.released",
		}, r.store.published())
	})
}

func TestTheOwningControllerGoesFirstAtNoCost(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.serve(`{name: r, match: {finalizers: [example.com/cleanup]}, after: 30m, handler: {name: test}}`)
		object := r.stuck("a")
		r.pass(30*time.Minute - time.Second)
		assert.Zero(t, r.Requests())
		r.pass(2 * time.Second)
		r.requireRemoved(object)
	})
}

func TestPendingCostsNoAttemptAndEndsAtTheDeadline(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.answer(workers.Result{Outcome: workers.Pending, RetryAfter: time.Minute}, nil)
		r.serve(cleans + "}")
		object := r.stuck("a")
		r.pass(59 * time.Minute)
		assert.Equal(t, task.Pending, r.taskOf(object).State)
		r.pass(2 * time.Minute)
		r.requireDead(object, deadletter.DeadlineExceeded)
		assert.Zero(t, r.taskOf(object).Attempts)
	})
}

func TestEachWayToFailHasItsReason(t *testing.T) {
	for name, c := range map[string]struct {
		fail   func() error
		reason workers.Reason
		calls  int32
	}{
		"a plain error":    {func() error { return errors.New("no") }, workers.CleanupFailed, 3},
		"a reason":         {func() error { return workers.Retryable(workers.Unreachable, nil) }, workers.Unreachable, 3},
		"a terminal error": {func() error { return workers.Terminal(workers.Refused, nil) }, workers.Refused, 1},
		"a reason of ours": {func() error { return workers.Terminal(deadletter.NoHandler, nil) }, workers.CleanupFailed, 1},
		"a panic":          {func() error { panic("oops") }, deadletter.HandlerCrashed, 3},
	} {
		run(t, func(t *testing.T, r *rig) {
			r.clean = func(context.Context, workers.Request) (workers.Result, error) { return cleaned, c.fail() }
			r.serve(cleans + "}")
			object := r.stuck("a")
			r.pass(time.Hour)
			r.requireDead(object, c.reason)
			assert.Equal(t, c.calls, r.calls.Load(), name)
		})
	}
}

func TestALapsedClaimIsACrashUnlessTheStoreWasDown(t *testing.T) {
	for outage, attempts := range map[bool]int{false: 1, true: 0} {
		run(t, func(t *testing.T, r *rig) {
			r.answer(workers.Result{Outcome: workers.Pending}, nil)
			object := r.stuck("a")
			abandoned := r.taskOf(object)
			abandoned.Adopt("p/r", "test", (&policy.Rule{Handler: &policy.Handler{Name: "test"}}).HandlerKey())
			_, claim, err := r.tasks.Claim(t.Context(), abandoned, "another")
			require.NoError(t, err)
			claim.End()
			r.serve(cleans + "}")
			r.pass(task.LeaseTime - time.Second)
			assert.Zero(t, r.calls.Load())
			if outage {
				r.pipeline.NoteOutage()
			}
			r.pass(2 * time.Second)
			assert.Equal(t, attempts, r.taskOf(object).Attempts)
		})
	}
}

func TestACrashJustAfterTheClaimLosesNoEvent(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		object := r.stuck("a")
		_, claim, err := r.tasks.Claim(t.Context(), r.taskOf(object), "another")
		require.NoError(t, err)
		claim.End()
		r.serve(cleans + "}")
		r.pass(time.Minute)
		assert.Equal(t, []string{
			"deletion.stuck", "cleanup.requested", "cleanup.requested", "cleanup.succeeded", "finalizer.released",
		}, r.store.published(), "each of the two attempts is announced")
	})
}

func hang(ctx context.Context, _ workers.Request) (workers.Result, error) {
	<-ctx.Done()
	return workers.Result{}, ctx.Err()
}

func TestShutdownCostsNoAttempt(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.clean = hang
		r.serve(cleans + "}")
		object := r.stuck("a")
		r.pass(time.Minute)
		require.Equal(t, task.Running, r.taskOf(object).State)
		r.stop()
		assert.Equal(t, task.Waiting, r.taskOf(object).State)
		assert.Zero(t, r.taskOf(object).Attempts)
	})
}

func TestADeadBackendStarvesNoOther(t *testing.T) {
	const dead = `{name: dead, match: {finalizers: [example.com/cleanup], when: "object.metadata.name != 'sound'"}, after: 0s, ` +
		`handler: {name: test, config: {dead: true}}}`
	for _, attended := range []bool{false, true} {
		run(t, func(t *testing.T, r *rig) {
			r.clean = func(ctx context.Context, request workers.Request) (workers.Result, error) {
				if request.Config != nil {
					return hang(ctx, request)
				}
				return cleaned, nil
			}
			var objects []*kube.Object
			for i := range 50 {
				objects = append(objects, r.stuck(fmt.Sprint("w", i)))
			}
			objects = append(objects, r.stuck("sound"))
			if attended {
				r.setRules(dead, cleans+"}")
				driver := r.command(policy.StripUndelayed, objects...)
				for _, object := range objects {
					go func() { _ = r.finish(driver, object) }()
				}
			} else {
				r.serve(dead, cleans+"}")
			}
			r.pass(5 * time.Second)
			r.requireRemoved(objects[50])
			assert.EqualValues(t, 8+1, r.calls.Load())
		})
	}
}

func TestAttemptsThatBeginTogetherShareTheirReads(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		const count = 400
		r.budget = "cleanups: 1000"
		for i := range count {
			object := r.Add(widgets, "{metadata: {name: w%03d, namespace: team, finalizers: [%s]}}", i, cleanup)
			r.queue(r.Delete(object))
		}
		r.serve(cleans + "}")
		r.pass(time.Minute)
		require.Len(t, r.acts(), count)
		const batches, readsInABatch = count / 8, 4
		assert.LessOrEqual(t, r.Requests(), count+batches*readsInABatch+50)
	})
}

func TestARejectedPatchEndsWhateverItsCode(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.beforePatches(func() error { return apierrors.NewConflict(widgets.GVR().GroupResource(), "a", errors.New("denied")) })
		r.serve(cleans + "}")
		object := r.stuck("a")
		r.pass(time.Hour)
		r.requireDead(object, deadletter.UpdateRejected)
		assert.EqualValues(t, 3, r.calls.Load())
	})
}

func TestAnIgnoredFinalizerIsNeitherCleanedNorReported(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.serve(`{name: first, match: {finalizers: [example.com/cleanup]}, ignore: true}`, cleans+"}")
		object := r.stuck("a")
		r.pass(time.Hour)
		r.requireWaits(object, task.Ignored)
		assert.Empty(t, r.store.published())
	})
}

func TestANewHandlerResumesADeadLetter(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.serve(matches + "}")
		object := r.stuck("a")
		r.pass(time.Minute)
		r.requireDead(object, deadletter.NoHandler)
		r.change(cleans + "}")
		r.pass(time.Second)
		r.requireRemoved(object)
	})
}

const stripsInAnHour = matches + `, onDeadLetter: {action: Strip, reasons: [NoHandler], after: 1h}}`

func TestADelayedStripSurvivesARestart(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.serve(stripsInAnHour)
		object := r.stuck("a")
		r.pass(30 * time.Minute)
		r.stop()
		r.serve(stripsInAnHour)
		r.pass(29 * time.Minute)
		r.requireKept(object)
		r.pass(2 * time.Minute)
		assert.Equal(t, []string{"Strip a Done"}, r.acts())
	})
}

func TestAStripThatFellDueWithNoServiceWaitsOutItsDelayAgain(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.serve(stripsInAnHour)
		object := r.stuck("a")
		r.pass(time.Minute)
		r.stop()
		r.pass(2 * time.Hour)
		r.serve(stripsInAnHour)
		r.pass(59 * time.Minute)
		r.requireKept(object)
		r.pass(2 * time.Minute)
		r.requireRemoved(object)
	})
}

func TestADiscardedTaskIsNotStripped(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.serve(stripsInAnHour)
		object := r.stuck("a")
		r.pass(time.Minute)
		require.NoError(t, r.person().Discard(t.Context(), r.taskOf(object)))
		r.pass(24 * time.Hour)
		r.requireKept(object)
	})
}

func TestACommandOverridesHeadStartAndBudgetButNeverAHold(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.budget = "cleanups: 0"
		r.setRules(`{name: r, match: {finalizers: [example.com/cleanup]}, after: 24h, handler: {name: test}}`)
		free := r.Delete(r.live("free"))
		kept := r.Patch(r.stuck("kept"), held)
		unconfirmed := r.stuck("unconfirmed")
		driver := r.command(policy.StripFailed, free, kept)
		require.NoError(t, r.finish(driver, free))
		assert.ErrorContains(t, r.finish(driver, kept), "lastrites.dev/hold")
		assert.ErrorContains(t, r.finish(driver, unconfirmed), "not in the plan")
		assert.Equal(t, []string{"Release free Done"}, r.acts())
	})
}

func TestACommandStripsOnlyIfAskedAndAfterTheCleanupHasFailed(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.answer(workers.Result{}, errors.New("busy"))
		r.setRules(cleans + "}")
		object := r.stuck("a")
		assert.ErrorContains(t, r.finish(r.command(policy.StripUndelayed, object), object), "CleanupFailed: busy")
		r.requireKept(object)
		require.NoError(t, r.finish(r.command(policy.StripFailed, object), object))
		assert.Equal(t, []string{"Strip a Done"}, r.acts())
		assert.EqualValues(t, 3+3, r.calls.Load())
		assert.NotContains(t, r.store.published(), "task.escalated")
	})
}

func TestHeldTasksCostNoRequestsWhileTheirHoldIsWatched(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.holds = pipeline.NewHolds(func(task.Target) bool { return true })
		r.Patch(r.namespace, held)
		r.serve(cleans + "}")
		object := r.stuck("a")
		r.pass(time.Minute)
		before := r.Requests()
		r.pass(30 * time.Minute)
		assert.Equal(t, before, r.Requests())

		r.holds.Changed(string(r.Patch(r.namespace, lifted).UID))
		r.pass(time.Minute)
		r.requireRemoved(object)
	})
}
