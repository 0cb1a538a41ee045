package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/ops/resolve"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

func printPlan(out io.Writer, plan *resolve.Plan) error {
	d := &description{}
	var repairs []string
	for _, planned := range plan.Repairs {
		repairs = append(repairs, planned.Summary+".", "  "+planned.Risk)
	}
	d.section("Repair", repairs...)

	going := slices.DeleteFunc(slices.Clone(plan.Items), func(item *resolve.Item) bool { return len(view.StepLines(item)) == 0 })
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

func (d *description) offers(all []resolve.Offer) {
	offers := view.OffersOf(all)
	d.section("To delete what the controller would have, run", offers.Commands...)
	d.section("First replace each VALUE", offers.Remarks...)
	if offers.More > 0 {
		fmt.Fprintf(&d.page, "\n-o json lists %s. Or add --handler to this one.\n", safetext.Count(offers.More, "more command"))
	}
}

func stepEntry(item *resolve.Item) entry { return entry{item.Object.Reference(), view.StepLines(item)} }
func stayEntry(item *resolve.Item) entry { return entry{item.Object.Reference(), view.StayLines(item)} }

func removalEntry(removal resolve.Removal) entry {
	return entry{removal.Object, view.RemovalLines(removal)}
}

func (a *app) describeResult(result *resolve.Result, store *storeFlags) *description {
	d := &description{}
	d.section("Released", fold(result.Released, removalEntry)...)
	d.section("Stripped", fold(result.Stripped, removalEntry)...)
	d.section("Left", fold(result.Left, stayEntry)...)
	d.offers(result.Offers)

	fmt.Fprintf(&d.page, "\n%s\n", view.Totals(result))
	if len(result.Stripped) > 0 {
		fmt.Fprintf(&d.page, "See what may remain with: %s\n", a.suggest(store, "orphans list"))
	}
	return d
}
