package rescue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/workers"
)

// cleanups says what lastrites' own handlers have done about an object's deletion.
func (r Rescuer) cleanups(ctx context.Context, object *kube.Object, past history) (begun []string, err error) {
	for _, act := range past {
		if act.Object.UID == string(object.UID) && (act.Action == ledger.Release || act.Action == ledger.Cleanup) {
			begun = append(begun, cleanupOf(act.Finalizer, act.Handler, act.Deleted))
		}
	}
	tasks, err := r.tasksOf(ctx, object)
	for _, t := range tasks {
		if t.Actor != "" {
			begun = append(begun, cleanupOf(t.Finalizer, t.Handler, t.Deleted))
		}
	}
	return union(nil, begun), err
}

func cleanupOf(finalizer, handler string, deleted []workers.Resource) string {
	text := fmt.Sprintf("%s: lastrites has run the handler %s", finalizer, handler)
	if len(deleted) == 0 {
		return text
	}
	names := make([]string, len(deleted))
	for i, resource := range deleted {
		names[i] = resource.String()
	}
	return text + ", which deleted " + safetext.Some(names, 10)
}

func (r Rescuer) tasksOf(ctx context.Context, object *kube.Object) (tasks []*task.Task, err error) {
	for _, finalizer := range object.Finalizers {
		t, err := r.Tasks.Get(ctx, task.On(object, finalizer).ID())
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, t)
	}
	return tasks, nil
}

// stopCleanups returns once no handler is running for an object that has just been held, and none can start.
func (r Rescuer) stopCleanups(ctx context.Context, object *kube.Object) error {
	told := false
	err := wait.PollUntilContextCancel(ctx, pollEvery, true, func(ctx context.Context) (bool, error) {
		tasks, err := r.tasksOf(ctx, object)
		if err != nil {
			return false, err
		}
		for _, t := range tasks {
			if t.Claimed(time.Now()) {
				if !told {
					r.Progress("waiting for lastrites to end its work on " + t.Finalizer)
				}
				told = true
				return false, nil
			}
			// A worker that judged the task before the hold now fails to claim it.
			err := r.Tasks.Put(ctx, t)
			if errors.Is(err, store.ErrConflict) {
				return false, nil
			}
			if err != nil {
				return false, err
			}
		}
		return true, nil
	})
	if err != nil {
		return fmt.Errorf("wait for lastrites' own cleanup to stop: %w", err)
	}
	return nil
}

// checkNoNewCleanup stops a rescue that was confirmed for an object that had more.
func (r Rescuer) checkNoNewCleanup(ctx context.Context, object *kube.Object, known []string) error {
	past, err := r.history(ctx, object.Name)
	if err != nil {
		return err
	}
	begun, err := r.cleanups(ctx, object, past)
	if err != nil {
		return err
	}
	if all := union(known, begun); len(all) > len(known) {
		return fmt.Errorf("a cleanup has gone on since the plan was made, and %s: %s", notUndone, all[len(known)])
	}
	return nil
}
