package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/internal/view"
	"github.com/lastrites/lastrites/workers"
)

// addFilterFlags narrows a listing. Without -n it covers every namespace, whatever the context's own is.
func (a *app) addFilterFlags(cmd *cobra.Command) *query.Filter {
	f := &a.filter
	flags := cmd.Flags()
	flags.BoolP("all-namespaces", "A", true, "Cover every namespace, as without -n")
	flags.StringVar(&f.Kind, "kind", "", "Only this kind, such as Widget or widgets.example.com")
	flags.StringVar(&f.Finalizer, "finalizer", "", "Only this finalizer")
	flags.Var((*reasonFlag)(&f.Reason), "reason", "Only this dead-letter reason")
	flags.DurationVar(&f.OlderThan, "older-than", 0, "Only entries at least this old")
	flags.DurationVar(&f.Since, "since", 0, "Only entries at most this old")
	completeWith(cmd, "reason", reasonNames())
	return f
}

// reasonFlag refuses a misspelt reason, which would silently match nothing.
type reasonFlag string

func (r *reasonFlag) String() string { return string(*r) }
func (r *reasonFlag) Type() string   { return "reason" }

func (r *reasonFlag) Set(name string) error {
	for _, known := range reasonNames() {
		if strings.EqualFold(known, name) {
			*r = reasonFlag(known)
			return nil
		}
	}
	return fmt.Errorf("use one of %s", strings.Join(reasonNames(), ", "))
}

func reasonNames() []string {
	return view.Each(deadletter.Reasons(), func(reason workers.Reason) string { return string(reason) })
}
