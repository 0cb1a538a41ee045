package pipeline

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/monitor/metrics"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

// Announcer tells subscribers and people what is happening. It says only what
// lastrites itself has worded: a handler's or an API server's error can quote a
// spec or a credential, so those stay in the dead letter.
type Announcer struct {
	store   store.Records
	client  *kube.Client
	cluster string
	// namespace is lastrites' own.
	namespace string
	log       *slog.Logger

	eventTrouble rate.Sometimes
}

func newAnnouncer(config Config) *Announcer {
	return &Announcer{
		store: config.Records, client: config.Checker.Client, cluster: config.Cluster, namespace: config.Namespace, log: config.Log,
		eventTrouble: rate.Sometimes{Interval: time.Hour},
	}
}

// Deletion publishes an event about a whole object.
func (a *Announcer) Deletion(ctx context.Context, kind events.Type, object *kube.Object) error {
	data := events.Data{Cluster: a.cluster, Object: object.Reference(), DeletionTimestamp: object.DeletionTimestamp.UTC()}
	return a.store.Publish(ctx, a.cluster, store.Event{Type: kind, ID: data.Object.UID + "." + kind.Name(), Data: data})
}

// event is one event about a task.
type event struct {
	Type    events.Type
	Attempt int
	Reason  string
	Message string
	Ledger  string
}

// publish stores events in order. Their IDs follow from the task's state, so a
// step that is repeated after a crash repeats them.
func (a *Announcer) publish(ctx context.Context, t *task.Task, about ...event) error {
	var published []store.Event
	for _, e := range about {
		id := fmt.Sprintf("%s.%s.%d.%d%s", t.ID(), e.Type.Name(), t.Round, e.Attempt, e.Reason)
		published = append(published, store.Event{Type: e.Type, ID: id, Data: events.Data{
			Cluster: a.cluster, Object: t.Object(), Finalizer: t.Finalizer, Task: t.ID(), DeletionTimestamp: t.DeletionTimestamp,
			Rule: t.Rule, Handler: t.Handler, Attempt: e.Attempt, Reason: e.Reason, Message: e.Message, Ledger: e.Ledger,
		}})
	}
	return a.store.Publish(ctx, a.cluster, published...)
}

// attempt publishes that a task's attempt has begun.
func (a *Announcer) attempt(ctx context.Context, t *task.Task) error {
	requested := event{Type: events.CleanupRequested, Attempt: t.Attempts + 1}
	if t.Stuck {
		return a.publish(ctx, t, requested)
	}
	return a.publish(ctx, t, event{Type: events.DeletionStuck}, requested)
}

// escalate asks a person to look at a task, after publishing any earlier events.
func (a *Announcer) escalate(ctx context.Context, t *task.Task, reason, message string, earlier ...event) error {
	message = fmt.Sprintf("Finalizer %s: %s. Run: lastrites dlq show %s", t.Finalizer, message, t.ID())
	if err := a.publish(ctx, t, append(earlier, event{Type: events.TaskEscalated, Reason: reason, Message: message})...); err != nil {
		return err
	}
	metrics.Escalations.WithLabelValues(reason).Inc()
	a.log.Warn("escalated", t.Attr(), "reason", reason, "message", message)
	if err := a.recordEvent(ctx, t, reason, message); err != nil {
		a.eventTrouble.Do(func() { a.log.Warn("cannot create Kubernetes Events; escalations are still published", "error", err) })
	}
	return nil
}
