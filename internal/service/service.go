// Package service is `lastrites run`: the roles, wired together.
package service

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/monitor/backlog"
	"github.com/lastrites/lastrites/internal/monitor/metrics"
	"github.com/lastrites/lastrites/internal/monitor/notify"
	"github.com/lastrites/lastrites/internal/pipeline"
	"github.com/lastrites/lastrites/internal/pipeline/intake"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/policy/source"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/budget"
	"github.com/lastrites/lastrites/internal/store/lease"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/watcher"
)

// Config is everything that `run` can be told.
type Config struct {
	Client *kube.Client
	Store  store.Options
	// LedgerRetention is how long this cluster's acts are kept. Zero is forever.
	LedgerRetention time.Duration
	// Scope sets the watcher's namespaces and groups.
	Scope      watcher.Config
	Catalog    *catalog.Catalog
	PolicyFile string
	Handlers   builtin.Registry
	Roles      Roles
	// LeaderElect leaves the watcher role's work to one of its replicas at a time.
	LeaderElect bool
	Notify      notify.Config
	// PinGroups are the API groups whose CRDs the guard pins while they have objects.
	PinGroups []string
	// Namespace is the one that this process runs in, if any.
	Namespace string
	// HTTPAddr is where to serve probes and metrics, or empty.
	HTTPAddr    string
	Concurrency int
	Grace       time.Duration
	Log         *slog.Logger
}

type service struct {
	Config
	store    *store.Store
	policies *source.Source
	watcher  *watcher.Watcher
	intake   *intake.Intake
	pipeline *pipeline.Pipeline
	backlog  *backlog.Backlog
	// gauges are this service's own, beside the process's counters.
	gauges *prometheus.Registry
	// candidate is nil without an election.
	candidate *lease.Candidate

	// started publishes the fields above to the probes.
	started atomic.Bool
	// storeTrouble is the last check's error.
	storeTrouble atomic.Pointer[error]
	// noted paces each of the maintenance's warnings.
	noted sync.Map
}

// Run serves until ctx ends, or until something fails that a restart must fix.
func Run(ctx context.Context, config Config) error {
	s := &service{Config: config, gauges: prometheus.NewRegistry()}
	stopHTTP, err := s.serveHTTP()
	if err != nil {
		return err
	}
	defer stopHTTP()

	err = s.start(ctx)
	if s.store != nil {
		defer s.store.Close()
	}
	if err == nil {
		err = s.run(ctx)
	}
	if ctx.Err() != nil {
		s.Log.Info("stopped")
		return nil
	}
	return err
}

func (s *service) start(ctx context.Context) error {
	options := policy.Options{Catalog: s.Catalog, CheckHandler: s.Handlers.Check}
	// What the user typed is checked before anything is contacted, unless it is
	// a pipe, which can be read only once.
	if file, err := os.Stat(s.PolicyFile); s.PolicyFile != "" && (err != nil || file.Mode().IsRegular()) {
		if _, err := policy.ReadFile(s.PolicyFile, options); err != nil {
			return err
		}
	}
	index := intake.NewIndex()
	s.Scope.REST, s.Scope.Logger = s.Client.Config(), s.Log
	s.Scope.OnError = func(resource string) { metrics.WatchErrors.WithLabelValues(resource).Inc() }
	holds := pipeline.NewHolds(s.watches)
	s.Scope.OnChange = holds.Changed
	var err error
	if s.watcher, err = watcher.New(s.Scope, index); err != nil {
		return err
	}

	cluster, err := s.Client.ClusterID(ctx)
	if err != nil {
		return err
	}
	s.Store.Service, s.Store.Cluster, s.Store.Logger = true, cluster, s.Log
	if s.store, err = store.Open(ctx, s.Store); err != nil {
		return err
	}
	if err := s.makeRoom(ctx, cluster); err != nil {
		return err
	}
	if s.policies, err = source.Open(ctx, source.Config{
		File: s.PolicyFile, Client: s.Client, Options: options, Logger: s.Log, ReportStatus: s.Roles.Watcher,
	}); err != nil {
		return err
	}

	checker := remove.NewChecker(remove.Config{
		Client: s.Client, Catalog: s.Catalog, Rules: func() remove.Rules { return s.policies.Current() },
		Scope: watchedScope{index, s.watcher, s.Client},
	})
	s.pipeline = pipeline.New(pipeline.Config{
		Records: s.store, Cluster: cluster, Checker: checker, Actor: ledger.ByPolicy,
		Handler: s.Handlers.On(s.store), Concurrency: s.Concurrency, Holds: holds, Namespace: s.Namespace,
		Diagnose: pipeline.Rationed(diagnose.Diagnoser{Client: s.Client, Catalog: s.Catalog}), Log: s.Log,
	})
	s.intake = &intake.Intake{Index: index, Client: s.Client, Announcer: s.pipeline.Announcer, Log: s.Log}
	if s.Roles.Watcher {
		s.intake.Tasks = s.pipeline.Tasks
		if s.LeaderElect {
			s.elect()
		}
	}
	if s.Roles.DeadLetter {
		s.backlog = backlog.New(s.store, cluster)
		s.gauges.MustRegister(backlog.Gauges{Backlog: s.backlog, Budgets: budget.New(s.store, cluster, time.Now), Policies: s.policies.Current})
	}
	s.started.Store(true)
	return nil
}

func (s *service) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	start := func(run func(context.Context)) {
		group.Go(func() error {
			run(ctx)
			return nil
		})
	}
	// Every role watches: the workers learn from it which dependents are terminating.
	group.Go(func() error { return s.watcher.Run(ctx) })
	group.Go(func() error { return s.policies.Run(ctx) })
	if s.Roles.Workers || s.Roles.DeadLetter {
		// The rules may be new. Waking comes first so that it spares fresh tasks.
		next := s.reconsider(ctx)
		start(func(ctx context.Context) { s.followPolicy(ctx, next) })
	}
	start(s.intake.Run)

	select {
	case <-ctx.Done():
		return group.Wait()
	case <-s.watcher.Ready():
	}
	s.Log.Info("watching", "cluster", s.pipeline.Cluster, "server", s.Client.Config().Host, "store", s.store.String(), "roles", s.Roles.String())
	if s.policies.Current().Empty() {
		s.Log.Info("there is no policy, so stuck deletions are reported and nothing is changed")
	}

	group.Go(func() error { return s.maintain(ctx) })
	start(s.keepPruning)
	start(s.watchRepairs)
	if s.candidate != nil {
		start(s.candidate.Run)
	}
	// Only one service can have a data directory.
	serving := pipeline.Serving{Grace: s.Grace, Replicated: s.Store.URL != ""}
	if s.Roles.Workers {
		start(func(ctx context.Context) { s.pipeline.Serve(ctx, pipeline.Workers, serving) })
	}
	if s.Roles.DeadLetter {
		start(func(ctx context.Context) { s.pipeline.Serve(ctx, pipeline.DeadLetters, serving) })
		for _, sink := range s.Notify.Sinks {
			start(notify.Notifier{Sink: sink, Wait: s.Notify.Wait, Backlog: s.backlog, Cluster: s.pipeline.Cluster, Notices: s.store.Notices(s.pipeline.Cluster), Log: s.Log}.Run)
		}
	}
	if s.Roles.Guard {
		group.Go(func() error { return s.guard(ctx) })
	}
	return group.Wait()
}
