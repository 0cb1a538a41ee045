package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/lastrites/lastrites/internal/ops/orphans"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/view"
)

// orphansView is the page of orphans.
type orphansView struct {
	Orphans   []view.Orphan
	Pager     pager
	Buttons   []button
	CSV, JSON string
}

func (v *visit) describeOrphans(strips []*ledger.Act) []view.Orphan {
	return view.Each(strips, func(strip *ledger.Act) view.Orphan { return view.OrphanOf(strip, v.catalog) })
}

// ofBackend keeps the orphans of the view that the URL names.
func (v *visit) ofBackend(all []view.Orphan) []view.Orphan {
	backend := v.param("view")
	return keep(all, func(o view.Orphan) bool { return backend == "" || o.Backend() == backend })
}

func orphansPage(v *visit) error {
	v.page.Title, v.page.Section = "Orphans", "/orphans"
	found := v.site.seeOrphans(v.life, v.pace(recordsEvery))
	if !reportShelf(v, "the orphans", found) {
		return v.showFrame()
	}
	namespaces, kinds := options{}, options{}
	for _, strip := range found.value.records {
		namespaces[strip.Object.Namespace] = true
		kinds[strip.Object.Kind] = true
	}
	v.offer(objectField, namespaceField.among(namespaces), kindField.among(kinds), selectorField)
	only, err := v.sieve()
	if err != nil {
		return err
	}
	all := v.describeOrphans(keep(found.value.records, only.KeepsAct))
	v.warn(only.Warnings()...)
	v.offerBackends(all)
	slices.SortStableFunc(all, func(a, b view.Orphan) int { return cmp.Compare(a.Backend(), b.Backend()) })
	shown := orphansView{CSV: v.elsewhere("/orphans.csv"), JSON: v.elsewhere("/orphans.json"), Buttons: v.orphanButtons()[1:]}
	shown.Orphans, shown.Pager = paginate(v, v.ofBackend(all))
	shown.Pager.Filtered = shown.Pager.Filtered || v.param("view") != ""
	return v.show("orphans", shown)
}

func (v *visit) orphanButtons() []button {
	return []button{
		{Label: "Retry", Purpose: "Delete what the record lists, and close it", Action: v.site.link("/orphans/retry")},
		{Label: "Dismiss", Purpose: "Close records that you have dealt with; the ledger keeps them", Action: v.site.link("/orphans/dismiss")},
	}
}

func (v *visit) offerBackends(all []view.Orphan) {
	counts := map[string]int{}
	for _, o := range all {
		counts[o.Backend()]++
	}
	v.page.Tabs = []tab{{Label: "All backends", Link: v.here("view", ""), Count: len(all), Current: v.param("view") == ""}}
	for _, backend := range slices.Sorted(maps.Keys(counts)) {
		own := tab{Label: backend, Link: v.here("view", backend), Count: counts[backend], Current: v.param("view") == backend}
		v.page.Tabs = append(v.page.Tabs, own)
	}
}

// orphanView is the page of one orphan.
type orphanView struct {
	view.Orphan
	Buttons []button
}

func orphanPage(v *visit) error {
	id := v.r.PathValue("id")
	v.page.Title, v.page.Section = "Orphan "+id, "/orphans"
	found := v.site.seeOrphans(v.life, v.pace(recordsEvery))
	if !reportShelf(v, "this orphan", found) {
		return v.showFrame()
	}
	named := v.describeOrphans(keep(found.value.records, func(strip *ledger.Act) bool { return strip.ID == id }))
	if len(named) == 0 {
		return v.show("closed", "No open orphan has this ID. The ledger keeps those that were reclaimed or dismissed.")
	}
	v.page.Title = named[0].Object.Name
	return v.show("orphan", orphanView{named[0], v.orphanButtons()})
}

func exportCSV(v *visit) error {
	return v.export("orphans.csv", "text/csv", func(out io.Writer, all []view.Orphan) error {
		return safetext.WriteCSV(out, view.OrphanSheet(all))
	})
}

func exportJSON(v *visit) error {
	return v.export("orphans.json", "application/json", func(out io.Writer, all []view.Orphan) error {
		return json.NewEncoder(out).Encode(view.ListOf(all))
	})
}

// export reads afresh, and gives no file that could pass for the whole and is not.
func (v *visit) export(name, contentType string, write func(io.Writer, []view.Orphan) error) error {
	only, err := v.sieve()
	if err != nil {
		return err
	}
	var open []*ledger.Act
	err = v.site.reader.read(v.r.Context(), func(records *Records, _ []string) (err error) {
		open, err = orphans.Open(v.r.Context(), records.Editor.Ledger, only)
		return err
	})
	if err != nil {
		return errors.Join(errors.New("nothing was exported"), err)
	}
	v.w.Header().Set("Content-Type", contentType+"; charset=utf-8")
	v.w.Header().Set("Content-Disposition", "attachment; filename="+name)
	// Only a browser that has gone away makes this fail.
	_ = write(v.w, v.ofBackend(v.describeOrphans(open)))
	return nil
}
