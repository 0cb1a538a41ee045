// Package catalog is what lastrites knows about well-known finalizers.
package catalog

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

//go:embed catalog.yaml
var builtinData []byte

// Catalog answers questions about finalizers. It does not change once loaded.
type Catalog struct {
	Entries []Entry `json:"entries"`
	// Secrets names the fields that no record may hold.
	Secrets []SecretFields `json:"secrets"`
}

// Entry describes finalizers that one controller sets for one purpose.
type Entry struct {
	// Finalizers are exact names, or prefixes that end in "*".
	Finalizers []string `json:"finalizers"`
	// Controllers remove the finalizers; see [Entry.ControllersOf].
	Controllers []Controller `json:"controllers"`
	// Protects completes "it protects …".
	Protects string `json:"protects"`
	// Risk rates a strip, and Forcing completes "if it is stripped, …".
	Risk    Risk   `json:"risk"`
	Forcing string `json:"forcing"`
	// CleanupDestroys names the data or workloads that go when the controller
	// does its work. Ask [Catalog.Destroys], which knows the object.
	CleanupDestroys string `json:"cleanupDestroys"`
	// LeftBehind gives, from `object`, what the controller would remove: a list
	// of {type, id, location}. An empty list is nothing, and null is unknown.
	LeftBehind Expression `json:"leftBehind"`
	// Protected finalizers can lose data or strand objects when removed. Ask
	// [Catalog.Protected], since any entry can protect a finalizer.
	Protected bool `json:"protected"`
	// Handler is the built-in handler that does the controller's cleanup.
	Handler string `json:"handler"`
	// WaitsFor lists the dependents that must go before the finalizer does.
	WaitsFor []Dependents `json:"waitsFor"`
	// UsedBy lists the objects for whose sake the finalizer stays.
	UsedBy []Use `json:"usedBy"`
	// Needs lists the objects that the cleanup reads.
	Needs []Need `json:"needs"`
	// InheritsCredentials means that an object which names no credential uses
	// those of its Cluster's infrastructure object.
	InheritsCredentials bool `json:"inheritsCredentials"`
}

// Risk is the worst that stripping a finalizer can do. It is empty if unknown.
type Risk string

// The risks.
const (
	None      Risk = "None"
	Leaks     Risk = "Leaks"
	LosesData Risk = "LosesData"
)

// Builtin is the catalog that ships with lastrites.
var Builtin = sync.OnceValue(func() *Catalog {
	c, err := parse(builtinData)
	if err != nil {
		panic("the built-in catalog: " + err.Error())
	}
	return c
})

// Lookup returns a finalizer's entry, or nil.
func (c *Catalog) Lookup(finalizer string) *Entry {
	for i := range c.Entries {
		if c.Entries[i].Covers(finalizer) {
			return &c.Entries[i]
		}
	}
	return nil
}

// Protected reports whether removing a finalizer takes its exact name and
// explicit permission.
func (c *Catalog) Protected(finalizer string) bool {
	return slices.ContainsFunc(c.Entries, func(entry Entry) bool { return entry.Protected && entry.Covers(finalizer) })
}

// Covers reports whether a finalizer is one of the entry's.
func (e *Entry) Covers(finalizer string) bool {
	return slices.ContainsFunc(e.Finalizers, func(name string) bool {
		prefix, isPrefix := strings.CutSuffix(name, "*")
		return name == finalizer || isPrefix && strings.HasPrefix(finalizer, prefix)
	})
}
