package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/internal/view"
	"github.com/lastrites/lastrites/workers"
)

// group is a command that only has subcommands. A misspelt one is an error.
func group(name, short string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
}

// listCommand is the "list" of a group.
func (a *app) listCommand(short string, run runFunc, formats ...string) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: short, Args: cobra.NoArgs, RunE: run}
	a.addFormatFlag(cmd, formats...)
	return cmd
}

// listRecords is the "list" of what read finds. Past records that cannot be read, it shows the rest and then fails.
func listRecords[T any](
	a *app, flags *storeFlags, short string, t table[T], read func(context.Context, *records) ([]T, error),
) *cobra.Command {
	var formats []string
	if t.sheet != nil {
		formats = []string{"csv"}
	}
	cmd := a.listCommand(short, a.withRecords(flags, reads, func(ctx context.Context, r *records, _ []string) error {
		items, err := read(ctx, r)
		if query.Fatal(err) && !errors.Is(err, store.ErrNewerFormat) {
			return err
		}
		return errors.Join(err, t.list(a, items))
	}), formats...)
	a.addFilterFlags(cmd)
	return cmd
}

// table is how people read a listing.
type table[T any] struct {
	// noun is what the items are called, in the plural.
	noun   string
	header string
	row    func(T) []string
	// sheet, if set, gives the rows of -o csv, the header first.
	sheet func([]T) [][]string
}

// print writes the items as a table, or says that there are none.
func (t table[T]) print(a *app, out io.Writer, items []T) error {
	if len(items) == 0 {
		a.notef("No %s found.", t.noun)
		return nil
	}
	aligned := printers.GetNewTabWriter(out)
	fmt.Fprintln(aligned, t.header)
	for _, item := range items {
		fmt.Fprintln(aligned, tableRow(t.row(item)...))
	}
	return aligned.Flush()
}

// list writes the items in the format that was asked for.
func (t table[T]) list(a *app, items []T) error {
	if a.format == "csv" {
		return writeCSV(a.Out, t.sheet(items))
	}
	return a.print(view.ListOf(items), func() error { return t.print(a, a.Out, items) })
}

// tableRow keeps every cell plain text.
func tableRow(cells ...string) string {
	return strings.Join(view.Each(cells, func(cell string) string { return safetext.Line(cmp.Or(cell, "-")) }), "\t")
}

func objectCell(object events.ObjectReference) string {
	if object.Name == "" {
		return ""
	}
	return fmt.Sprintf("%s/%s", strings.ToLower(object.Kind), object.Name)
}

// addFilterFlags narrows a listing. Without -n it covers every namespace, whatever the context's own is.
func (a *app) addFilterFlags(cmd *cobra.Command) {
	f := &a.filter
	flags := cmd.Flags()
	reasons := view.Each(deadletter.Reasons(), func(reason workers.Reason) string { return string(reason) })
	flags.BoolP("all-namespaces", "A", true, "Cover every namespace, as without -n")
	flags.StringVar(&f.Kind, "kind", "", "Only this kind, such as Widget or widgets.example.com")
	flags.StringVar(&f.Finalizer, "finalizer", "", "Only this finalizer")
	flags.Var(choice{&f.Reason, "reason", reasons}, "reason", "Only this dead-letter reason")
	flags.DurationVar(&f.OlderThan, "older-than", 0, "Only entries at least this old")
	flags.DurationVar(&f.Since, "since", 0, "Only entries at most this old")
	completeWith(cmd, "reason", reasons)
}
