// Package policycheck says what a set of policies would do to the deletions that
// are waiting now, and which of their rules cannot do what they seem to. It changes nothing.
package policycheck

import (
	"context"
	"slices"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
)

// Check is some policies, and what they are checked against.
type Check struct {
	Catalog *catalog.Catalog
	// Handlers are the names of the built-in ones.
	Handlers []string
	// Policies are those to check, and Installed those that apply beside them.
	Policies, Installed []policy.Policy
}

// Report is what a check has found.
type Report struct {
	Policies []string    `json:"policies"`
	Items    []Item      `json:"items"`
	Rules    []RuleCount `json:"rules"`
	// Totals counts the items by their action.
	Totals   map[policy.Action]int `json:"totals"`
	Warnings []string              `json:"warnings"`
}

// Offline finds what takes no cluster to see.
func (c Check) Offline() Report { return c.lint(c.set(), nil) }

// Against covers one namespace, or the cluster if namespace is empty.
func (c Check) Against(ctx context.Context, client *kube.Client, namespace string) (Report, error) {
	rules := c.set()
	items, warnings, err := forecastAll(ctx, client, c.Catalog, rules, namespace)
	if err != nil {
		return Report{}, err
	}
	seen, err := survey(ctx, client, namespace)
	if err != nil {
		return Report{}, err
	}
	report := c.lint(rules, seen)
	report.Items = append(report.Items, items...)
	report.Rules = append(report.Rules, c.count(rules, items, seen.matches(ctx, client, rules))...)
	report.Warnings = append(report.Warnings, warnings...)
	report.Warnings = append(report.Warnings, overBudget(rules, items)...)
	for _, item := range items {
		report.Totals[item.Action]++
	}
	return report, ctx.Err()
}

// set has each policy that is checked in place of an installed one of its name.
func (c Check) set() *policy.Set {
	kept := slices.DeleteFunc(slices.Clone(c.Installed), func(p policy.Policy) bool { return c.checks(p.Name) })
	return policy.NewSet(slices.Concat(c.Policies, kept)...)
}

func (c Check) checks(name string) bool {
	return slices.ContainsFunc(c.Policies, func(p policy.Policy) bool { return p.Name == name })
}
