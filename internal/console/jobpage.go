package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/lastrites/lastrites/internal/view"
)

// startJob leads to the page of a new job, and gives that a moment to have its plan.
func (v *visit) startJob(title, back string, work func(context.Context, *job) error) error {
	if len(v.sites) > 1 && v.param("context") == "" {
		return errors.New("the request does not say which cluster it is about")
	}
	j, err := v.jobs.start(v.life, v.site, title, back, work)
	if err != nil {
		return err
	}
	select {
	case <-j.asked:
	case <-time.After(v.pace(0).patience):
	}
	return v.redirect(j.link())
}

// job moves the visit to the job's own site.
func (v *visit) job() (*job, error) {
	j := v.jobs.find(v.r.PathValue("id"))
	if j == nil {
		return nil, fmt.Errorf("%w: a plan lasts only as long as its console, and the ledger has what was done", errNoPage)
	}
	v.site = j.site
	return j, nil
}

// jobView is a job's page.
type jobView struct {
	jobState
	Cluster string
	// Refusal is why the last answer was not taken.
	Refusal string
}

func jobPage(v *visit) error {
	j, err := v.job()
	if err != nil {
		return err
	}
	return v.showJob(j, "")
}

func (v *visit) showJob(j *job, refusal string) error {
	state := j.snapshot()
	v.page.Title = state.Title
	v.page.Hurry = state.Planning() || state.Running()
	v.page.Still = refusal != ""
	for _, note := range state.Notes {
		if warning, warns := strings.CutPrefix(note, "warning: "); warns {
			v.warn(warning)
		} else {
			v.page.Notes = append(v.page.Notes, note)
		}
	}
	v.warn(state.Question.Warnings...)
	return v.show("job", jobView{state, j.site.label(), refusal})
}

func confirmJob(v *visit) error {
	j, err := v.job()
	if err != nil {
		return err
	}
	given := answer{note: v.param("note"), allowProtected: v.names("allow-protected")}
	if err := j.confirm(v.param("plan"), v.param("typed"), given); err != nil {
		v.page.status = http.StatusConflict
		return v.showJob(j, err.Error())
	}
	return v.redirect(j.link())
}

func cancelJob(v *visit) error {
	j, err := v.job()
	if err != nil {
		return err
	}
	j.stop(errCancelled)
	if state := j.snapshot(); !state.Confirmed {
		return v.redirect(state.Back)
	}
	return v.redirect(j.link())
}

// names reads a field in which they are separated by commas or spaces.
func (v *visit) names(field string) []string {
	return strings.Fields(strings.ReplaceAll(v.param(field), ",", " "))
}

// settings reads a field that has a KEY=VALUE on each line.
func (v *visit) settings() []string {
	lines := view.Each(strings.Split(v.param("handler-config"), "\n"), strings.TrimSpace)
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}

// sectionOf has one entry for a crowd of alike ones.
func sectionOf[T any](heading string, items []T, entryOf func(T) entry) section {
	s := section{Heading: heading}
	for _, crowd := range view.Crowds(view.Each(items, entryOf), func(e entry) string { return view.Likeness(e.Object, e.Lines) }) {
		crowd.Last.Others = view.Each(crowd.Others, func(e entry) string { return e.Object.Name })
		s.Entries = append(s.Entries, crowd.Last)
	}
	return s
}

// under puts lines below a heading, as an entry's.
func under(heading string, lines []string) []string {
	return view.Each(lines, func(line string) string { return "  " + heading + line })
}
