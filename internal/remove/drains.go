package remove

import (
	"slices"

	"github.com/lastrites/lastrites/internal/catalog"
)

// Drains reports whether a handler itself ends every use for which the case's finalizer stays.
func (k *Checker) Drains(c *Case, handler string) bool {
	uses := k.Catalog.UsesOf(c.Object, c.Finalizer)
	return handler != "" && len(uses) > 0 && !slices.ContainsFunc(uses, func(use catalog.Use) bool { return use.DrainedBy != handler })
}

// forCleanup is the case as a cleanup and its release are judged. No strip is judged so.
func (c Case) forCleanup() *Case {
	c.cleaning = true
	return &c
}
