package dlq

import (
	"context"
	"log/slog"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/deadletter"
	"github.com/lastrites/lastrites/internal/engine"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
)

// StripConfig is what a person's strip works with.
type StripConfig struct {
	Store   *store.Store
	Cluster string
	// Client has the person's own rights.
	Client  *kube.Client
	Catalog *catalog.Catalog
	User    string
	// AllowProtected holds the exact names of protected finalizers that may be stripped.
	AllowProtected []string
}

// Strip returns the decision to remove finalizers with no cleanup. It covers the confirmed tasks and no other.
func Strip(ctx context.Context, config StripConfig, confirmed []*task.Task) Decide {
	consent := &remove.Consent{User: config.User, Strip: true, AllowProtected: config.AllowProtected, Tasks: map[string]bool{}}
	for _, t := range confirmed {
		consent.Tasks[t.ID()] = true
	}
	none := policy.NewSet()
	e := engine.New(config.Store, config.Cluster, remove.Config{
		Client: config.Client, Catalog: config.Catalog, Consent: consent, Rules: func() remove.Rules { return none },
	}, slog.New(slog.DiscardHandler))
	open, _ := e.Remover.Ledger.Follow().Open(ctx)
	e.SettleAbandoned(ctx, open)
	return func(ctx context.Context, t *task.Task) error { return deadletter.Strip(ctx, e, t) }
}
