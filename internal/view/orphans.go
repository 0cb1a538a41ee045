package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/store/ledger"
)

// Unnamed is what an orphan that lists no resource has left.
func (o Orphan) Unnamed() string {
	if o.NothingToClean != "" {
		return "nothing: " + o.NothingToClean
	}
	return "unknown"
}

// Backend is where its first resource is: "aws" for an aws/instance, and the object's API group for a type that does not say.
func (o Orphan) Backend() string {
	switch {
	case len(o.Resources) == 0 && o.NothingToClean != "":
		return "nothing left"
	case len(o.Resources) == 0:
		return "unknown"
	}
	if backend, _, says := strings.Cut(o.Resources[0].Type, "/"); says {
		return backend
	}
	return cmp.Or(schema.FromAPIVersionAndKind(o.Object.APIVersion, o.Object.Kind).Group, "kubernetes")
}

// OrphanSheet has a row for each resource.
func OrphanSheet(all []Orphan) [][]string {
	rows := [][]string{{
		"orphan", "time", "actor", "namespace", "kind", "name", "finalizer", "resourceType", "resourceID", "resourceName", "location", "note",
	}}
	for _, o := range all {
		strip := []string{o.ID, o.Time.Format(time.RFC3339), o.Actor, o.Object.Namespace, o.Object.Kind, o.Object.Name, o.Finalizer}
		for _, r := range o.Resources {
			rows = append(rows, slices.Concat(strip, []string{r.Type, r.ID, r.Name, r.Location, o.ByHand}))
		}
		if len(o.Resources) == 0 {
			rows = append(rows, slices.Concat(strip, []string{"", "", "", "", strings.TrimSuffix(o.Unnamed()+". "+o.ByHand, " ")}))
		}
	}
	return rows
}

// WhatRemains counts some orphans by what is known of their resources, for a person who is about to dismiss them.
func WhatRemains(strips []*ledger.Act) string {
	var named, nothing int
	for _, strip := range strips {
		if len(strip.Left()) > 0 {
			named++
		} else if strip.NothingToClean != "" {
			nothing++
		}
	}
	return fmt.Sprintf("Resources remain for %d, nothing for %d, and it is unknown for %d. Dismissing deletes none.",
		named, nothing, len(strips)-named-nothing)
}
