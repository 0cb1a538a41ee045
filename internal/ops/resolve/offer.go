package resolve

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/safetext"
)

// namesPerCommand keeps a command within what a terminal takes as one line.
const namesPerCommand = 20

// Offer is a command that cleans up, with a handler that was not chosen, what a plan leaves or strips.
type Offer struct {
	Handler string `json:"handler"`
	// Command names its objects, so it reaches no others however late it is pasted, and it asks first.
	Command string `json:"command"`
	// MissingConfig has the keys whose VALUE a person has to fill in.
	MissingConfig []MissingKey `json:"missingConfig,omitempty"`
}

// CheckChosen refuses a name that --handler does not take.
func CheckChosen(known *catalog.Catalog, names []string) error {
	optional := known.OptionalHandlers()
	for _, name := range names {
		if !slices.Contains(optional, name) {
			return fmt.Errorf("--handler %q: choose from %s; any other is a default, or takes a rule in --policy FILE",
				name, strings.Join(optional, ", "))
		}
	}
	return nil
}

// offer notes the optional handler that would clean up where the step does not.
func (s *Session) offer(step *Step, c *remove.Case) {
	if !givesWay(c.Rule) {
		return
	}
	step.OptionalHandler = c.Entry.Offers(c.Object)
	switch {
	case step.OptionalHandler == "":
	case step.Action == Strip:
		step.Notes = append(step.Notes, "To clean up instead, add --handler "+step.OptionalHandler+".")
	default:
		step.Message = fmt.Sprintf("--handler %s cleans up after it; --strip removes it regardless", step.OptionalHandler)
	}
}

// offers has one command for each handler and namespace, or more if there are many objects.
func (s *Session) offers(items []*Item) (offers []Offer) {
	type group struct{ handler, namespace string }
	var groups []group
	entries := map[group]*catalog.Entry{}
	names := map[group][]string{}
	for _, item := range items {
		for _, step := range item.Steps {
			if step.OptionalHandler == "" || step.Action == Await || !item.Object.Terminating() {
				continue
			}
			g := group{step.OptionalHandler, item.Object.Namespace}
			if entries[g] == nil {
				entries[g] = s.Catalog.Lookup(item.Object.Kind, step.Finalizer)
				groups = append(groups, g)
			}
			names[g] = append(names[g], item.Object.Kind.String()+"/"+item.Object.Name)
		}
	}
	for _, g := range groups {
		for some := range slices.Chunk(slices.Compact(names[g]), namesPerCommand) {
			offers = append(offers, s.offerFor(entries[g], g.namespace, some))
		}
	}
	return offers
}

func (s *Session) offerFor(entry *catalog.Entry, namespace string, names []string) Offer {
	args := slices.Concat([]string{"resolve"}, names)
	if namespace != "" {
		args = append(args, "--namespace="+namespace)
	}
	words := strings.Fields(s.Diagnoser.Command)
	for _, arg := range slices.Concat(args, entry.FlagsToChoose(), s.Diagnoser.OwnFlags, s.CarriedFlags, s.Diagnoser.Flags) {
		words = append(words, safetext.Word(arg))
	}
	offer := Offer{Handler: entry.OptionalHandler.Name, Command: strings.Join(words, " ")}
	for _, key := range slices.Sorted(maps.Keys(entry.ConfigFoundIn)) {
		offer.MissingConfig = append(offer.MissingConfig, MissingKey{key, entry.ConfigFoundIn[key]})
	}
	return offer
}
