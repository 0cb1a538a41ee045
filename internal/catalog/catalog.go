// Package catalog is what lastrites knows about well-known finalizers. The
// knowledge itself is data: one file in projects/ for each project.
package catalog

import (
	"cmp"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/wildcard"
)

// Catalog answers questions about finalizers. It does not change once loaded.
type Catalog struct {
	Entries []Entry `yaml:"entries"`
	// Secrets names the fields that no record may hold.
	Secrets []SecretFields `yaml:"secrets"`
}

// Entry describes finalizers that one controller sets for one purpose.
type Entry struct {
	// Finalizers are names or patterns.
	Finalizers []string `yaml:"finalizers"`
	// Controllers remove the finalizers; see [Entry.ControllersOf].
	Controllers []Controller `yaml:"controllers"`
	// Protects completes "it protects …".
	Protects string `yaml:"protects"`
	// Risk rates a strip, and Forcing completes "if it is stripped, …".
	Risk    Risk   `yaml:"risk"`
	Forcing string `yaml:"forcing"`
	// CleanupDestroys names the data or workloads that go when the controller
	// does its work. Ask [Catalog.Destroys], which knows the object.
	CleanupDestroys string `yaml:"cleanupDestroys"`
	// LeftBehind gives, from `object`, what the controller would remove: a list
	// of {type, id, location}. An empty list is nothing, and null is unknown.
	LeftBehind Expression `yaml:"leftBehind"`
	// Protected finalizers can lose data or strand objects when removed. Ask
	// [Catalog.Protected], since any entry can protect a finalizer.
	Protected bool `yaml:"protected"`
	// Handler is the built-in handler that does the controller's cleanup.
	Handler string `yaml:"handler"`
	// WaitsFor lists the dependents that must go before the finalizer does.
	WaitsFor []Dependents `yaml:"waitsFor"`
	// UsedBy lists the objects for whose sake the finalizer stays.
	UsedBy []Use `yaml:"usedBy"`
	// Needs lists the objects that the cleanup reads.
	Needs []Need `yaml:"needs"`
	// InheritsCredentials means that an object which names no credential uses
	// those of its Cluster's infrastructure object.
	InheritsCredentials bool `yaml:"inheritsCredentials"`
}

// Risk is the worst that stripping a finalizer can do. It is empty if unknown.
type Risk string

// The risks.
const (
	None      Risk = "None"
	Leaks     Risk = "Leaks"
	LosesData Risk = "LosesData"
)

// Lookup returns a finalizer's entry, or nil.
func (c *Catalog) Lookup(finalizer string) *Entry {
	for i := range c.Entries {
		if c.Entries[i].Covers(finalizer) {
			return &c.Entries[i]
		}
	}
	return nil
}

// EntryOf is Lookup with an empty entry for an unknown finalizer, which then needs no case of its own.
func (c *Catalog) EntryOf(finalizer string) *Entry { return cmp.Or(c.Lookup(finalizer), &Entry{}) }

// Protected reports whether removing a finalizer takes its exact name and
// explicit permission.
func (c *Catalog) Protected(finalizer string) bool {
	return slices.ContainsFunc(c.Entries, func(entry Entry) bool { return entry.Protected && entry.Covers(finalizer) })
}

// Covers reports whether a finalizer is one of the entry's.
func (e *Entry) Covers(finalizer string) bool { return wildcard.MatchAny(e.Finalizers, finalizer) }

// SecretFields names the fields of a kind that can hold a credential.
type SecretFields struct {
	Group string `yaml:"group"`
	Kind  string `yaml:"kind"`
	// Paths are dotted, and go through every item of a list.
	Paths []string `yaml:"paths"`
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
