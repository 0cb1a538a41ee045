package intake

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/pipeline"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

const (
	// Writes that are made together share a sync.
	concurrency = 256
	firstRetry  = 200 * time.Millisecond
	lastRetry   = 10 * time.Second
	// lostRecheck is how often an object whose kind cannot be watched is read.
	lostRecheck = time.Minute
	// grace lets a sync that has begun end after a shutdown. No later run would announce an object that has gone.
	grace = time.Second
)

// Intake drains an [Index] into the store.
type Intake struct {
	Index    *Index
	Client   *kube.Client
	Pipeline *pipeline.Pipeline
	// Leading reports whether this process stores the tasks now. Others only keep the index.
	Leading func() bool
	// Beat, if set, is the time between bursts of requests, each of which a NATS cluster
	// stores with one sync. deletion.requested goes at once, if a syncer is free.
	Beat time.Duration
	// Earlier, if set, has the tasks that were stored when this run began. It spares a new deletion its read.
	Earlier sets.Set[string]
}

// Run works until ctx ends. What cannot be stored is kept and tried again.
func (in *Intake) Run(ctx context.Context) {
	syncing, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	context.AfterFunc(ctx, func() {
		in.Index.changed.ShutDown()
		time.AfterFunc(grace, interrupt)
	})
	trouble := rate.Sometimes{Interval: time.Minute}
	var syncers sync.WaitGroup
	for range concurrency {
		syncers.Go(func() {
			for ctx.Err() == nil {
				err := in.syncNext(syncing)
				if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrConflict) {
					trouble.Do(func() { in.Pipeline.Log.Error("cannot queue a deletion; it will be tried again", "error", err) })
				}
			}
		})
	}
	syncers.Wait()
}

func (in *Intake) syncNext(ctx context.Context) error {
	changed := in.Index.changed
	uid, stopped := changed.Get()
	if stopped {
		return nil
	}
	defer changed.Done(uid)
	if err := in.sync(ctx, uid); err != nil {
		changed.AddRateLimited(uid)
		return err
	}
	changed.Forget(uid)
	return nil
}

func (in *Intake) sync(ctx context.Context, uid types.UID) (err error) {
	t, known := in.Index.get(uid)
	if !known {
		return nil
	}
	if t.presence == lost {
		t.presence = in.lookFor(ctx, t.object)
	}
	if in.Leading() {
		err = in.store(ctx, &t)
	}
	if err != nil && t.presence == gone {
		t.presence = lost
	}
	in.Index.remember(t)
	return err
}

func (in *Intake) lookFor(ctx context.Context, object *kube.Object) presence {
	current, err := in.Client.Get(ctx, object.Kind, object.Namespace, object.Name)
	if kube.Absent(err) || (err == nil && current.UID != object.UID) {
		return gone
	}
	in.Index.changed.AddAfter(object.UID, lostRecheck)
	return lost
}

// store brings an object's tasks and events up to date, and notes how far it got.
func (in *Intake) store(ctx context.Context, t *tracked) error {
	object := t.object
	holding := object.Finalizers
	if t.presence == gone {
		holding = nil
	}
	for _, finalizer := range object.Finalizers {
		if !slices.Contains(t.synced.finalizers, finalizer) {
			t.synced.finalizers = append(t.synced.finalizers, finalizer)
		}
	}
	if t.synced.announced {
		in.awaitBeat()
	}
	tasks, err := in.tasksOf(ctx, t)
	if err != nil {
		return err
	}

	// A stored task shows that an earlier run announced the deletion.
	if !t.synced.announced && !slices.ContainsFunc(tasks, stored) {
		if err := in.Pipeline.Announcer.Deletion(ctx, events.DeletionRequested, object); err != nil {
			return err
		}
		in.awaitBeat()
	}
	t.synced.announced = true

	changed := t.synced.revision != "" && t.synced.revision != t.revision
	for _, one := range tasks {
		one.DeletionTimestamp = object.DeletionTimestamp.UTC()
		if err := in.update(ctx, one, slices.Contains(holding, one.Finalizer), changed); err != nil {
			return err
		}
	}
	t.synced.revision = t.revision
	t.synced.finalizers = slices.Clone(holding)

	if t.presence == gone {
		return in.Pipeline.Announcer.Deletion(ctx, events.DeletionCompleted, object)
	}
	return nil
}

func (in *Intake) awaitBeat() { time.Sleep(time.Until(time.Now().Truncate(in.Beat).Add(in.Beat))) }

func stored(t *task.Task) bool { return t.Revision != 0 }

// tasksOf has a new task where none is stored, and leaves out one that cannot be decoded.
// It does not read one that this process is working on, whose step will see any change.
func (in *Intake) tasksOf(ctx context.Context, t *tracked) (tasks []*task.Task, _ error) {
	for _, finalizer := range t.synced.finalizers {
		target := task.On(t.object, finalizer)
		if in.Pipeline.Tasks.ClaimedHere(target.ID()) {
			continue
		}
		fresh := task.New(target, t.object.DeletionTimestamp.Time)
		if !t.synced.announced && in.Earlier != nil && !in.Earlier.Has(target.ID()) {
			tasks = append(tasks, fresh)
			continue
		}
		existing, err := in.Pipeline.Tasks.Get(ctx, target.ID())
		switch {
		case err == nil:
			tasks = append(tasks, existing)
		case errors.Is(err, store.ErrNotFound):
			tasks = append(tasks, fresh)
		case !task.Undecodable(err):
			return nil, err
		}
	}
	return tasks, nil
}

func (in *Intake) update(ctx context.Context, t *task.Task, holding, changed bool) error {
	switch {
	case !holding:
		return in.close(ctx, t)
	case !stored(t):
		if err := in.Pipeline.Tasks.Put(ctx, t); !errors.Is(err, store.ErrConflict) {
			return err
		}
	case changed:
		return in.Pipeline.Tasks.Wake(ctx, t)
	}
	return nil
}

// close ends a task whose finalizer has gone, unless it has an act to settle.
func (in *Intake) close(ctx context.Context, t *task.Task) error {
	switch {
	case hasActToSettle(t):
		return nil
	case t.Unsettled != nil && t.State != task.Discarded:
		return in.Pipeline.Tasks.Wake(ctx, t)
	}
	return in.Pipeline.Tasks.Close(ctx, t)
}

// hasActToSettle is false of a discarded task, which no worker takes.
func hasActToSettle(t *task.Task) bool {
	return t.Act != "" && t.State != task.Discarded
}
