// Package catalog is what lastrites knows about well-known finalizers. The
// knowledge itself is data: one file in projects/ for each project.
package catalog

import (
	"cmp"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/wildcard"
)

// Catalog answers questions about finalizers. It does not change once loaded.
type Catalog struct {
	Entries []Entry `yaml:"entries,omitempty"`
	// Secrets names the fields that no record may hold.
	Secrets []SecretFields `yaml:"secrets,omitempty"`
	// Samples are objects with the answers that the entries should give.
	Samples []Sample `yaml:"samples,omitempty"`

	// own is the entries of a person's file, which add to the others.
	own []Entry
}

// Entry describes finalizers that one controller sets for one purpose.
type Entry struct {
	// Finalizers are names or patterns.
	Finalizers []string `yaml:"finalizers,omitempty"`
	// Kinds limits the entry to some, each "Kind" or "Kind.group", or a pattern for that.
	Kinds []string `yaml:"kinds,omitempty"`
	// Controllers remove the finalizers; see [Entry.ControllersOf].
	Controllers []Controller `yaml:"controllers,omitempty"`
	// Protects completes "it protects …".
	Protects string `yaml:"protects,omitempty"`
	// Risk rates a strip, and Forcing completes "if it is stripped, …".
	Risk    Risk   `yaml:"risk,omitempty"`
	Forcing string `yaml:"forcing,omitempty"`
	// CleanupDestroys names the data or workloads that go when the controller
	// does its work. Ask [Catalog.Destroys], which knows the object.
	CleanupDestroys string `yaml:"cleanupDestroys,omitempty"`
	// LeftBehind gives what the controller would remove, as a list of {type, id, name, location}.
	LeftBehind Expression `yaml:"leftBehind,omitempty"`
	// ByHand says how a person finds and removes that.
	ByHand string `yaml:"byHand,omitempty"`
	// NothingToClean are the conditions under which the controller provably removes nothing.
	NothingToClean []Condition `yaml:"nothingToClean,omitempty"`
	// PausedWhen are the controller's own pauses, each of which holds the object.
	PausedWhen []Pause `yaml:"pausedWhen,omitempty"`
	// ProgressIn is where the controller shows its work, if not on the object.
	ProgressIn *Sign `yaml:"progressIn,omitempty"`
	// SetsOff completes "removing it sets off …".
	SetsOff string `yaml:"setsOff,omitempty"`
	// GoesLast means that the controller begins its cleanup once the other finalizers have gone.
	GoesLast bool `yaml:"goesLast,omitempty"`
	// GoesAfter are the object's other finalizers that the cleanup waits for.
	GoesAfter []string `yaml:"goesAfter,omitempty"`
	// Protected finalizers can lose data or strand objects when removed. Ask
	// [Catalog.Protected], since any entry can protect a finalizer.
	Protected bool `yaml:"protected,omitempty"`
	// Handler is the built-in handler that does the controller's cleanup.
	Handler string `yaml:"handler,omitempty"`
	// OptionalHandler does that cleanup only where a person or a rule chooses it.
	OptionalHandler OptionalHandler `yaml:"optionalHandler,omitempty"`
	// ConfigFoundIn says, by key, where a person finds a value that either handler requires.
	ConfigFoundIn map[string]string `yaml:"configFoundIn,omitempty"`
	// WaitsFor lists the dependents that must go before the finalizer does.
	WaitsFor []Dependents `yaml:"waitsFor,omitempty"`
	// UsedBy lists the objects for whose sake the finalizer stays.
	UsedBy []Use `yaml:"usedBy,omitempty"`
	// Needs lists the objects that the cleanup reads.
	Needs []Need `yaml:"needs,omitempty"`
	// Manages is the objects of the cluster that the cleanup deletes.
	Manages *Managed `yaml:"manages,omitempty"`
	// Hooks are the Jobs or Pods that the cleanup runs and waits for.
	Hooks []Sign `yaml:"hooks,omitempty"`
	// Creates is what the cleanup has to create in the object's namespace.
	Creates string `yaml:"creates,omitempty"`
	// InheritsCredentials means that an object which names no credential uses
	// those of its Cluster's infrastructure object.
	InheritsCredentials bool `yaml:"inheritsCredentials,omitempty"`
}

// Risk is the worst that stripping a finalizer can do. It is empty if unknown.
type Risk string

// The risks.
const (
	None      Risk = "None"
	Leaks     Risk = "Leaks"
	LosesData Risk = "LosesData"
)

// Inspect is the handler that deletes nothing, and goes by [Entry.NothingToClean].
const Inspect = "inspect"

// Lookup returns what is known of a finalizer on a kind. An unknown one has an
// empty entry, and so needs no case of its own.
func (c *Catalog) Lookup(kind kube.Kind, finalizer string) *Entry {
	builtin := closest(c.Entries, kind, finalizer)
	if builtin == nil {
		return cmp.Or(closest(c.own, kind, finalizer), &Entry{})
	}
	entry := builtin
	for _, more := range c.own {
		if more.hasKind(kind) && (more.Covers(finalizer) || slices.ContainsFunc(more.Finalizers, builtin.Covers)) {
			entry = entry.extended(more, finalizer)
		}
	}
	return entry
}

// closest prefers an entry that names the kind to one that is for any.
func closest(entries []Entry, kind kube.Kind, finalizer string) (found *Entry) {
	for i := range entries {
		entry := &entries[i]
		if !entry.Covers(finalizer) || !entry.hasKind(kind) {
			continue
		}
		if len(entry.Kinds) > 0 {
			return entry
		}
		found = cmp.Or(found, entry)
	}
	return found
}

// extended adds a person's entry, which takes nothing away.
func (e Entry) extended(more Entry, finalizer string) *Entry {
	e.Controllers = slices.Concat(e.Controllers, more.Controllers)
	e.WaitsFor = slices.Concat(e.WaitsFor, more.WaitsFor)
	e.UsedBy = slices.Concat(e.UsedBy, more.UsedBy)
	e.Needs = slices.Concat(e.Needs, more.Needs)
	e.Handler = cmp.Or(e.Handler, more.Handler)
	e.OptionalHandler = cmp.Or(e.OptionalHandler, more.OptionalHandler)
	if len(more.ConfigFoundIn) > 0 {
		e.ConfigFoundIn = more.ConfigFoundIn
	}
	// The rest is about one cleanup, which an entry's other finalizers need not share.
	if !more.Covers(finalizer) {
		return &e
	}
	e.CleanupDestroys = cmp.Or(e.CleanupDestroys, more.CleanupDestroys)
	e.LeftBehind = cmp.Or(e.LeftBehind, more.LeftBehind)
	e.ByHand = cmp.Or(more.ByHand, e.ByHand)
	// What proves it of any kind need not prove it of one that has an entry of its own.
	if len(more.Kinds) > 0 || len(e.Kinds) == 0 {
		e.NothingToClean = slices.Concat(e.NothingToClean, more.NothingToClean)
	}
	e.PausedWhen = slices.Concat(e.PausedWhen, more.PausedWhen)
	e.ProgressIn = cmp.Or(e.ProgressIn, more.ProgressIn)
	e.SetsOff = cmp.Or(e.SetsOff, more.SetsOff)
	e.GoesLast = e.GoesLast || more.GoesLast
	e.GoesAfter = slices.Concat(e.GoesAfter, more.GoesAfter)
	e.Manages = cmp.Or(e.Manages, more.Manages)
	e.Hooks = slices.Concat(e.Hooks, more.Hooks)
	e.Creates = cmp.Or(e.Creates, more.Creates)
	return &e
}

// All is every entry, a person's own last.
func (c *Catalog) All() []Entry { return slices.Concat(c.Entries, c.own) }

// EntriesOf lists a finalizer's entries, on whatever kind.
func (c *Catalog) EntriesOf(finalizer string) []Entry {
	return slices.DeleteFunc(c.All(), func(entry Entry) bool { return !entry.Covers(finalizer) })
}

// Protected reports whether removing a finalizer takes its exact name and explicit permission.
func (c *Catalog) Protected(kind kube.Kind, finalizer string) bool {
	return protects(c.Entries, kind, finalizer) || protects(c.own, kind, finalizer)
}

func protects(entries []Entry, kind kube.Kind, finalizer string) bool {
	for i := range entries {
		if entry := &entries[i]; entry.Protected && entry.Covers(finalizer) && entry.hasKind(kind) {
			return true
		}
	}
	return false
}

// DefaultHandler is the handler that resolve uses where no rule matches. It may be empty.
func (e *Entry) DefaultHandler() string {
	if e.Handler == "" && len(e.NothingToClean) > 0 {
		return Inspect
	}
	return e.Handler
}

// Credentials are the needs that any cleanup has, a handler's included.
func (e *Entry) Credentials() []Need {
	return slices.DeleteFunc(slices.Clone(e.Needs), func(need Need) bool { return !need.Credential })
}

func (e *Entry) hasKind(kind kube.Kind) bool {
	return len(e.Kinds) == 0 || wildcard.MatchAny(e.Kinds, kind.Kind) || wildcard.MatchAny(e.Kinds, kind.GroupKind().String())
}

// Covers reports whether a finalizer is one of the entry's.
func (e *Entry) Covers(finalizer string) bool { return wildcard.MatchAny(e.Finalizers, finalizer) }

// SecretFields names the fields of a kind that can hold a credential.
type SecretFields struct {
	Group string `yaml:"group,omitempty"`
	Kind  string `yaml:"kind,omitempty"`
	// Paths are dotted, and go through every item of a list.
	Paths []string `yaml:"paths,omitempty"`
}

// SecretPaths lists the fields of a kind that must be stored nowhere.
func (c *Catalog) SecretPaths(kind schema.GroupKind) (paths []string) {
	for _, fields := range c.Secrets {
		if fields.Group == kind.Group && fields.Kind == kind.Kind {
			paths = append(paths, fields.Paths...)
		}
	}
	return paths
}

func (s SecretFields) validate() error {
	if s.Kind == "" || len(s.Paths) == 0 {
		return errors.New("kind and paths are required")
	}
	return nil
}
