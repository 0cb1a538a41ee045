package cli

import (
	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/internal/view"
	"github.com/lastrites/lastrites/workers"
)

// addFilterFlags narrows a listing. Without -n it covers every namespace, whatever the context's own is.
func (a *app) addFilterFlags(cmd *cobra.Command) {
	f := &a.filter
	flags := cmd.Flags()
	reasons := view.Each(deadletter.Reasons(), func(reason workers.Reason) string { return string(reason) })
	reasons = append(reasons, string(task.AwaitingApproval), string(task.OverBudget), string(task.Observed), string(task.Held))
	flags.BoolP("all-namespaces", "A", true, "Cover every namespace, as without -n")
	flags.StringVar(&f.Kind, "kind", "", "Only this kind, such as Widget, widgets.example.com or a short name")
	flags.StringVar(&f.Finalizer, "finalizer", "", "Only this finalizer; * matches any text")
	flags.Var(choice{&f.Reason, "reason", reasons}, "reason", "Only this dead-letter reason, or tasks that wait for this")
	flags.DurationVar(&f.OlderThan, "older-than", 0, "Only entries at least this old")
	flags.DurationVar(&f.Since, "since", 0, "Only entries at most this old")
	completeWith(cmd, "reason", reasons)
}

func (a *app) addSelectorFlag(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&a.filter.Selector, "selector", "l", "",
		"Only objects with these labels, such as team=shop; one that an object lacks is taken from its namespace")
}

// sayHidden comes before a listing of some things, named in the plural.
func (a *app) sayHidden(only *query.Sieve, things string) {
	a.warn(only.CheckNamespace())
	a.warnings(only.Warnings()...)
	if summary := only.Summary(things); summary != "" {
		a.note(summary)
	}
}

// noneOf stands in for an empty listing.
func noneOf(things string, only *query.Sieve) string {
	if only.Hidden() > 0 {
		return "No " + things + " match."
	}
	return "No " + things + " found."
}
