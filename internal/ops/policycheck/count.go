package policycheck

import "github.com/lastrites/lastrites/internal/policy"

// RuleCount is how many finalizers one rule is the first to match.
type RuleCount struct {
	Rule string `json:"rule"`
	// Mode is its policy's: Enforce or Observe.
	Mode string `json:"mode"`
	// Matches are on any object, and Waiting on those that are being deleted.
	Matches int `json:"matches"`
	Waiting int `json:"waiting"`
}

// count has every rule that is checked, and the installed ones that match something that waits.
func (c Check) count(rules *policy.Set, items []Item, matches map[string]int) (counts []RuleCount) {
	waiting := map[string]int{}
	for _, item := range items {
		waiting[item.Rule]++
	}
	for _, p := range rules.Policies() {
		mode := "Enforce"
		if p.Observe {
			mode = "Observe"
		}
		for _, rule := range p.Rules {
			if id := rule.ID(); c.checks(p.Name) || waiting[id] > 0 {
				counts = append(counts, RuleCount{Rule: id, Mode: mode, Matches: matches[id], Waiting: waiting[id]})
			}
		}
	}
	return counts
}
