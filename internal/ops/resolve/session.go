package resolve

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/pipeline"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store"
)

// atOnce bounds the attempts on each handler, and the other calls in flight.
const atOnce = 32

// Config is what a person has asked for, and the means to do it.
type Config struct {
	Client    *kube.Client
	Cluster   string
	Catalog   *catalog.Catalog
	Diagnoser diagnose.Diagnoser
	Handlers  builtin.Registry
	Policies  *policy.Set
	// OnlyPolicies keeps the catalog's default handlers from what no rule matches.
	OnlyPolicies bool
	// Chosen are the optional handlers to use; see [CheckChosen].
	Chosen []string
	// CarriedFlags are those of this command that an [Offer] needs too. None holds a credential.
	CarriedFlags []string
	// Settings add to the config of every rule whose handler has their keys.
	Settings builtin.Settings

	// Named are the objects that the person named, whose controllers are overruled even if they are working.
	Named []types.UID
	Only  *Selection

	Strip, Repair  bool
	AllowProtected []string
	Timeout        time.Duration
	// Preview has the plan list what each handler would delete.
	Preview bool
}

// Session is one resolve command. It is for one goroutine.
type Session struct {
	Config
	rules boundRules
	// scope has the steps that have been confirmed.
	scope  *remove.Selection
	checks *remove.Checker

	targets map[types.UID]bool
	// roots are the targets that remain, and whatever has to go with them.
	roots              []*kube.Object
	askedForDependents map[types.UID]bool
	// members has, for each owner, the stuck objects that its cleanup waits for.
	members map[types.UID][]types.UID
	// vanished has each namespace that is to be recreated, with any reason not to.
	vanished map[string]string
	// kept has each recreated namespace that was not deleted again, with why.
	kept    map[string]string
	decided map[string]*Step
	// cleared and unclearable are the obstacles whose repair has been tried.
	cleared     map[obstacle]bool
	unclearable map[obstacle]string

	mu sync.Mutex
	// failures says, by task, why a step has been given up.
	failures map[string]string
}

// New starts a session on objects that are being deleted, or are stranded.
func New(config Config, targets []*kube.Object) *Session {
	s := &Session{
		Config: config,
		roots:  slices.Clone(targets), targets: map[types.UID]bool{}, askedForDependents: map[types.UID]bool{},
		vanished: map[string]string{}, kept: map[string]string{}, decided: map[string]*Step{}, failures: map[string]string{},
		cleared: map[obstacle]bool{}, unclearable: map[obstacle]string{}, members: map[types.UID][]types.UID{},
	}
	s.rules.rules = rules{
		policies: config.Policies, known: config.Catalog, onlyPolicies: config.OnlyPolicies, chosen: config.Chosen,
		settings: config.Settings, strip: config.Strip, timeout: config.Timeout,
	}
	for _, target := range targets {
		s.targets[target.UID] = true
	}
	s.scope = &remove.Selection{Listing: remove.NewListing(config.Client)}
	if kube.Widespread(targets) {
		s.scope.Widen()
	}
	strip := policy.StripUndelayed
	if config.Strip {
		strip = policy.StripFailed
	}
	s.checks = remove.NewChecker(remove.Config{
		Client: s.Client, Catalog: s.Catalog, Rules: func() remove.Rules { return &s.rules },
		Scope: s.scope, Overrides: remove.ByPerson(strip, s.AllowProtected),
	})
	return s
}

func (s *Session) pipelineConfig(records *store.Store, user string) pipeline.Config {
	return pipeline.Config{
		Records: records, Cluster: s.Cluster, Checker: s.checks, Actor: user, Attended: true,
		Handler: s.Handlers.On(records), Concurrency: atOnce,
	}
}

func (s *Session) failure(task string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failures[task]
}

func (s *Session) fail(task, why string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures[task] = why
}
