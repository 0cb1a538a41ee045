package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/preview"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

// fewOfAKind is how many objects of one kind a line names.
const fewOfAKind = 4

func describePreview(p *preview.Preview, teardown diagnose.Command, wide bool) *description {
	d := &description{}
	d.takenAlong(p, wide)
	d.section("Would stick", fold(p.AtOnce.Stuck, stuckEntry)...)
	d.section("Cannot tell", fold(p.AtOnce.Unknown, doubtEntry)...)
	if wide {
		d.waves(p.Order, false)
	}
	d.section("Held, which stops a teardown", fold(p.Held, keptEntry)...)

	verdict := "It would finish. To delete it in order, with a record"
	switch {
	case len(p.InOrder.Stuck) > 0 && len(p.AtOnce.Stuck) > 0:
		stay := slices.Compact(view.Each(p.InOrder.Stuck, func(stuck preview.Stuck) string { return stuck.Object.String() }))
		d.section("Would stick in any order", safetext.Some(stay, fewOfAKind))
		verdict = "It would stick. Clear what would in any order, and then run"
	case len(p.AtOnce.Stuck) > 0:
		verdict = "It would stick. This deletes it in an order that does not"
	case len(p.AtOnce.Unknown) > 0:
		verdict = "It may stick. This deletes it in the safest order"
	case len(p.AtOnce.Leaks) > len(p.InOrder.Leaks):
		verdict = "It would finish, and may leave objects behind. This deletes it in an order that does not"
	}
	d.section(verdict, strings.Join(teardown, " "))
	return d
}

// takenAlong gives a line to each kind in each namespace or, if wide, to each object.
func (d *description) takenAlong(p *preview.Preview, wide bool) {
	lines := view.Each(p.Deletes, (*kube.Object).String)
	if !wide {
		lines = kindLines(p.Deletes)
	}
	d.section("Deletes "+safetext.Count(len(p.Deletes), "object"), lines...)
	d.section("Destroys, for good", fold(p.Destroys, lossEntry)...)
}

func kindLines(objects []*kube.Object) (lines []string) {
	names := map[string][]string{}
	for _, object := range objects {
		heading := object.Namespace + "\x00" + object.Kind.Kind
		names[heading] = append(names[heading], object.Name)
	}
	for _, heading := range slices.Sorted(maps.Keys(names)) {
		namespace, kind, _ := strings.Cut(heading, "\x00")
		if namespace != "" {
			kind += " in " + namespace
		}
		lines = append(lines, kind+": "+safetext.Some(names[heading], fewOfAKind))
	}
	return lines
}

// waves names every object for a release, since some are not its own.
func (d *description) waves(waves []preview.Wave, ofRelease bool) {
	for i, wave := range waves {
		lines := fold(wave.Steps, stepOfWave)
		if ofRelease {
			lines = nil
			for _, step := range wave.Steps {
				named := fold([]preview.Step{step}, stepOfWave)
				if step.Foreign {
					named[0] += ", which is not the release's own"
				}
				lines = append(lines, named...)
			}
		}
		d.section(fmt.Sprintf("Delete, wave %d", i+1), lines...)
	}
}

func stepOfWave(step preview.Step) entry {
	e := objectEntry(step.Object)
	switch {
	case step.Awaited:
		e.lines = []string{"is only waited for: it goes with an earlier one"}
	case step.Orphans:
		e.lines = []string{"goes without its dependents, which follow in order"}
	}
	return e
}

func stuckEntry(stuck preview.Stuck) entry {
	line := fmt.Sprintf("%s: %s: %s", stuck.Finalizer, stuck.Reason, stuck.Message)
	return entry{stuck.Object.Reference(), []string{strings.TrimPrefix(line, ": ")}}
}

func doubtEntry(doubt preview.Stuck) entry {
	return entry{doubt.Object.Reference(), []string{doubt.Message}}
}

func lossEntry(loss preview.Loss) entry {
	return entry{loss.Object.Reference(), []string{loss.Message}}
}

func objectEntry(object *kube.Object) entry { return entry{object: object.Reference()} }

func keptEntry(kept preview.Kept) entry { return entry{kept.Object.Reference(), []string{kept.Why}} }
