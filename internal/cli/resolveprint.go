package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/ops/resolve"
	"github.com/lastrites/lastrites/internal/safetext"
)

func printPlan(out io.Writer, plan *resolve.Plan) error {
	d := &description{}
	var repairs []string
	for _, planned := range plan.Repairs {
		repairs = append(repairs, planned.Summary+".", "  "+planned.Risk)
	}
	d.section("Repair", repairs...)

	going := slices.DeleteFunc(slices.Clone(plan.Items), func(item *resolve.Item) bool { return len(stepLines(item)) == 0 })
	d.section("Finish, leaves first", fold(going, stepEntry)...)
	staying := slices.DeleteFunc(slices.Clone(plan.Items), func(item *resolve.Item) bool { return item.Stays == "" })
	d.section("Leave", fold(staying, stayEntry)...)
	d.offers(plan.Offers)
	if len(plan.Items) == 0 {
		d.page.WriteString("There is nothing to finish.\n")
	}
	_, err := io.WriteString(out, strings.TrimPrefix(d.page.String(), "\n"))
	return err
}

// offers keeps the commands apart from the prose, so that they can be pasted.
func (d *description) offers(offers []resolve.Offer) {
	const shown = 10
	var commands, remarks []string
	for _, offer := range offers[:min(len(offers), shown)] {
		commands = append(commands, offer.Command)
		for _, missing := range offer.MissingConfig {
			if remark := whereToFind(missing); !slices.Contains(remarks, remark) {
				remarks = append(remarks, remark)
			}
		}
	}
	d.section("To delete what the controller would have, run", commands...)
	d.section("First replace each VALUE", remarks...)
	if more := len(offers) - shown; more > 0 {
		fmt.Fprintf(&d.page, "\n-o json lists %s. Or add --handler to this one.\n", safetext.Count(more, "more command"))
	}
}

func whereToFind(missing resolve.MissingKey) string {
	return fmt.Sprintf("The value of %s is in %s.", missing.Key, missing.FoundIn)
}

func stepLines(item *resolve.Item) (lines []string) {
	for _, step := range item.Steps {
		if step.Action == resolve.Leave || (step.Action == resolve.Await && item.Stays != "") {
			continue
		}
		lines = append(lines, step.Finalizer+": "+step.Message)
		for _, resource := range resourceLines(step.Deletes) {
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

func stepEntry(item *resolve.Item) entry { return entry{item.Object.Reference(), stepLines(item)} }

func stayEntry(item *resolve.Item) entry {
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
	return entry{item.Object.Reference(), lines}
}

// adviceOn says how a step's cleanup could be had, or done without.
func adviceOn(step *resolve.Step) []string {
	ways := cmp.Or(step.WaysOut, &resolve.WaysOut{})
	lines := []string{ways.Fix}
	for _, missing := range step.MissingConfig {
		if missing.FoundIn != "" {
			lines = append(lines, whereToFind(missing))
		}
	}
	lines = append(lines, ways.Strip)
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}

func removalEntry(removal resolve.Removal) entry {
	lines := []string{strings.TrimSuffix(removal.Finalizer+": "+safetext.Clip(removal.Message, 300), ": ")}
	for _, resource := range resourceLines(removal.Remaining) {
		lines = append(lines, "  may remain: "+resource)
	}
	return entry{removal.Object, lines}
}

func (a *app) describeResult(result *resolve.Result, store *storeFlags) *description {
	d := &description{}
	d.section("Released", fold(result.Released, removalEntry)...)
	d.section("Stripped", fold(result.Stripped, removalEntry)...)
	d.section("Left", fold(result.Left, stayEntry)...)
	d.offers(result.Offers)

	fmt.Fprintf(&d.page, "\n%d released, %d stripped, %s, %d left.\n",
		len(result.Released), len(result.Stripped), safetext.Count(len(result.Repaired), "repair"), len(result.Left))
	if len(result.Stripped) > 0 {
		fmt.Fprintf(&d.page, "See what may remain with: %s orphans list%s\n", a.name, store.storeArgs())
	}
	return d
}
