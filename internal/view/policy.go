package view

import "github.com/lastrites/lastrites/internal/ops/policycheck"

// PolicyCheck is what some policies would do to what is stuck now.
type PolicyCheck struct {
	Policies []string           `json:"policies"`
	Items    []policycheck.Item `json:"items"`
	Warnings []string           `json:"warnings"`
}
