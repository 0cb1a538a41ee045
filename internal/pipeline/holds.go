package pipeline

import (
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/lastrites/lastrites/internal/store/task"
)

// holdLife bounds the delay from a change that the watch has missed.
const holdLife = time.Hour

// Holds spares the API server the tasks whose hold is known to stand: it was read,
// and the watch has reported no change to its object since. It can only make a task wait.
type Holds struct {
	watched func(task.Target) bool
	// confirmed has an *atomic.Bool for the UID of each object that is expected to carry a hold.
	confirmed *cache.Expiring
}

// NewHolds takes a function that reports whether [Holds.Changed] hears of an object.
func NewHolds(watched func(task.Target) bool) *Holds {
	return &Holds{watched: watched, confirmed: cache.NewExpiring()}
}

// Changed forgets any hold on an object.
func (h *Holds) Changed(uid string) { h.confirmed.Delete(uid) }

// entry begins to note changes to the object that holds a task. It must be called
// before the read that confirms the hold, or a change in between would be lost.
func (h *Holds) entry(t *task.Task) *atomic.Bool {
	if t.Wait == nil || t.Wait.HeldBy.UID == "" {
		return new(atomic.Bool)
	}
	if entry, known := h.confirmed.Get(t.Wait.HeldBy.UID); known {
		return entry.(*atomic.Bool)
	}
	entry := new(atomic.Bool)
	h.confirmed.Set(t.Wait.HeldBy.UID, entry, holdLife)
	return entry
}

func (h *Holds) stands(t *task.Task) bool { return h.entry(t).Load() && h.watched(t.Wait.HeldBy) }
