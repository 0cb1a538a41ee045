package console

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/ops/dlq"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/view"
)

var errNoSelection = errors.New("select something first")

// decision is one of the dlq's, on the named tasks or else on all that a filter keeps.
type decision struct {
	*job
	dlq.Decision
	ids    []string
	filter query.Filter
}

func planDecision(what dlq.Decision) func(*visit) error {
	return func(v *visit) (err error) {
		d := decision{Decision: what, ids: v.r.PostForm["id"]}
		if v.r.PostForm.Has("all") {
			d.ids = nil
			d.filter, err = v.filter()
		} else if len(d.ids) == 0 {
			err = errNoSelection
		}
		if err != nil {
			return err
		}
		return v.startJob(title(what.Verb)+" "+what.About.Noun+"s", v.elsewhere("/dead-letters"), func(ctx context.Context, j *job) error {
			d.job = j
			return d.run(ctx)
		})
	}
}

func (d decision) run(ctx context.Context) error {
	need := store.Amends
	if d.Strips() {
		need = store.Creates
	}
	records, err := d.site.OpenRecords(ctx, need, d.note)
	if err != nil {
		return err
	}
	defer records.Close()
	only, err := d.site.sieveTasks(ctx, d.filter)
	if err != nil {
		return err
	}
	chosen, err := d.About.Choose(ctx, records.tasks(), d.ids, only, d.warn)
	if err != nil {
		return err
	}
	if len(chosen) == 0 {
		d.conclude("No " + d.About.Noun + "s match.")
		return nil
	}
	q := d.question(chosen, records.Editor.Catalog)
	q.Warnings = only.Warnings()
	d.update(func(s *jobState) { s.Title = title(d.Verb) + " " + count(len(chosen), d.About.Noun) })
	given, err := d.ask(ctx, q)
	if err != nil {
		return err
	}
	// Only an object's own name, typed, overrules a controller that is working.
	return d.apply(ctx, chosen, dlq.StripConfig{
		Editor: records.Editor, Store: records.Store, Cluster: records.Cluster, AllowProtected: given.allowProtected, Named: len(d.ids) == 1,
	})
}

func (d decision) question(chosen []*task.Task, known *catalog.Catalog) question {
	q := question{Text: d.Question(len(chosen)), Button: title(d.Verb)}
	q.Plan = []section{sectionOf("To "+d.Verb, chosen, d.entry)}
	switch stripped := keep(chosen, d.LeadsToStrip); {
	case len(stripped) == 1:
		q.Typed = stripped[0].Name
	case len(stripped) > 1:
		q.Typed = fmt.Sprintf("strip %d", len(stripped))
	}
	if !d.Strips() {
		return q
	}
	for _, t := range chosen {
		if known.Protected(t.Kind, t.Finalizer) && !slices.Contains(q.Protected, t.Finalizer) {
			q.Protected = append(q.Protected, t.Finalizer)
		}
	}
	return q
}

func (d decision) entry(t *task.Task) entry {
	e := entry{Object: t.Object(), Link: d.site.link(pathOf("dead-letters", t.ID())), Lines: []string{t.Finalizer + ": " + query.Reason(t)}}
	switch {
	case d.Tally != nil:
		e.Lines = []string{t.Finalizer + ": " + d.Tally(t)}
		if t.Would != "" {
			e.Lines = append(e.Lines, "  Would: "+t.Would)
		}
	case !d.Strips() && t.Handler != "":
		e.Lines = append(e.Lines, fmt.Sprintf("  Its handler is %s, by rule %s.", t.Handler, t.Rule))
	}
	if d.LeadsToStrip(t) {
		e.Lines = append(e.Lines, costOfStripping(t)...)
	}
	return e
}

func costOfStripping(t *task.Task) []string {
	switch {
	case len(t.Left()) > 0:
		return under("leaves ", view.ResourceLines(t.Left()))
	case t.Dead != nil && t.Dead.NothingToClean != "":
		return []string{"  There is nothing to clean: " + t.Dead.NothingToClean}
	}
	return []string{"  What it guards is unknown, and may be left behind."}
}

func (d decision) apply(ctx context.Context, confirmed []*task.Task, config dlq.StripConfig) error {
	var done, left []entry
	total := len(confirmed)
	d.count(0, total)
	err := d.Apply(ctx, config, confirmed, func(t *task.Task, outcome dlq.Outcome, words string) {
		e := entry{Object: t.Object(), Lines: []string{t.Finalizer + " " + words}}
		if outcome.Succeeded() {
			e.Link = d.site.link("/ledger", "object", t.Object().String())
			done = append(done, e)
		} else {
			e.Link = d.site.link(pathOf("dead-letters", t.ID()))
			left = append(left, e)
		}
		d.log(t.Object().String() + " " + words)
		d.count(len(done)+len(left), total)
	})
	same := func(e entry) entry { return e }
	d.conclude(fmt.Sprintf("%s of %s %s.", number(len(done)), number(total), d.Done),
		sectionOf("Not "+d.Done, left, same), sectionOf(title(d.Done), done, same))
	return err
}
