package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lastrites/lastrites/internal/ops/policycheck"
	"github.com/lastrites/lastrites/internal/pipeline/forecast"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/safetext"
)

var (
	forecastTable = table[policycheck.Item]{
		noun: "deletions waiting on a finalizer", header: "NAMESPACE\tOBJECT\tFINALIZER\tRULE\tWOULD",
		row: func(item policycheck.Item) []string {
			return []string{item.Object.Namespace, objectCell(item.Object), item.Finalizer, item.Rule, item.Message}
		},
	}
	ruleTable = table[policycheck.RuleCount]{
		noun: "rules", header: "RULE\tMODE\tMATCHES\tWAITING",
		row: func(count policycheck.RuleCount) []string {
			return []string{count.Rule, count.Mode, strconv.Itoa(count.Matches), strconv.Itoa(count.Waiting)}
		},
	}
)

// printPolicyReport ends with the totals, which a long table would push off the screen.
func (a *app) printPolicyReport(report policycheck.Report) error {
	if err := forecastTable.print(a, a.Out, report.Items); err != nil {
		return err
	}
	a.printStripCosts(report.Items)
	fmt.Fprintln(a.Out)
	if err := ruleTable.print(a, a.Out, report.Rules); err != nil || len(report.Items) == 0 {
		return err
	}
	_, err := fmt.Fprintf(a.Out, "\n%s\n", totals(report))
	return err
}

// printStripCosts has one line for the objects of a finalizer whose strips cost the same.
func (a *app) printStripCosts(items []policycheck.Item) {
	type cost struct{ finalizer, risk, text string }
	var order []cost
	alike := map[cost][]policycheck.Item{}
	for _, item := range items {
		if item.Strip == nil {
			continue
		}
		key := cost{item.Finalizer, cmp.Or(string(item.Strip.Risk), "unknown"), item.Strip.Cost}
		if alike[key] == nil {
			order = append(order, key)
		}
		alike[key] = append(alike[key], item)
	}
	if len(order) > 0 {
		fmt.Fprintln(a.Out, "\nWhat a strip would cost:")
	}
	for _, key := range order {
		objects := alike[key][0].Object.String()
		if more := len(alike[key]) - 1; more > 0 {
			objects += fmt.Sprintf(" and %d more", more)
		}
		fmt.Fprintln(a.Out, safetext.Line(fmt.Sprintf("  %s, %s (risk: %s): %s", objects, key.finalizer, key.risk, key.text)))
	}
}

func totals(report policycheck.Report) string {
	var parts []string
	for _, action := range []policy.Action{policy.Clean, policy.Strip, policy.Escalate, forecast.Wait, policy.Ignore} {
		if count := report.Totals[action]; count > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", count, strings.ToLower(string(action))))
		}
	}
	line := fmt.Sprintf("%s waiting: %s.", safetext.Count(len(report.Items), "finalizer"), strings.Join(parts, ", "))
	observed := slices.DeleteFunc(slices.Clone(report.Items), func(item policycheck.Item) bool { return !item.Observed })
	if len(observed) > 0 {
		line += fmt.Sprintf(" Only observed until the mode is Enforce: %d.", len(observed))
	}
	return line
}
