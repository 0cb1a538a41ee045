package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/ops/resolve"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/workers"
)

// StepLines say how a plan finishes an item. There are none if it does nothing to one that stays.
func StepLines(item *resolve.Item) (lines []string) {
	for _, step := range item.Steps {
		if step.Action == resolve.Leave || (step.Action == resolve.Await && item.Stays != "") {
			continue
		}
		lines = append(lines, step.Finalizer+": "+step.Message)
		for _, resource := range ResourceLines(step.Deletes) {
			lines = append(lines, "  deletes "+resource)
		}
		if len(step.GivenConfig) > 0 {
			lines = append(lines, "  From --handler-config: "+strings.Join(step.GivenConfig, ", ")+".")
		}
		for _, note := range slices.Concat(step.Notes, adviceOn(step)) {
			lines = append(lines, "  "+note)
		}
	}
	if item.Stays == "" && !item.Object.Terminating() {
		lines = slices.Insert(lines, 0, "is deleted along with the rest")
	} else if item.Stays == "" && len(lines) == 0 {
		lines = []string{"goes by itself"}
	}
	return lines
}

// StayLines say why an item stays, and the ways out.
func StayLines(item *resolve.Item) []string {
	lines := []string{item.Stays}
	for _, step := range item.Steps {
		if step.WaysOut == nil {
			if !step.Acts() && len(step.LeftBehind) > 0 {
				lines = append(lines, "  A strip would leave "+step.Names()+".")
			}
			continue
		}
		// The item's own reason may be another finalizer's.
		if !strings.Contains(item.Stays, step.Finalizer+": ") {
			lines = append(lines, step.Finalizer+": "+step.Message)
		}
		for _, advice := range adviceOn(step) {
			lines = append(lines, "  "+advice)
		}
	}
	return lines
}

// adviceOn says how a step's cleanup could be had, or done without.
func adviceOn(step *resolve.Step) []string {
	ways := cmp.Or(step.WaysOut, &resolve.WaysOut{})
	lines := []string{ways.Fix}
	for _, missing := range step.MissingConfig {
		if missing.FoundIn != "" {
			lines = append(lines, WhereToFind(missing))
		}
	}
	lines = append(lines, ways.Strip)
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}

// WhereToFind says where a person finds a value that a handler lacks.
func WhereToFind(missing resolve.MissingKey) string {
	return fmt.Sprintf("The value of %s is in %s.", missing.Key, missing.FoundIn)
}

// RemovalLines say on what evidence a finalizer went, and what may remain.
func RemovalLines(removal resolve.Removal) []string {
	lines := []string{strings.TrimSuffix(removal.Finalizer+": "+safetext.Clip(removal.Message, 300), ": ")}
	for _, resource := range ResourceLines(removal.Remaining) {
		lines = append(lines, "  may remain: "+resource)
	}
	return lines
}

// Totals sums a result up in a sentence.
func Totals(result *resolve.Result) string {
	return fmt.Sprintf("%d released, %d stripped, %s, %d left.",
		len(result.Released), len(result.Stripped), safetext.Count(len(result.Repaired), "repair"), len(result.Left))
}

// ResourceLines names each resource, and where it is.
func ResourceLines(resources []workers.Resource) []string {
	return Each(resources, func(resource workers.Resource) string {
		if resource.Location == "" {
			return resource.String()
		}
		return resource.String() + " at " + resource.Location
	})
}
