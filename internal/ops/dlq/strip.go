package dlq

import (
	"context"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/pipeline"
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
	scope := &remove.Selection{Listing: remove.NewListing(config.Client)}
	for _, t := range confirmed {
		scope.Confirm(t.ID())
	}
	none := policy.NewSet()
	checker := remove.NewChecker(remove.Config{
		Client: config.Client, Catalog: config.Catalog, Rules: func() remove.Rules { return none },
		Scope: scope, Overrides: remove.ByPerson(policy.StripAll, config.AllowProtected),
	})
	p := pipeline.New(pipeline.Config{Records: config.Store, Cluster: config.Cluster, Checker: checker, Actor: config.User, Attended: true})
	open, _ := p.Ledger.Follow().Open(ctx)
	p.SettleAbandoned(ctx, open)
	return func(ctx context.Context, t *task.Task) error {
		return onLatest(ctx, p.Tasks, t, requireDead, func(t *task.Task) error { return p.Strip(ctx, t) })
	}
}
