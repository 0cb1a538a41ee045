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
	"k8s.io/apimachinery/pkg/util/sets"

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

// externalBeat paces the intake of an external store. The embedded one gathers its own writes.
const externalBeat = 100 * time.Millisecond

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
	group    *errgroup.Group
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

	group, running := errgroup.WithContext(ctx)
	s.group = group
	group.Go(func() error { return s.start(running) })
	err = group.Wait()
	if s.store != nil {
		s.store.Close()
	}
	if ctx.Err() != nil {
		s.Log.Info("stopped")
		return nil
	}
	return err
}

// spawn runs a part that cannot fail until ctx ends.
func (s *service) spawn(ctx context.Context, part func(context.Context)) {
	s.group.Go(func() error {
		part(ctx)
		return nil
	})
}

// start queues deletions while the policies settle, and acts only when it has both.
func (s *service) start(ctx context.Context) (err error) {
	options := policy.Options{Catalog: s.Catalog, CheckHandler: s.Handlers.Check}
	if err := s.checkPolicyFile(options); err != nil {
		return err
	}
	// This comes first, so that a cluster that refuses us gives one message.
	s.Store.Cluster, err = s.Client.ClusterID(ctx)
	if err != nil {
		return err
	}
	var opening errgroup.Group
	opening.Go(func() (err error) {
		s.policies, err = source.Open(ctx, source.Config{
			File: s.PolicyFile, Client: s.Client, Options: options, Logger: s.Log, ReportStatus: s.Roles.Watcher,
		})
		return err
	})
	index := intake.NewIndex()
	if err := s.assemble(ctx, index); err != nil {
		return err
	}
	earlier := s.taskIDs(ctx)
	s.intake = s.newIntake(index, earlier)
	s.spawn(ctx, s.intake.Run)

	if err := opening.Wait(); err != nil {
		return err
	}
	s.group.Go(func() error { return s.policies.Run(ctx) })
	if s.Roles.Workers || s.Roles.DeadLetter {
		s.spawn(ctx, func(ctx context.Context) { s.followPolicy(ctx, earlier) })
	}
	s.started.Store(true)

	select {
	case <-ctx.Done():
	case <-s.watcher.Ready():
		s.startRoles(ctx)
	}
	return nil
}

// checkPolicyFile comes before anything is contacted. A pipe can be read only once, so it is not checked.
func (s *service) checkPolicyFile(options policy.Options) error {
	file, err := os.Stat(s.PolicyFile)
	if s.PolicyFile == "" || (err == nil && !file.Mode().IsRegular()) {
		return nil
	}
	_, err = policy.ReadFile(s.PolicyFile, options)
	return err
}

func (s *service) assemble(ctx context.Context, index *intake.Index) (err error) {
	holds := pipeline.NewHolds(s.watches)
	s.Scope.REST = s.Client.Config()
	s.Scope.Logger = s.Log
	s.Scope.OnError = func(resource string) { metrics.WatchErrors.WithLabelValues(resource).Inc() }
	s.Scope.OnChange = holds.Changed
	s.watcher, err = watcher.New(s.Scope, index)
	if err != nil {
		return err
	}
	// Every role watches: the workers learn from it which dependents are terminating.
	s.group.Go(func() error { return s.watcher.Run(ctx) })
	if err := s.openStore(ctx); err != nil {
		return err
	}

	diagnoser := diagnose.Diagnoser{Client: s.Client, Catalog: s.Catalog}.Shared()
	checker := remove.NewChecker(remove.Config{
		Client: s.Client, Catalog: s.Catalog, Rules: func() remove.Rules { return s.policies.Current() },
		Scope: watchedScope{index, s.watcher, s.Client}, Working: diagnoser.Working,
	})
	s.pipeline = pipeline.New(pipeline.Config{
		Records: s.store, Cluster: s.Store.Cluster, Checker: checker, Actor: ledger.ByPolicy,
		Handler: s.Handlers.On(s.store), Concurrency: s.Concurrency, Holds: holds, Namespace: s.Namespace,
		Diagnose: pipeline.Rationed(diagnoser), Log: s.Log,
	})
	if s.Roles.Watcher && s.LeaderElect {
		s.elect()
	}
	return nil
}

// newIntake takes the stored tasks' IDs, which are nil if they could not be listed.
func (s *service) newIntake(index *intake.Index, earlier []string) *intake.Intake {
	in := &intake.Intake{Index: index, Client: s.Client, Pipeline: s.pipeline, Leading: s.leads}
	switch {
	case s.Store.URL != "":
		in.Beat = externalBeat
	case earlier != nil:
		// Only one service can have a data directory.
		in.Earlier = sets.New(earlier...)
	}
	return in
}

func (s *service) openStore(ctx context.Context) (err error) {
	s.Store.Service = true
	s.Store.Logger = s.Log
	s.store, err = store.Open(ctx, s.Store)
	if err != nil {
		return err
	}
	return s.makeRoom(ctx, s.Store.Cluster)
}

func (s *service) startRoles(ctx context.Context) {
	cluster := s.Store.Cluster
	var counted *backlog.Backlog
	if s.Roles.DeadLetter {
		counted = backlog.New(s.store, cluster)
		s.gauges.MustRegister(backlog.Gauges{Backlog: counted, Budgets: budget.New(s.store, cluster, time.Now), Policies: s.policies.Current})
	}
	s.Log.Info("watching", "cluster", cluster, "server", s.Client.Config().Host, "store", s.store.String(), "roles", s.Roles.String())
	if s.policies.Current().Empty() {
		s.Log.Info("there is no policy, so stuck deletions are reported and nothing is changed")
	}

	s.group.Go(func() error { return s.maintain(ctx) })
	s.spawn(ctx, s.keepPruning)
	s.spawn(ctx, s.watchRepairs)
	if s.candidate != nil {
		s.spawn(ctx, s.candidate.Run)
	}
	s.serveTasks(ctx)
	if s.Roles.DeadLetter {
		for _, sink := range s.Notify.Sinks {
			notifier := notify.Notifier{
				Sink: sink, Wait: s.Notify.Wait, Backlog: counted, Cluster: cluster, Notices: s.store.Notices(cluster), Log: s.Log,
			}
			s.spawn(ctx, notifier.Run)
		}
		if s.Notify.Routed() {
			homes := notify.Homes{Client: s.Client, Tasks: s.pipeline.Tasks, Backlog: counted, Wait: s.Notify.Wait, Log: s.Log}
			s.spawn(ctx, homes.Run)
		}
	}
	if s.Roles.Guard {
		s.group.Go(func() error { return s.guard(ctx) })
	}
}

func (s *service) serveTasks(ctx context.Context) {
	// Only one service can have a data directory.
	serving := pipeline.Serving{Grace: s.Grace, Replicated: s.Store.URL != ""}
	serve := func(role pipeline.Role) {
		s.spawn(ctx, func(ctx context.Context) { s.pipeline.Serve(ctx, role, serving) })
	}
	if s.Roles.Workers && s.Roles.DeadLetter && !serving.Replicated {
		serve(pipeline.Both)
		return
	}
	if s.Roles.Workers {
		serve(pipeline.Workers)
	}
	if s.Roles.DeadLetter {
		serve(pipeline.DeadLetters)
	}
}
