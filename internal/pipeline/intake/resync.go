package intake

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

const (
	// strayRecheck is how often a task that the watcher cannot vouch for is verified.
	strayRecheck = 5 * time.Minute
	// restPerTask keeps the comparisons' share of a core the same, however many tasks there are.
	restPerTask = 500 * time.Microsecond
)

// Resyncer compares the store with the index. It is for one goroutine.
type Resyncer struct {
	Intake *Intake

	verified  map[string]time.Time
	restUntil time.Time
}

// Resync queues again the tasks that the store has lost, and closes those whose
// finalizer went unseen. It does nothing while it rests from the last time. The watcher must be ready.
func (r *Resyncer) Resync(ctx context.Context) error {
	if time.Now().Before(r.restUntil) {
		return nil
	}
	ids, err := r.Intake.Pipeline.Tasks.IDs(ctx)
	if err != nil {
		return err
	}
	unstored := r.Intake.Index.taskIDs()
	r.restUntil = time.Now().Add(time.Duration(max(len(ids), len(unstored))) * restPerTask)
	verified := map[string]time.Time{}
	for _, id := range ids {
		if _, watched := unstored[id]; watched {
			delete(unstored, id)
			continue
		}
		verified[id] = r.verified[id]
		if time.Since(verified[id]) < strayRecheck {
			continue
		}
		judged, err := r.closeIfDone(ctx, id)
		if err != nil {
			return err
		}
		if judged {
			verified[id] = time.Now()
		}
	}
	r.verified = verified
	for _, uid := range unstored {
		r.Intake.Index.changed.Add(uid)
	}
	return nil
}

// closeIfDone asks the API server, since the watcher's silence proves nothing. It does not judge a
// task that is claimed or has just ended, since a crash of NATS may bring back an earlier record of it.
func (r *Resyncer) closeIfDone(ctx context.Context, id string) (judged bool, _ error) {
	t, err := r.Intake.Pipeline.Tasks.Get(ctx, id)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return false, nil
	case task.Undecodable(err):
		return true, nil
	case err != nil || t.Claimed(time.Now()):
		return false, err
	}
	if _, err := remove.Blocked(ctx, r.Intake.Client, t.Target); !errors.Is(err, remove.ErrDone) {
		return true, nil
	}
	if hasActToSettle(t) && time.Since(t.Lease.Until) > strayRecheck {
		// A worker must settle its act, and none is offered a record that came back until it is written again.
		return true, r.Intake.Pipeline.Tasks.Put(ctx, t)
	}
	return true, r.Intake.close(ctx, t)
}

// taskIDs maps the tasks that should be stored to their objects.
func (x *Index) taskIDs() map[string]types.UID {
	x.mu.Lock()
	defer x.mu.Unlock()
	ids := map[string]types.UID{}
	for uid, t := range x.objects {
		for _, finalizer := range t.object.Finalizers {
			ids[task.On(t.object, finalizer).ID()] = uid
		}
	}
	return ids
}
