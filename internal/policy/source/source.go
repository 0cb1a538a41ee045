// Package source keeps the policies of a file and of a cluster current.
package source

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
)

// Config says where policies come from.
type Config struct {
	// File is a policy file. Empty means none.
	File string
	// Client reads FinalizerPolicy objects. Nil means the file alone.
	Client  *kube.Client
	Options policy.Options
	// Logger is slog's default if nil.
	Logger *slog.Logger
	// ReportStatus makes Run write each object's Ready condition.
	ReportStatus bool
}

// Source is the policies in force. It is safe for concurrent use.
type Source struct {
	config Config
	// file is nil if there is nothing to reload.
	file *watchedFile
	// statusDue holds a token while conditions may be out of date.
	statusDue chan struct{}

	mu      sync.Mutex
	inputs  inputs
	current *policy.Set
	changed chan struct{}
	logged  map[string]bool
}

// inputs is what was last read.
type inputs struct {
	// fromFile is the last valid content, whose scope outlives a fault.
	fromFile []policy.Policy
	fileErr  error
	cluster  clusterPolicies
}

// Open returns once the file and the cluster have both been read, so that no
// rule acts while one that comes before it is unknown.
func Open(ctx context.Context, config Config) (*Source, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	s := &Source{config: config, statusDue: make(chan struct{}, 1), changed: make(chan struct{})}
	var first inputs
	var err error
	if config.File != "" {
		first.fromFile, err = s.openFile(ctx)
		if err != nil {
			return nil, err
		}
	}
	if config.Client != nil {
		first.cluster, err = s.openCluster(ctx)
		if err != nil {
			return nil, err
		}
	}
	s.update(func(in *inputs) { *in = first })
	return s, nil
}

// Run follows the file and the cluster until ctx ends, and then returns nil.
// Call it once.
func (s *Source) Run(ctx context.Context) error {
	// Not in Open, so that a service that then cannot start says only why.
	s.logLoaded()
	opened := s.inputs.cluster
	var loops sync.WaitGroup
	if s.file != nil {
		loops.Go(func() { s.followFile(ctx) })
	}
	if s.config.Client != nil {
		loops.Go(func() { s.followCluster(ctx, opened) })
		if s.config.ReportStatus {
			loops.Go(func() { s.reportStatus(ctx) })
		}
	}
	<-ctx.Done()
	loops.Wait()
	return nil
}

// Current is the policies in force now.
func (s *Source) Current() *policy.Set {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// Changed is closed when the version of [Source.Current] next changes. To miss
// no change, call it before Current.
func (s *Source) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changed
}

// update changes the inputs and puts the result in force.
func (s *Source) update(change func(*inputs)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.inputs)
	set := policy.NewSet(slices.Concat(s.inputs.fromFile, s.inputs.cluster.policies)...)
	s.logFaults(set)
	if err := s.inputs.fileErr; err != nil {
		set = set.Suspended(fmt.Errorf("every rule is suspended until the policy file is fixed: %w", err))
	} else if err := s.inputs.cluster.err; err != nil {
		set = set.Suspended(fmt.Errorf("every rule is suspended: %w", err))
	}

	previous := s.current
	s.current = set
	nudge(s.statusDue)
	if previous != nil && previous.Version() == set.Version() {
		return
	}
	if previous != nil {
		s.logLoaded()
	}
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Source) logLoaded() {
	if s.inputs.fileErr == nil && s.inputs.cluster.err == nil {
		s.config.Logger.Info("Policies loaded", "version", s.current.Version(),
			"fromFile", len(s.inputs.fromFile), "fromCluster", len(s.inputs.cluster.policies))
	}
}

// logFaults logs each fault and warning once for as long as it lasts.
func (s *Source) logFaults(set *policy.Set) {
	lasting := map[string]bool{}
	log := func(level slog.Level, message, key, text string) {
		if !s.logged[text] && !lasting[text] {
			s.config.Logger.Log(context.Background(), level, message, key, text)
		}
		lasting[text] = true
	}
	if err := s.inputs.fileErr; err != nil {
		log(slog.LevelError, "The policy file is unusable; every task escalates until it is fixed", "error", err.Error())
	}
	if err := s.inputs.cluster.err; err != nil {
		log(slog.LevelError, "Not allowed to list FinalizerPolicy objects; every task escalates until that is granted", "error", err.Error())
	}
	for _, loaded := range set.Policies() {
		if loaded.Err != nil {
			log(slog.LevelError, "A policy is unusable; its tasks escalate until it is fixed", "error", loaded.Err.Error())
		}
		for _, warning := range loaded.Warnings {
			log(slog.LevelWarn, "A policy may not do what it seems to", "warning", warning)
		}
	}
	s.logged = lasting
}

// nudge leaves a token in a channel that holds one.
func nudge(due chan<- struct{}) {
	select {
	case due <- struct{}{}:
	default:
	}
}
