package suggest

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

// advice is what to do about a finalizer on a kind.
type advice struct {
	// Why is one or two sentences.
	Why     string
	Handler string
	// Approval is for whatever can delete something or leave it behind.
	Approval bool
	// StripIf is the reason for which to strip, or empty.
	StripIf policy.Reason
	// barred means that no rule may be suggested.
	barred bool
}

func (d Draft) advise(kind kube.Kind, finalizer string, installed *policy.Rule) advice {
	entry := d.Catalog.Lookup(kind, finalizer)
	handler := entry.DefaultHandler()
	switch {
	case !nameable(kind, finalizer):
		return advice{barred: true, Why: "No rule can spell out this name."}
	case d.Catalog.Protected(kind, finalizer):
		return advice{barred: true, Why: "It is protected: removing it can lose data or strand objects."}
	case installed != nil:
		return advice{barred: true, Why: "The installed rule " + installed.ID() + " already covers some or all of these."}
	case entry.Handler != "" && d.CheckHandler(policy.Handler{Name: handler}) != nil:
		return advice{Why: fmt.Sprintf("The handler %[1]s can clean up once it has a config: see docs/backends/%[1]s.md.", handler)}
	case entry.Handler != "":
		return advice{Handler: handler, Approval: true, Why: fmt.Sprintf(
			"The handler %[1]s deletes what the controller would have. Read docs/backends/%[1]s.md first.", handler)}
	case harmless(entry):
		return advice{Handler: handler, Approval: true, StripIf: givesUpAs(handler), Why: "Nothing leaks. " + ifStripped(entry)}
	case entry.OptionalHandler.Name != "":
		return optional(entry)
	case handler != "":
		return advice{Handler: handler, Why: "This releases what has nothing to clean, and tells a person of the rest. " + ifStripped(entry)}
	case entry.Forcing == "":
		return advice{Why: "What it guards is unknown, and no built-in handler cleans up after it."}
	}
	return advice{Why: "No built-in handler cleans up after it. " + ifStripped(entry)}
}

// optional names the handler and leaves the choice to a person.
func optional(entry *catalog.Entry) advice {
	why := fmt.Sprintf("The handler %[1]s can delete what the controller would have, if you choose it: see docs/backends/%[1]s.md. ",
		entry.OptionalHandler.Name)
	if entry.DefaultHandler() != "" {
		why = "This releases what has nothing to clean, and tells a person of the rest. " + why
	}
	return advice{Handler: entry.DefaultHandler(), Why: why + ifStripped(entry)}
}

// nameable keeps a name from being a pattern, or from making the policy invalid.
func nameable(kind kube.Kind, finalizer string) bool {
	faults := slices.Concat(validation.IsQualifiedName(finalizer), validation.IsDNS1123Label(kind.Resource))
	if kind.Group != "" {
		faults = append(faults, validation.IsDNS1123Subdomain(kind.Group)...)
	}
	return len(faults) == 0
}

// harmless takes the catalog's word that a strip leaves nothing and starts nothing.
func harmless(entry *catalog.Entry) bool {
	return entry.Risk == catalog.None && entry.LeftBehind == "" && entry.SetsOff == ""
}

func givesUpAs(handler string) policy.Reason {
	if handler == "" {
		return deadletter.NoHandler
	}
	return workers.Refused
}

func ifStripped(entry *catalog.Entry) string {
	return "If it is stripped, " + cmp.Or(entry.Forcing, "what stays is unknown") + "."
}
