// Package announce tells subscribers and people what is happening. It says
// only what lastrites itself has worded: a handler's or an API server's error
// can quote a spec or a credential, so those stay in the dead letter.
package announce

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

// Announcer speaks for one cluster.
type Announcer struct {
	// Namespace is lastrites' own, or empty outside a cluster.
	Namespace string

	store   *store.Store
	client  *kube.Client
	cluster string
	log     *slog.Logger

	eventTrouble rate.Sometimes
}

// New returns an Announcer.
func New(records *store.Store, client *kube.Client, cluster string, log *slog.Logger) *Announcer {
	return &Announcer{store: records, client: client, cluster: cluster, log: log, eventTrouble: rate.Sometimes{Interval: time.Hour}}
}

// Deletion publishes an event about a whole object.
func (a *Announcer) Deletion(ctx context.Context, kind events.Type, object events.ObjectReference, requested time.Time) error {
	data := events.Data{Cluster: a.cluster, Object: object, DeletionTimestamp: requested.UTC()}
	return a.store.Publish(ctx, a.cluster, store.Event{Type: kind, ID: object.UID + "." + kind.Name(), Data: data})
}

// News is one event about a task.
type News struct {
	Type    events.Type
	Attempt int
	Reason  string
	Message string
	Ledger  string
}

// Task publishes events in order. Their IDs follow from the task's state, so a
// step that is repeated after a crash repeats them.
func (a *Announcer) Task(ctx context.Context, t *task.Task, news ...News) error {
	published := make([]store.Event, len(news))
	for i, n := range news {
		id := fmt.Sprintf("%s.%s.%d.%d%s", t.ID(), n.Type.Name(), t.Round, n.Attempt, n.Reason)
		published[i] = store.Event{Type: n.Type, ID: id, Data: events.Data{
			Cluster: a.cluster, Object: t.Object(), Finalizer: t.Finalizer, Task: t.ID(), DeletionTimestamp: t.DeletionTimestamp,
			Rule: t.Rule, Handler: t.Handler, Attempt: n.Attempt, Reason: n.Reason, Message: n.Message, Ledger: n.Ledger,
		}}
	}
	return a.store.Publish(ctx, a.cluster, published...)
}

// Escalate asks a person to look at a task, after publishing any earlier news.
func (a *Announcer) Escalate(ctx context.Context, t *task.Task, reason, message string, earlier ...News) error {
	message = fmt.Sprintf("Finalizer %s: %s. Run: lastrites dlq show %s", t.Finalizer, message, t.ID())
	if err := a.Task(ctx, t, append(earlier, News{Type: events.TaskEscalated, Reason: reason, Message: message})...); err != nil {
		return err
	}
	metrics.Escalations.WithLabelValues(reason).Inc()
	a.log.Warn("escalated", t.Attr(), "reason", reason, "message", message)
	if err := a.recordEvent(ctx, t, reason, message); err != nil {
		a.eventTrouble.Do(func() { a.log.Warn("cannot create Kubernetes Events; escalations are still published", "error", err) })
	}
	return nil
}
