package console

import (
	"encoding/json"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/view"
)

// ledgerView is the page of acts, newest first.
type ledgerView struct {
	Acts  []*ledger.Act
	Pager pager
}

func ledgerPage(v *visit) error {
	v.page.Title, v.page.Section = "Ledger", "/ledger"
	found := v.site.seeActs(v.life, v.pace(recordsEvery))
	if !reportShelf(v, "the ledger", found) {
		return v.showFrame()
	}
	actors, actions := options{}, options{}
	for _, act := range found.value.records {
		actors[act.Actor] = true
		actions[string(act.Action)] = true
	}
	v.offer(objectField,
		field{Name: "actor", Label: "Person", Type: "search"}.among(actors),
		field{Name: "action", Label: "Action", Type: "search"}.among(actions),
		field{Name: "from", Label: "From (UTC)", Type: "datetime-local"},
		field{Name: "until", Label: "Until (UTC)", Type: "datetime-local"})
	only, err := v.sieve()
	if err != nil {
		return err
	}
	acts := keep(found.value.records, only.KeepsAct)
	slices.Reverse(acts)
	var shown ledgerView
	shown.Acts, shown.Pager = paginate(v, acts)
	return v.show("ledger", shown)
}

// actView is the page of one act.
type actView struct {
	*ledger.Act
	ChangeText, SnapshotText string
}

func actPage(v *visit) error {
	id := v.r.PathValue("id")
	v.page.Title, v.page.Section = "Act "+id, "/ledger"
	found := v.site.seeAct(v.life, id, v.pace(seldom))
	switch {
	case !reportShelf(v, "this act", found):
		return v.showFrame()
	case found.value.records == nil:
		return v.show("closed", "No act has this ID. It may have been pruned.")
	}
	act := view.ActOf(found.value.records)
	return v.show("act", actView{&act, asYAML(act.Change), asYAML(act.Snapshot)})
}

// asYAML leaves as it is a document that YAML cannot hold.
func asYAML(document json.RawMessage) string {
	text, err := yaml.JSONToYAML(document)
	if err != nil || document == nil {
		return string(document)
	}
	return string(text)
}
