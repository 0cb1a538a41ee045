package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/ops/repair"
	"github.com/lastrites/lastrites/internal/ops/resolve"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

type planJSON struct {
	Repairs  []repairJSON `json:"repairs"`
	Items    []itemJSON   `json:"items"`
	Warnings []string     `json:"warnings"`
}

type repairJSON struct {
	Repair  repair.Kind            `json:"repair"`
	Object  events.ObjectReference `json:"object"`
	Message string                 `json:"message"`
	Risk    string                 `json:"risk"`
}

type itemJSON struct {
	Object events.ObjectReference `json:"object"`
	Steps  []*resolve.Step        `json:"steps"`
	Stays  string                 `json:"stays,omitempty"`
}

type resultJSON struct {
	Gone     bool              `json:"gone"`
	Released []resolve.Removal `json:"released"`
	Stripped []resolve.Removal `json:"stripped"`
	Repairs  []repairJSON      `json:"repairs"`
	Left     []itemJSON        `json:"left"`
}

func repairJSONOf(r *repair.Repair) repairJSON {
	return repairJSON{r.Kind, r.Object.Reference(), r.Summary, r.Risk}
}

func itemsJSON(items []*resolve.Item) []itemJSON {
	all := make([]itemJSON, len(items))
	for i, item := range items {
		all[i] = itemJSON{item.Object.Reference(), view.NonNil(item.Steps), item.Stays}
	}
	return all
}

func planJSONOf(plan *resolve.Plan) planJSON {
	out := planJSON{Repairs: []repairJSON{}, Items: itemsJSON(plan.Items), Warnings: view.NonNil(plan.Warnings)}
	for _, planned := range plan.Repairs {
		out.Repairs = append(out.Repairs, repairJSONOf(planned.Repair))
	}
	return out
}

func resultJSONOf(result *resolve.Result) resultJSON {
	out := resultJSON{result.Gone, view.NonNil(result.Released), view.NonNil(result.Stripped), []repairJSON{}, itemsJSON(result.Left)}
	for _, made := range result.Repaired {
		out.Repairs = append(out.Repairs, repairJSONOf(made))
	}
	return out
}

// entry is an object and the lines under it.
type entry struct {
	object events.ObjectReference
	lines  []string
}

// maxAlike is how many objects with the same lines are all named.
const maxAlike = 10

// fold puts objects of one kind and namespace that have the same lines under
// one heading, at the place of the last, which keeps leaves first.
func fold(entries []entry) (lines []string) {
	key := func(e entry) string {
		return strings.Join(append([]string{e.object.Kind, e.object.Namespace}, e.lines...), "\x00")
	}
	names, left := map[string][]string{}, map[string]int{}
	for _, e := range entries {
		names[key(e)] = append(names[key(e)], e.object.Name)
		left[key(e)]++
	}
	for _, e := range entries {
		alike, heading := names[key(e)], e.object.String()
		if left[key(e)]--; len(alike) > maxAlike {
			if left[key(e)] > 0 {
				continue
			}
			heading = fmt.Sprintf("%s and %d more like it", heading, len(alike)-1)
		}
		lines = append(lines, heading)
		for _, line := range e.lines {
			lines = append(lines, "  "+line)
		}
	}
	return lines
}

func printPlan(out io.Writer, plan *resolve.Plan) error {
	d := &description{}
	var repairs []string
	for _, planned := range plan.Repairs {
		repairs = append(repairs, planned.Summary+".", "  "+planned.Risk)
	}
	d.section("Repair", repairs...)

	var going, staying []entry
	for _, item := range plan.Items {
		if item.Stays != "" {
			staying = append(staying, entry{item.Object.Reference(), []string{item.Stays}})
		}
		if lines := stepLines(item); len(lines) > 0 {
			going = append(going, entry{item.Object.Reference(), lines})
		}
	}
	d.section("Finish, leaves first", fold(going)...)
	d.section("Leave", fold(staying)...)
	if len(plan.Items) == 0 {
		d.page.WriteString("Nothing is waiting to be deleted.\n")
	}
	_, err := io.WriteString(out, strings.TrimPrefix(d.page.String(), "\n"))
	return err
}

func stepLines(item *resolve.Item) (lines []string) {
	for _, step := range item.Steps {
		if step.Action == resolve.Leave || step.Action == resolve.Await && item.Stays != "" {
			continue
		}
		lines = append(lines, step.Finalizer+": "+step.Message)
		for _, resource := range resourceLines(step.Deletes) {
			lines = append(lines, "  deletes "+resource)
		}
		for _, note := range step.Notes {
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

func (a *app) printResult(result *resolve.Result, store *storeFlags) error {
	removals := func(all []resolve.Removal) []string {
		var entries []entry
		for _, removal := range all {
			lines := []string{strings.TrimSuffix(removal.Finalizer+": "+safetext.Clip(removal.Message, 300), ": ")}
			for _, resource := range resourceLines(removal.Remaining) {
				lines = append(lines, "  may remain: "+resource)
			}
			entries = append(entries, entry{removal.Object, lines})
		}
		return fold(entries)
	}
	d := &description{}
	d.section("Released", removals(result.Released)...)
	d.section("Stripped", removals(result.Stripped)...)
	var left []entry
	for _, item := range result.Left {
		left = append(left, entry{item.Object.Reference(), []string{item.Stays}})
	}
	d.section("Left", fold(left)...)

	fmt.Fprintf(&d.page, "\n%d released, %d stripped, %s, %d left.\n", len(result.Released), len(result.Stripped), counted(len(result.Repaired), "repair"), len(result.Left))
	if len(result.Stripped) > 0 {
		fmt.Fprintf(&d.page, "See what may remain with: %s orphans list%s\n", a.name, store.storeArgs())
	}
	return d.print(a.Out)
}
