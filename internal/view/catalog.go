package view

import (
	"cmp"
	"slices"

	"github.com/lastrites/lastrites/internal/catalog"
)

// KnownFinalizer is one name or pattern of a catalog entry.
type KnownFinalizer struct {
	Finalizer string `json:"finalizer"`
	// Kinds is empty for an entry that is for any.
	Kinds     []string     `json:"kinds"`
	Risk      catalog.Risk `json:"risk"`
	Protected bool         `json:"protected"`
	// Handler is the one that resolve uses where no rule matches.
	Handler string `json:"handler"`
	// OptionalHandler is the one that resolve uses with --handler.
	OptionalHandler string `json:"optionalHandler,omitempty"`
}

// KnownFinalizers lists a catalog by name.
func KnownFinalizers(known *catalog.Catalog) (all []KnownFinalizer) {
	for _, entry := range known.All() {
		for _, finalizer := range entry.Finalizers {
			all = append(all, KnownFinalizer{
				finalizer, NonNil(entry.Kinds), entry.Risk, entry.Protected, entry.DefaultHandler(), entry.OptionalHandler.Name,
			})
		}
	}
	slices.SortStableFunc(all, func(a, b KnownFinalizer) int { return cmp.Compare(a.Finalizer, b.Finalizer) })
	return all
}
