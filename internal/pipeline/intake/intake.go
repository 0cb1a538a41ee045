package intake

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/pipeline"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

const (
	concurrency = 32
	firstRetry  = 200 * time.Millisecond
	lastRetry   = 10 * time.Second
	// lostRecheck is how often an object whose kind cannot be watched is read.
	lostRecheck = time.Minute
)

// Intake drains an [Index] into the store.
type Intake struct {
	Index  *Index
	Client *kube.Client
	// Tasks is nil in a process that only needs the index.
	Tasks *task.Store
	// Standby, if set, reports whether another process stores the tasks for now.
	Standby   func() bool
	Announcer *pipeline.Announcer
	Log       *slog.Logger
}

// Run works until ctx ends. What cannot be stored is kept and tried again.
func (in *Intake) Run(ctx context.Context) {
	changed := in.Index.changed
	context.AfterFunc(ctx, changed.ShutDown)
	trouble := rate.Sometimes{Interval: time.Minute}
	var syncers sync.WaitGroup
	for range concurrency {
		syncers.Go(func() {
			for uid, stop := changed.Get(); !stop && ctx.Err() == nil; uid, stop = changed.Get() {
				if err := in.sync(ctx, uid); err == nil {
					changed.Forget(uid)
				} else if changed.AddRateLimited(uid); ctx.Err() == nil && !errors.Is(err, store.ErrConflict) {
					trouble.Do(func() { in.Log.Error("cannot queue a deletion; it will be tried again", "error", err) })
				}
				changed.Done(uid)
			}
		})
	}
	syncers.Wait()
}

func (in *Intake) sync(ctx context.Context, uid types.UID) error {
	t, known := in.Index.get(uid)
	if !known {
		return nil
	}
	if t.presence == lost {
		if current, err := in.Client.Get(ctx, t.object.Kind, t.object.Namespace, t.object.Name); kube.Absent(err) || err == nil && current.UID != uid {
			t.presence = gone
		} else {
			in.Index.changed.AddAfter(uid, lostRecheck)
		}
	}
	var err error
	if in.Tasks != nil && (in.Standby == nil || !in.Standby()) {
		err = in.store(ctx, &t)
	}
	if err != nil && t.presence == gone {
		t.presence = lost
	}
	in.Index.remember(t)
	return err
}

// store brings an object's tasks and events up to date, and notes how far it got.
func (in *Intake) store(ctx context.Context, t *tracked) error {
	object := t.object
	holding := object.Finalizers
	if t.presence == gone {
		holding = nil
	}

	var missing, stored []*task.Task
	for _, finalizer := range object.Finalizers {
		if !slices.Contains(t.synced.finalizers, finalizer) {
			t.synced.finalizers = append(t.synced.finalizers, finalizer)
		}
	}
	for _, finalizer := range t.synced.finalizers {
		target := task.On(object, finalizer)
		existing, err := in.Tasks.Get(ctx, target.ID())
		switch {
		case err == nil:
			stored = append(stored, existing)
		case errors.Is(err, store.ErrNotFound) && slices.Contains(holding, finalizer):
			missing = append(missing, task.New(target, object.DeletionTimestamp.Time))
		case !errors.Is(err, store.ErrNotFound) && !task.Undecodable(err):
			return err
		}
	}

	// A stored task shows that an earlier run announced the deletion.
	if !t.synced.announced && len(stored) == 0 {
		if err := in.Announcer.Deletion(ctx, events.DeletionRequested, object.Reference(), object.DeletionTimestamp.Time); err != nil {
			return err
		}
	}
	t.synced.announced = true

	for _, fresh := range missing {
		if err := in.Tasks.Put(ctx, fresh); err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	for _, existing := range stored {
		var err error
		if !slices.Contains(holding, existing.Finalizer) {
			err = in.close(ctx, existing)
		} else if t.synced.revision != "" && t.synced.revision != t.revision {
			existing.DeletionTimestamp = object.DeletionTimestamp.UTC()
			err = in.Tasks.Wake(ctx, existing)
		}
		if err != nil {
			return err
		}
	}
	t.synced.revision, t.synced.finalizers = t.revision, slices.Clone(holding)

	if t.presence == gone {
		return in.Announcer.Deletion(ctx, events.DeletionCompleted, object.Reference(), object.DeletionTimestamp.Time)
	}
	return nil
}

// close ends a task whose finalizer has gone, unless it has an act to settle.
func (in *Intake) close(ctx context.Context, t *task.Task) error {
	switch {
	case t.State == task.Discarded:
	case t.Act != "":
		return nil
	case t.Unsettled != nil:
		return in.Tasks.Wake(ctx, t)
	}
	return in.Tasks.Close(ctx, t)
}
