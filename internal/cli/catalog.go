package cli

import "github.com/lastrites/lastrites/internal/catalog"

// catalog is the built-in catalog with whatever --catalog adds.
func (a *app) catalog() (*catalog.Catalog, error) { return catalog.Load(a.catalogFile) }
