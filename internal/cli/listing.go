package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

// group is a command that only has subcommands. A misspelt one is an error.
func group(name, short string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
}

// listCommand is the "list" of a group.
func listCommand(short string) *cobra.Command {
	return &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: short, Args: cobra.NoArgs}
}

type runOnRecords func(ctx context.Context, r *records, args []string) error

// withRecords runs a command on an open store.
func (a *app) withRecords(store *storeFlags, need access, run runOnRecords) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		r, err := a.openRecords(cmd.Context(), store, need)
		if err != nil {
			return err
		}
		defer r.Close()
		return run(cmd.Context(), r, args)
	}
}

// table is how people read a listing.
type table[T any] struct {
	// noun is what the items are called, in the plural.
	noun   string
	header string
	row    func(T) []string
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
func (t table[T]) list(a *app, output *format, items []T) error {
	return output.print(a.Out, view.ListOf(items), func() error { return t.print(a, a.Out, items) })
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
