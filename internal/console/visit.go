package console

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lastrites/lastrites/internal/safetext"
)

// How long a page waits for a first look. A browser's script fetches the rest; any other client gets one answer.
const (
	browserPatience = 200 * time.Millisecond
	fleetPatience   = 4 * time.Second
	fullPatience    = 30 * time.Second
)

// seldom is how often records are looked at that are not a page's own subject, or seldom change.
const seldom = 15 * time.Second

var (
	errNoPage   = errors.New("there is no such page")
	errStopping = errors.New("the console is stopping")
)

// visit is one request, and the frame of its page.
type visit struct {
	*Server
	w    http.ResponseWriter
	r    *http.Request
	site *site
	page page
	// partial means that the page's records may not be all that there are.
	partial bool
}

// page is what the layout shows around a page's own template.
type page struct {
	Title string
	// Section is the path of the part of the console that it is in.
	Section            string
	Sections, Contexts []tab
	Cluster, User      string
	// Jobs are those that are under way.
	Jobs []tab

	// Loading names what there is no first look at yet.
	Loading string
	// Problem is why there is nothing to show, and Stale why what is shown is out of date.
	Problem, Stale string
	// Late is the age of what is shown, while a look that it waits for takes its time.
	Late string
	// Unseen is what the problem keeps from view.
	Unseen          string
	Warnings, Notes []string
	// Tabs are the views of a list.
	Tabs    []tab
	Filters *filterForm
	// Hurry has the script ask again soon, and Still not at all.
	Hurry, Still bool
	Content      template.HTML

	status int
}

// tab is a link among others, one of which may be to this page.
type tab struct {
	Label, Link, Key string
	Count            int
	Current          bool
}

func (s *Server) handler(handle func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Server: s, w: w, r: r, site: s.sites[0]}
		err := v.begin()
		if err == nil {
			err = handle(v)
		}
		if err != nil {
			v.refuse(err)
		}
	})
}

func (v *visit) begin() error {
	if err := v.r.ParseForm(); err != nil {
		return fmt.Errorf("the request cannot be read: %w", err)
	}
	name := v.param("context")
	at := slices.IndexFunc(v.sites, func(s *site) bool { return s.Name() == name })
	switch {
	case at >= 0:
		v.site = v.sites[at]
	case name != "":
		return fmt.Errorf("this console was not started with the context %q", name)
	}
	return nil
}

func (v *visit) param(name string) string { return strings.TrimSpace(v.r.Form.Get(name)) }

// here is the link to this page, with other parameters. It starts at the first page of a list again.
func (v *visit) here(pairs ...string) string { return v.elsewhere(v.r.URL.EscapedPath(), pairs...) }

// elsewhere is [visit.here] on another path.
func (v *visit) elsewhere(path string, pairs ...string) string {
	var kept []string
	for name, values := range v.r.URL.Query() {
		if name != "page" {
			kept = append(kept, name, values[0])
		}
	}
	return link(path, append(kept, pairs...)...)
}

func (v *visit) pace(every time.Duration) pace {
	if v.r.Header.Get("Sec-Fetch-Dest") != "" {
		return v.site.pace(every, browserPatience)
	}
	return v.site.pace(every, fullPatience)
}

// report frames the page by how the looks at something have gone, and reports whether there is anything to show.
func (v *visit) report(what string, s sight) bool {
	switch {
	case s.loading():
		v.page.Loading = what
		v.page.Hurry = true
	case !s.loaded():
		v.page.Unseen, v.page.Problem = what, s.Err.Error()
	case s.Err != nil:
		v.page.Stale = fmt.Sprintf("This is as it was %s ago, and cannot be read now: %s", age(s.At), s.Err)
	case s.Late:
		v.page.Late = age(s.At)
		v.page.Hurry = true
	}
	return s.loaded()
}

// reportShelf is [visit.report] for records.
func reportShelf[T any](v *visit, what string, s seen[shelf[T]]) bool {
	if s.value.unverified {
		v.warn("The cluster cannot be reached, so these records may be another cluster's.")
	}
	v.warn(s.value.warnings...)
	v.partial = len(v.page.Warnings) > 0 || s.Err != nil
	v.page.Notes = s.value.notes
	return v.report(what, s.sight)
}

func (v *visit) warn(warnings ...string) { v.page.Warnings = append(v.page.Warnings, warnings...) }

func (v *visit) refuse(err error) {
	v.page.Title = cmp.Or(v.page.Title, "That did not work")
	v.page.Problem = err.Error()
	v.page.Still = true
	v.page.status = http.StatusBadRequest
	if errors.Is(err, errNoPage) {
		v.page.status = http.StatusNotFound
	}
	_ = v.showFrame()
}

// show answers with a template inside the frame.
func (v *visit) show(name string, data any) error {
	var content bytes.Buffer
	if err := v.site.pages.ExecuteTemplate(&content, name, data); err != nil {
		return err
	}
	// It is a template's own output, and so escaped already.
	v.page.Content = template.HTML(content.String())
	return v.showFrame()
}

// showFrame spells out control codes and direction overrides, which HTML lets through, wherever they are on the page.
func (v *visit) showFrame() error {
	v.navigation()
	var whole bytes.Buffer
	if err := v.site.pages.ExecuteTemplate(&whole, "layout", v.page); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(cmp.Or(v.page.status, http.StatusOK))
	_, _ = io.WriteString(v.w, safetext.Lines(whole.String()))
	return nil
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

// onFleet reports whether the page is about every cluster.
func (v *visit) onFleet() bool {
	return len(v.sites) > 1 && v.r.URL.Path == "/" && v.param("context") == ""
}

func (v *visit) navigation() {
	p := &v.page
	p.Jobs = v.jobs.underWay(v.r.PathValue("id"))
	p.Sections = []tab{
		{Label: "Stuck", Link: "/", Key: "s"}, {Label: "Dead letters", Link: "/dead-letters", Key: "d"},
		{Label: "Orphans", Link: "/orphans", Key: "o"}, {Label: "Ledger", Link: "/ledger", Key: "l"},
	}
	for i, section := range p.Sections {
		p.Sections[i].Current = section.Link == p.Section
		p.Sections[i].Link = v.site.link(section.Link)
	}
	if len(v.sites) > 1 {
		p.Contexts = v.contexts()
	}
	if v.onFleet() {
		p.Sections[0].Link = "/"
		return
	}
	p.Cluster, p.User = v.site.label(), v.site.who(v.life)
	p.Sections[1].Count = len(keep(v.site.seeTasks(v.life, v.site.pace(seldom, 0)).value.records, needsPerson))
}

func (v *visit) contexts() []tab {
	tabs := []tab{{Label: "All clusters", Link: "/", Current: v.onFleet()}}
	for _, s := range v.sites {
		tabs = append(tabs, tab{Label: s.label(), Link: s.link(cmp.Or(v.page.Section, "/")), Current: s == v.site && !v.onFleet()})
	}
	return tabs
}

// link adds names and values to a path. A later value replaces an earlier one, and an empty one is left out.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		query.Del(pair[0])
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// pathOf leaves out empty segments.
func pathOf(segments ...string) (path string) {
	for _, segment := range segments {
		if segment != "" {
			path += "/" + url.PathEscape(segment)
		}
	}
	return path
}
