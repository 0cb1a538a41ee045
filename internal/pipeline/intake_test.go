package pipeline_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/pipeline"
	"github.com/lastrites/lastrites/internal/pipeline/intake"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/watcher"
)

// takeIn runs an intake, with no workers.
func (r *rig) takeIn(in intake.Intake) *intake.Intake {
	in.Index = intake.NewIndex()
	in.Pipeline = pipeline.New(r.config(remove.NewListing(r.Client), remove.Overrides{}))
	in.Leading = func() bool { return true }
	ctx, stop := context.WithCancel(r.t.Context())
	r.stop = stop
	go in.Run(ctx)
	return &in
}

func deletionOf(object *kube.Object) watcher.Deletion {
	return watcher.Deletion{
		Object: object.Reference(), Resource: object.Kind.Resource, Timestamp: object.DeletionTimestamp.Time,
		Finalizers: []string{cleanup}, Revision: object.ResourceVersion,
	}
}

func (r *rig) storedTasks() []string {
	ids, err := r.tasks.IDs(context.Background())
	require.NoError(r.t, err)
	return ids
}

func TestARestartAnnouncesOnlyTheDeletionsThatHaveNoTask(t *testing.T) {
	for listed, reads := range map[bool]int32{false: 2, true: 1} {
		run(t, func(t *testing.T, r *rig) {
			old, fresh := r.stuck("old"), r.Delete(r.live("fresh"))
			kept := r.taskOf(old).Revision
			var in intake.Intake
			if listed {
				in.Earlier = sets.New(r.storedTasks()...)
			}
			r.store.tasks.gets.Store(0)
			index := r.takeIn(in).Index
			index.Deleting(deletionOf(old))
			index.Deleting(deletionOf(fresh))
			r.pass(time.Second)
			assert.Equal(t, []string{"deletion.requested"}, r.store.published())
			assert.Equal(t, reads, r.store.tasks.gets.Load())
			assert.Equal(t, kept, r.taskOf(old).Revision)
			assert.Equal(t, task.Waiting, r.taskOf(fresh).State)

			index.Gone(deletionOf(old))
			index.Gone(deletionOf(fresh))
			r.pass(time.Second)
			assert.Empty(t, r.storedTasks())
		})
	}
}

func TestOnlyTheFirstEventOfADeletionDoesNotWaitForTheBeat(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		index := r.takeIn(intake.Intake{Beat: time.Minute}).Index
		first, second := r.Delete(r.live("first")), r.Delete(r.live("second"))
		for _, object := range []*kube.Object{first, second} {
			index.Deleting(deletionOf(object))
			r.pass(20 * time.Second)
		}
		assert.Equal(t, []string{"deletion.requested", "deletion.requested"}, r.store.published())
		assert.Empty(t, r.storedTasks())
		r.pass(20 * time.Second)
		assert.Len(t, r.storedTasks(), 2)

		index.Gone(deletionOf(first))
		r.pass(time.Minute - time.Millisecond)
		assert.Len(t, r.storedTasks(), 2)
		r.stop()
		r.pass(time.Second)
		assert.Len(t, r.storedTasks(), 1)
		assert.Contains(t, r.store.published(), "deletion.completed", "a shutdown lets the sync end")
	})
}

func TestTasksThatTheStoreLostAreQueuedAgainAfterARestThatGrowsWithThem(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		const count, rest = 200, 100 * time.Millisecond
		in := r.takeIn(intake.Intake{})
		objects := make([]*kube.Object, count)
		for i := range objects {
			objects[i] = r.Delete(r.live(fmt.Sprint("w", i)))
			in.Index.Deleting(deletionOf(objects[i]))
		}
		r.pass(time.Second)
		resyncer := intake.Resyncer{Intake: in}
		require.NoError(t, resyncer.Resync(t.Context()))
		require.NoError(t, r.tasks.Close(t.Context(), r.taskOf(objects[0])))

		for _, stored := range []int{count - 1, count - 1, count} {
			require.NoError(t, resyncer.Resync(t.Context()))
			r.pass(rest / 2)
			assert.Len(t, r.storedTasks(), stored)
		}
	})
}

// claimStray claims the object's task, and then takes its finalizer off unseen.
func (r *rig) claimStray(object *kube.Object) (*task.Task, *task.Claim) {
	stray := r.taskOf(object)
	_, claim, err := r.tasks.Claim(r.t.Context(), stray, "worker")
	require.NoError(r.t, err)
	r.Patch(object, "{metadata: {finalizers: null}}")
	return stray, claim
}

func TestAStrayTaskThatWasClaimedAtOneComparisonIsClosedAtTheNext(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		object := r.stuck("a")
		resyncer := intake.Resyncer{Intake: r.takeIn(intake.Intake{Client: r.Client})}
		stray, claim := r.claimStray(object)
		require.NoError(t, resyncer.Resync(t.Context()))
		assert.Len(t, r.storedTasks(), 1)

		claim.End()
		stray.Act = ""
		stray.Rest(time.Time{})
		require.NoError(t, r.tasks.Put(t.Context(), stray))
		r.pass(time.Second)
		require.NoError(t, resyncer.Resync(t.Context()))
		assert.Empty(t, r.storedTasks())
	})
}

func TestAStrayClaimThatNoWorkerTakesOverIsOfferedAgain(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		object := r.stuck("a")
		resyncer := intake.Resyncer{Intake: r.takeIn(intake.Intake{Client: r.Client})}
		stray, claim := r.claimStray(object)
		claim.End()

		r.pass(time.Minute)
		require.NoError(t, resyncer.Resync(t.Context()))
		assert.Equal(t, stray.Revision, r.taskOf(object).Revision, "a worker may be about to")
		r.pass(5 * time.Minute)
		require.NoError(t, resyncer.Resync(t.Context()))
		assert.Greater(t, r.taskOf(object).Revision, stray.Revision)

		r.serve(cleans + "}")
		r.pass(time.Minute)
		assert.Empty(t, r.storedTasks())
		assert.Zero(t, r.calls.Load())
	})
}

func TestAStrayTaskThatRestsWithAnActToSettleIsOfferedAgain(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		object := r.stuck("a")
		resyncer := intake.Resyncer{Intake: r.takeIn(intake.Intake{Client: r.Client})}
		stray, claim := r.claimStray(object)
		claim.End()
		stray.Rest(time.Time{})
		require.NoError(t, r.tasks.Put(t.Context(), stray))

		require.NoError(t, resyncer.Resync(t.Context()))
		assert.Greater(t, r.taskOf(object).Revision, stray.Revision)

		r.serve(cleans + "}")
		r.pass(time.Minute)
		assert.Empty(t, r.storedTasks())
		assert.Zero(t, r.calls.Load())
	})
}

func TestRule12ADeletionIsNeverTakenToBeOlderThanItIs(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		index := r.takeIn(intake.Intake{}).Index
		object := r.Delete(r.live("a"))
		r.pass(time.Minute)
		assert.Zero(t, time.Since(index.FirstSeen(object)), "the watch is behind")

		index.Deleting(deletionOf(object))
		r.pass(time.Minute)
		index.Deleting(deletionOf(object))
		assert.Equal(t, time.Minute, time.Since(index.FirstSeen(object)))

		again := *object
		again.DeletionTimestamp = new(metav1.Now())
		assert.Zero(t, time.Since(index.FirstSeen(&again)), "it was restored, and deleted again")
		index.Deleting(deletionOf(&again))
		r.pass(time.Second)
		assert.Equal(t, time.Second, time.Since(index.FirstSeen(&again)))
	})
}
