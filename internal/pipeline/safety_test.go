package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

func TestRule1WithNoRuleNothingChanges(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.serve(`{name: r, match: {finalizers: [example.com/unrelated]}, handler: {name: test}}`)
		object := r.stuck("a")
		r.pass(policy.DefaultAfter - time.Second)
		assert.Empty(t, r.store.published())
		r.pass(24 * time.Hour)
		r.requireDead(object, deadletter.NoHandler)
		assert.Empty(t, r.acts())
	})
}

func TestRule1AFailedConditionNeverFallsThrough(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.serve(`{name: first, match: {finalizers: [example.com/cleanup], when: "object.spec.keep"}, after: 0s, ignore: true}`, strips+"}")
		object := r.stuck("a")
		r.pass(time.Hour)
		r.requireDead(object, deadletter.PolicyError)
	})
}

func TestRule2ATaskCannotReachALiveObjectOrASuccessor(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		live := r.queue(r.live("live"))
		r.stuck("reused")
		successor := r.Delete(r.live("reused"))
		r.serve(cleans + "}")
		r.pass(time.Minute)
		r.requireKept(live)
		r.requireKept(successor)
		assert.Zero(t, r.calls.Load())
	})
}

func TestRule2AFinalizerThatHasGoneIsNotCleaned(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.Patch(r.stuck("a"), "{metadata: {finalizers: ["+other+"]}}")
		r.serve(cleans + "}")
		r.pass(time.Minute)
		assert.Zero(t, r.calls.Load())
	})
}

func TestRule2ARuleWithdrawnDuringACleanupReleasesNothing(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.during(func() { r.setRules(matches + "}") })
		r.serve(cleans + "}")
		object := r.stuck("a")
		r.pass(time.Minute)
		r.requireDead(object, deadletter.NoHandler)
	})
}

func TestRule3ASuccessorOfTheSameNameIsUntouched(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		var successor *kube.Object
		r.during(func() { successor = r.live("a") })
		r.serve(cleans + "}")
		r.stuck("a")
		r.pass(time.Minute)
		r.requireKept(successor)
	})
}

func TestRule3AConflictRepeatsTheChecks(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		object := r.stuck("a")
		r.during(func() { r.Patch(object, held) })
		r.serve(cleans + "}")
		r.pass(time.Minute)
		r.requireWaits(object, task.Held)
	})
}

func TestRule3AChangedSpecIsCleanedAgain(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		object := r.stuck("a")
		r.during(func() { r.Patch(object, "{spec: {server: another}}") })
		r.serve(cleans + "}")
		r.pass(time.Minute)
		r.requireRemoved(object)
		assert.EqualValues(t, 2, r.calls.Load())
	})
}

func TestRule3NoCleanupStartsWithoutTheRightToRelease(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.Denied = true
		r.serve(cleans + "}")
		object := r.stuck("a")
		r.pass(time.Minute)
		r.requireDead(object, deadletter.UpdateRejected)
		assert.Zero(t, r.calls.Load())
	})
}

func TestRule4TheIntentComesBeforeThePatch(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		var before []string
		r.beforePatches(func() error {
			before = r.acts()
			return nil
		})
		r.serve(cleans + "}")
		r.stuck("a")
		r.pass(time.Minute)
		assert.Equal(t, []string{"Release a Open"}, before)
		assert.Equal(t, []string{"Release a Done"}, r.acts())
	})
}

func TestRule4NoLedgerNoPatch(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.store.ledger.full.Store(true)
		r.serve(strips + "}")
		object := r.stuck("a")
		r.pass(time.Minute)
		r.requireKept(object)
		r.store.ledger.full.Store(false)
		r.pass(time.Minute)
		r.requireRemoved(object)
	})
}

func TestRule4APatchThatLandsAfterAnUnclearAnswerIsRecorded(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.beforePatches(func() error { return apierrors.NewTimeoutError("slow", 0) })
		r.serve(strips + "}")
		object := r.stuck("a")
		r.pass(time.Second)
		require.Equal(t, []string{"Strip a Open"}, r.acts())
		r.Patch(object, "{metadata: {finalizers: ["+other+"]}}")
		r.pass(time.Minute)
		assert.Equal(t, []string{"Strip a Done"}, r.acts())
		assert.Contains(t, r.store.published(), "finalizer.stripped")
	})
}

func TestRule4AFailedConversionIsJudgedByTheObject(t *testing.T) {
	for want, written := range map[string]bool{"Strip a Done": true, "Strip a Failed": false} {
		run(t, func(t *testing.T, r *rig) {
			object := r.stuck("a")
			r.beforePatches(func() error {
				if written {
					r.Patch(object, "{metadata: {finalizers: ["+other+"]}}")
				}
				return apierrors.NewInternalError(errors.New("conversion webhook for example.com/v1, Kind=Widget failed"))
			})
			r.serve(strips + "}")
			r.pass(time.Second)
			require.NotEmpty(t, r.acts())
			assert.Equal(t, want, r.acts()[0])
		})
	}
}

func TestRule4WhatWasDeletedIsRecordedWhoeverRemovesTheFinalizer(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.answer(workers.Result{Outcome: workers.Pending, Deleted: []workers.Resource{{Type: "server", ID: "42"}}}, nil)
		r.serve(cleans + "}")
		object := r.stuck("a")
		r.pass(time.Second)
		r.Patch(object, "{metadata: {finalizers: null}}")
		r.pass(time.Minute)
		assert.Equal(t, []string{"Cleanup a Done"}, r.acts())
	})
}

func TestRule4ASecretsDataIsStoredNowhere(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		secret := r.Add(kube.Secrets,
			"{metadata: {name: s, namespace: team, finalizers: [%s], annotations: {copy: hunter2}}, data: {k: hunter2}}", cleanup)
		r.queue(r.Delete(secret))
		r.serve(strips + "}")
		r.pass(time.Minute)
		require.Equal(t, []string{"Strip s Done"}, r.acts())
		assert.False(t, r.store.ledger.contains("hunter2"))
	})
}

// A paused worker's entry would be credited with its successor's removal.
func TestRule4AnActThatWasNeverBegunCannotBeginAfterATakeOver(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		object := r.stuck("a")
		paused := r.taskOf(object)
		_, claim, err := r.tasks.Claim(t.Context(), paused, "another")
		require.NoError(t, err)
		claim.End()
		r.serve(cleans + "}")
		r.pass(time.Minute)
		assert.ErrorIs(t, r.ledger.Begin(t.Context(), &ledger.Act{ID: paused.Act, Action: ledger.Release}), store.ErrConflict)
		assert.Equal(t, []string{"Release a Done"}, r.acts())
	})
}

func TestRule5AHoldStopsEverythingUntilItIsLifted(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		object := r.Patch(r.stuck("a"), held)
		r.serve(cleans + "}")
		r.pass(24 * time.Hour)
		r.requireWaits(object, task.Held)
		assert.Zero(t, r.calls.Load())
		r.Patch(object, lifted)
		r.pass(time.Minute)
		r.requireRemoved(object)
	})
}

func TestRule5AHoldOnTheNamespaceDuringACleanupStopsTheRelease(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.during(func() { r.Patch(r.namespace, held) })
		r.serve(cleans + "}")
		object := r.stuck("a")
		r.pass(time.Minute)
		r.requireWaits(object, task.Held)
	})
}

func TestRule5AHoldIsHonouredByAnAttemptThatWasQueuedBeforeIt(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		var objects []*kube.Object
		for i := range 40 {
			objects = append(objects, r.stuck(fmt.Sprintf("w%02d", i)))
		}
		last := objects[39]
		r.during(func() { r.Patch(last, held) })
		r.serve(cleans + "}")
		r.pass(time.Minute)
		r.requireWaits(last, task.Held)
		assert.EqualValues(t, 39, r.calls.Load())
	})
}

func TestRule6NoPatternCoversAProtectedFinalizer(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		object := r.Delete(r.Add(widgets, "{metadata: {name: a, namespace: team, finalizers: [orphan]}}"))
		protected := task.New(task.On(object, "orphan"), time.Now())
		require.NoError(t, r.tasks.Put(t.Context(), protected))
		r.serve(`{name: r, match: {finalizers: ["*"]}, after: 0s, onDeadLetter: {action: Strip, reasons: [NoHandler]}}`)
		r.pass(time.Hour)
		assert.Equal(t, []string{"orphan"}, r.Finalizers(object))
		protected, err := r.tasks.Get(t.Context(), protected.ID())
		require.NoError(t, err)
		assert.Empty(t, protected.Rule)
	})
}

func TestRule7AnOwnerGoesAfterItsDependent(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		owner := r.stuck("owner")
		dependent := r.Delete(r.Add(widgets,
			"{metadata: {name: d, namespace: team, finalizers: [%s], ownerReferences: [{uid: %s, controller: true}]}}", other, owner.UID))
		r.serve(cleans + "}")
		r.pass(time.Hour)
		r.requireWaits(owner, task.DependentsRemain)
		assert.Contains(t, r.store.published(), "task.escalated")
		r.Patch(dependent, "{metadata: {finalizers: null}}")
		r.pass(2 * time.Minute)
		r.requireRemoved(owner)
	})
}

func TestRule8WhatFindsItsBudgetSpentWaitsForAPerson(t *testing.T) {
	for budget, rule := range map[string]string{"cleanups: 1": cleans, "strips: 1": strips} {
		run(t, func(t *testing.T, r *rig) {
			r.budget = budget
			r.serve(rule + "}")
			first := r.stuck("a")
			r.pass(time.Second)
			second := r.stuck("b")
			r.pass(48 * time.Hour)
			r.requireRemoved(first)
			r.requireWaits(second, task.OverBudget)

			require.NoError(t, r.person().Approve(t.Context(), r.taskOf(second)))
			r.pass(time.Second)
			r.requireRemoved(second)
		})
	}
}

func TestRule9OnlyAClearYesReleases(t *testing.T) {
	for outcome, err := range map[workers.Outcome]error{"": nil, "done": nil, workers.Cleaned: errors.New("but the login failed")} {
		run(t, func(_ *testing.T, r *rig) {
			r.answer(workers.Result{Outcome: outcome}, err)
			r.serve(cleans + "}")
			object := r.stuck("a")
			r.pass(time.Hour)
			r.requireDead(object, workers.CleanupFailed)
		})
	}
}

func TestRule9AnUnreadableObjectIsNotTakenForGone(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.Fail = func(*http.Request) error { return apierrors.NewServiceUnavailable("etcd is down") }
		r.serve(cleans + "}")
		object := r.stuck("a")
		r.pass(time.Hour)
		r.requireWaits(object, task.Unreadable)
	})
}

func TestRule10AHandlersReachIsLimitedAndRecorded(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		neighbour := r.live("neighbour")
		protected := r.Patch(r.live("held"), held)
		r.clean = func(ctx context.Context, request workers.Request) (workers.Result, error) {
			_, err := request.Kubernetes.RemoveFinalizer(ctx, neighbour.Body, other)
			assert.ErrorContains(t, err, "may not remove")
			_, err = request.Kubernetes.Patch(ctx, protected.Body, []byte(`{"spec":{}}`))
			assert.ErrorIs(t, err, related.ErrHeld)
			_, err = request.Kubernetes.RemoveFinalizer(ctx, neighbour.Body, cleanup)
			return cleaned, err
		}
		r.serve(cleans + "}")
		r.stuck("a")
		r.pass(time.Minute)
		assert.ElementsMatch(t, []string{"RemoveFinalizer neighbour Done", "Release a Done"}, r.acts())
	})
}

func TestRule12DeletingACRDCleansNothingUnlessTheRuleSaysSo(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.Delete(r.Add(kube.CRDs, "{metadata: {name: widgets.example.com, finalizers: [x]}}"))
		r.serve(cleans + "}")
		object := r.stuck("a")
		r.pass(time.Hour)
		r.requireDead(object, deadletter.CRDTerminating)
		assert.Zero(t, r.calls.Load())
		r.change(cleans + ", whenCRDDeleted: Clean}")
		r.pass(time.Minute)
		r.requireRemoved(object)
	})
}

func TestRule12AnEarlierLookAtTheCRDDoesNotCoverALaterDeletion(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		crd := r.Add(kube.CRDs, "{metadata: {name: widgets.example.com, finalizers: [x]}}")
		r.serve(cleans + "}")
		before := r.stuck("before")
		r.pass(time.Second)
		r.Delete(crd)
		after := r.stuck("after")
		r.pass(time.Second)
		r.requireRemoved(before)
		r.requireDead(after, deadletter.CRDTerminating)
	})
}
