package policycheck

import (
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/policy"
)

// lint begins a report with the warnings about each rule. The cluster is nil if none was looked at.
func (c Check) lint(rules *policy.Set, seen *cluster) Report {
	report := Report{Policies: []string{}, Items: []Item{}, Rules: []RuleCount{}, Totals: map[policy.Action]int{}, Warnings: []string{}}
	for _, p := range c.Policies {
		report.Policies = append(report.Policies, p.Name)
		report.Warnings = append(report.Warnings, p.Warnings...)
	}
	known := newNames(c.Catalog, seen)
	for _, p := range rules.Policies() {
		for _, rule := range p.Rules {
			remarks := c.shadowed(rules, rule)
			if c.checks(p.Name) {
				remarks = slices.Concat(known.unmatched(rule.Limits()), remarks, c.misspeltHandler(rule.HandlerName()))
			}
			for _, remark := range remarks {
				report.Warnings = append(report.Warnings, fmt.Sprintf("%s: policy %q: rule %q: %s", p.Source, p.Name, rule.Name, remark))
			}
		}
	}
	return report
}

// shadowed leaves out what is between two installed rules.
func (c Check) shadowed(rules *policy.Set, rule *policy.Rule) (remarks []string) {
	shadows := slices.DeleteFunc(rules.Shadows(rule), func(s policy.Shadow) bool { return !c.checks(rule.Policy) && !c.checks(s.By.Policy) })
	whole := len(shadows) > 0 && len(shadows) == len(rule.Limits().Finalizers)
	if whole && !slices.ContainsFunc(shadows, func(s policy.Shadow) bool { return s.By != shadows[0].By }) {
		return []string{"can match nothing: it is " + shadowedBy(shadows[0].By, rule)}
	}
	for _, shadow := range shadows {
		remarks = append(remarks, fmt.Sprintf("match.finalizers: %s is %s", shadow.Finalizer, shadowedBy(shadow.By, rule)))
	}
	return remarks
}

func shadowedBy(earlier, later *policy.Rule) string {
	text := "shadowed by the earlier rule " + earlier.ID()
	if earlier.Observe && !later.Observe {
		text += ", which only observes"
	}
	return text
}

func (c Check) misspeltHandler(name string) []string {
	meant := likely(name, c.Handlers)
	if name == "" || meant == "" || slices.Contains(c.Handlers, name) {
		return nil
	}
	return []string{fmt.Sprintf("handler.name: %s is not built in, so it would be asked over NATS%s", name, didYouMean(meant))}
}
