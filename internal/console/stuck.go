package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/view"
)

const (
	// scanEvery is slow, since a scan lists every kind.
	scanEvery = 5 * time.Second
	// A cause names fewHeld objects at once, and up to manyHeld on request.
	fewHeld  = 4
	manyHeld = 100
)

// scan is what one look found in a cluster.
type scan struct {
	*summary.Scan
	// narrowed is the namespace that it made do with, for want of the rights to see more.
	narrowed string
}

// survey falls back on the context's namespace if the whole cluster shows nothing, and could not all be seen.
func (s *site) survey(ctx context.Context, scope summary.Scope) (scan, error) {
	connection, err := s.Connect()
	if err != nil {
		return scan{}, err
	}
	whole, err := summary.Survey(ctx, connection.Diagnoser, connection.Client, scope)
	blind := err != nil || (len(whole.Roots)+whole.Hidden == 0 && len(whole.Warnings) > 0)
	if scope.Namespace != "" || !blind || (err != nil && !apierrors.IsForbidden(err)) {
		return scan{Scan: whole}, err
	}
	scope.Namespace = connection.Namespace
	own, ownErr := summary.Survey(ctx, connection.Diagnoser, connection.Client, scope)
	if ownErr != nil || (err == nil && len(own.Roots) == 0) {
		return scan{Scan: whole}, err
	}
	return scan{own, scope.Namespace}, nil
}

// stuckView is the first page.
type stuckView struct {
	Fleet []member
	// Objects counts those that the filters keep, of which Recent may yet go by themselves.
	Objects, Recent int
	Stakes          summary.Stakes
	Oldest          time.Time
	Causes          []cause
	// Unexplained wait for nothing that is wrong.
	Unexplained []held
	Pager       pager
	// Partial means that something could not be seen, and Seen that any cluster could.
	Partial, Seen bool
}

// member is one cluster of a fleet.
type member struct {
	Name, Link, Problem, Late string
	Loading, Partial          bool
	Objects, Causes           int
}

// cause is a group of root causes, with what it holds up.
type cause struct {
	*summary.Group
	site *site
	// Cluster is set on a fleet's page.
	Cluster string
	// Share is its part of all the stuck objects, in hundredths.
	Share     int
	Oldest    time.Time
	Few, More []held
	Unnamed   int
}

// Link leads to the object that has the most at stake.
func (c cause) Link() string { return c.site.objectLink(c.Explains().Reference()) }

// AtStake is what a strip of the objects that it stops would cost.
func (c cause) AtStake() []view.StakeCount { return view.CountStakes(c.Stakes) }

// Alike counts the causes that the lead speaks for, beside itself.
func (c cause) Alike() int { return len(c.Causes) - 1 }

// held is a stuck object.
type held struct {
	Object events.ObjectReference
	Link   string
	// Since is zero for a stranded object that nothing has deleted.
	Since  time.Time
	Recent bool
}

func (s *site) held(n *diagnose.Node) held {
	since := deletedAt(n)
	return held{n.Object.Reference(), s.objectLink(n.Object.Reference()), since, time.Since(since) < summary.StuckAfter}
}

func deletedAt(n *diagnose.Node) time.Time {
	if !n.Object.Terminating() {
		return time.Time{}
	}
	return n.Object.DeletionTimestamp.Time
}

// oldest is zero if none has been deleted.
func oldest(nodes []*diagnose.Node) (first time.Time) {
	for _, n := range nodes {
		if at := deletedAt(n); !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

func stuckPage(v *visit) error {
	v.page.Title, v.page.Section = "What is stuck", "/"
	v.offerScanFilters(nil)
	scope := summary.Scope{Namespace: v.param("namespace"), Selector: v.param("selector")}
	if _, err := labels.Parse(scope.Selector); err != nil {
		return fmt.Errorf("the labels %q are not a selector, such as team=shop: %w", scope.Selector, err)
	}
	sites := []*site{v.site}
	patience := v.pace(scanEvery).patience
	if v.onFleet() {
		sites = v.sites
		patience = min(patience, fleetPatience)
	}
	scans := batch.Map(len(sites), sites, func(s *site) seen[scan] {
		return s.scans.get(v.life, scope, s.pace(scanEvery, patience), func(ctx context.Context, _ scan) (scan, error) {
			return s.survey(ctx, scope)
		})
	})
	if !v.onFleet() && !v.report("what is stuck", scans[0].sight) {
		return v.showFrame()
	}
	v.offerScanFilters(scans)
	return v.show("stuck", v.sumUp(sites, scans))
}

func (v *visit) offerScanFilters(scans []seen[scan]) {
	kinds, reasons := options{}, options{}
	for _, found := range keep(scans, seen[scan].loaded) {
		for _, n := range found.value.Roots {
			kinds[n.Object.Kind.Kind] = true
		}
		for _, g := range found.value.Groups {
			reasons[string(g.Lead().Reason)] = true
		}
	}
	causeField := reasonField
	causeField.Label = "Cause"
	v.offer(namespaceField, selectorField, kindField.among(kinds), causeField.among(reasons))
}

func (v *visit) sumUp(sites []*site, scans []seen[scan]) (all stuckView) {
	var roots []*diagnose.Node
	for i, s := range sites {
		found := scans[i]
		kept := &summary.Summary{}
		if found.loaded() {
			kept = found.value.Only(v.param("kind"), diagnose.Reason(v.param("reason")))
			v.warnOfScan(s, found.value)
		}
		if v.onFleet() {
			all.Fleet = append(all.Fleet, v.member(s, found, kept))
		}
		all.Partial = all.Partial || !found.loaded() || found.Err != nil
		all.Seen = all.Seen || (found.loaded() && found.Err == nil)
		all.add(s, kept)
		roots = append(roots, kept.Roots...)
	}
	all.Partial = all.Partial || len(v.page.Warnings) > 0
	all.Objects, all.Stakes, all.Oldest = len(roots), summary.StakesOf(roots), oldest(roots)
	slices.SortStableFunc(all.Causes, func(a, b cause) int { return cmp.Compare(len(b.Held), len(a.Held)) })
	all.Causes, all.Pager = paginate(v, all.Causes)
	for i := range all.Causes {
		all.Causes[i].describe(len(roots), v.onFleet())
	}
	return all
}

func (all *stuckView) add(s *site, kept *summary.Summary) {
	for _, g := range kept.Groups {
		all.Causes = append(all.Causes, cause{Group: g, site: s})
	}
	for _, n := range kept.Roots {
		if time.Since(deletedAt(n)) < summary.StuckAfter {
			all.Recent++
		}
		if len(n.RootCauses) == 0 && len(all.Unexplained) < manyHeld {
			all.Unexplained = append(all.Unexplained, s.held(n))
		}
	}
}

func (c *cause) describe(objects int, onFleet bool) {
	c.Share = max(1, 100*len(c.Held)/objects)
	c.Oldest = oldest(c.Held)
	named := view.Each(c.Held[:min(len(c.Held), manyHeld)], c.site.held)
	few := min(len(named), fewHeld)
	c.Few, c.More = named[:few], named[few:]
	c.Unnamed = len(c.Held) - len(named)
	if onFleet {
		c.Cluster = c.site.label()
	}
}

func (v *visit) warnOfScan(s *site, found scan) {
	warnings := found.Warnings
	if found.narrowed != "" {
		narrowed := fmt.Sprintf("This is only the namespace %s, since you may not list the whole cluster.", found.narrowed)
		warnings = slices.Concat([]string{narrowed}, warnings)
	}
	for _, warning := range warnings {
		if v.onFleet() {
			warning = s.label() + ": " + warning
		}
		v.warn(warning)
	}
}

func (v *visit) member(s *site, found seen[scan], kept *summary.Summary) member {
	m := member{Name: s.label(), Link: v.here("context", s.context), Objects: len(kept.Roots), Causes: len(kept.Groups)}
	m.Loading = found.loading()
	m.Partial = found.loaded() && (len(found.value.Warnings) > 0 || found.value.narrowed != "")
	v.page.Hurry = v.page.Hurry || m.Loading
	switch {
	case found.Err != nil && found.loaded():
		m.Problem = fmt.Sprintf("Last seen %s ago: %s", age(found.At), found.Err)
	case found.Err != nil:
		m.Problem = found.Err.Error()
	case found.Late && found.loaded():
		m.Late = age(found.At)
	}
	return m
}
