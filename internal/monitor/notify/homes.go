package notify

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/monitor/backlog"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

// Homes keeps the namespace's labels on each escalated task current, since nothing else may
// look at a dead letter for weeks. Routes go by what is stored, so they outlast a namespace.
type Homes struct {
	Client  *kube.Client
	Tasks   *task.Store
	Backlog *backlog.Backlog
	// Wait is the notifiers'. A new label is noticed within half of it.
	Wait time.Duration
	Log  *slog.Logger
}

// Run works until ctx ends.
func (h Homes) Run(ctx context.Context) {
	trouble := rate.Sometimes{Interval: 10 * time.Minute}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := h.refresh(ctx); err != nil && ctx.Err() == nil {
			trouble.Do(func() {
				h.Log.Warn("cannot follow the namespaces' labels; notifications go by those last seen", "error", err)
			})
		}
	}, max(h.Wait/2, time.Second))
}

func (h Homes) refresh(ctx context.Context) error {
	count, err := h.Backlog.Count(ctx)
	if err != nil {
		return err
	}
	routed := slices.DeleteFunc(slices.Clone(count.Tasks), func(entry backlog.Entry) bool {
		return !entry.Escalated || entry.HomeName() == ""
	})
	if len(routed) == 0 {
		return nil
	}
	listed, err := h.Client.ListMetadata(ctx, kube.Namespaces, kube.Query{})
	if err != nil {
		return err
	}
	namespaces := map[string]*kube.Object{}
	for _, namespace := range listed {
		namespaces[namespace.Name] = namespace
	}
	for _, entry := range routed {
		namespace := namespaces[entry.HomeName()]
		if task.HomeNow(entry.Home, namespace) == entry.Home {
			continue
		}
		if err := h.move(ctx, entry.ID, namespace); err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}

// move leaves a task that is being worked on, since a write would end its claim.
func (h Homes) move(ctx context.Context, id string, namespace *kube.Object) error {
	t, err := h.Tasks.Get(ctx, id)
	if err != nil || !t.State.Wakeable() {
		return err
	}
	t.NoteHome(namespace)
	return h.Tasks.Put(ctx, t)
}
