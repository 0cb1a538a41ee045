package cli

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store"
)

// recordsGCPercent trades some CPU for memory in a command that holds all the records that it matches.
const recordsGCPercent = 50

// group is a command that only has subcommands. A misspelt one is an error.
func group(name, short string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
}

// listFlags are kubectl's, beside -o.
type listFlags struct {
	noHeaders, watch bool
	sortBy           string
}

func (a *app) addListFlags(cmd *cobra.Command, formats ...string) {
	a.addFormatFlag(cmd, append([]string{"wide", "name", columnsFormat}, formats...)...)
	a.addNoHeadersFlag(cmd)
	cmd.Flags().StringVar(&a.list.sortBy, "sort-by", "", "Sort by this JSONPath into an item of -o json, such as .object.name")
}

func (a *app) addNoHeadersFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.list.noHeaders, "no-headers", false, "Print only the rows of a table")
}

// listCommand is the "list" of a group.
func (a *app) listCommand(short string, run runFunc, formats ...string) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: short, Args: cobra.NoArgs, RunE: run}
	a.addListFlags(cmd, formats...)
	return cmd
}

// listing writes one command's items in the format that was asked for: once or, in a watch, as they change.
type listing[T any] struct {
	table[T]
	a *app
	// lines is nil if the format prints all items as a whole.
	lines *rows[T]
	shown versions
}

func (t table[T]) listing(a *app) (l *listing[T], err error) {
	l = &listing[T]{table: t, a: a}
	if slices.Contains([]string{"", "wide", "name", columnsFormat}, a.format) {
		l.lines, err = t.rows(a, a.Out)
	}
	return l, err
}

// show sorts the items in place. It calls whole unless the format has a row for each.
func (l *listing[T]) show(items []T, whole func() error) error {
	if err := sortBy(l.a.list.sortBy, items); err != nil {
		return err
	}
	news, changed := l.changes(items)
	switch {
	case !changed:
		return nil
	case l.lines != nil:
		return l.lines.print(news)
	}
	return whole()
}

// list is show for items that stand alone. People are told none if there are none.
func (l *listing[T]) list(items []T, none string) error {
	err := l.show(items, func() error {
		if l.a.printsData() {
			return printItems(l.a, items)
		}
		return safetext.WriteCSV(l.a.Out, l.sheetOf(items))
	})
	if len(items) == 0 && l.lines != nil {
		l.a.note(none)
	}
	return err
}

func (l *listing[T]) sheetOf(items []T) [][]string {
	sheet := l.sheet(items)
	if l.a.list.noHeaders {
		return sheet[1:]
	}
	return sheet
}

// list writes the items once.
func (t table[T]) list(a *app, items []T) error {
	l, err := t.listing(a)
	if err != nil {
		return err
	}
	return l.list(items, "No "+t.noun+" found.")
}

var errIncomplete = errors.New("the listing is incomplete: see the warning above it")

// listRecords is the "list" of what read finds. Past records that cannot be read, it says so, shows the rest and then fails.
func listRecords[T any](
	a *app, flags *storeFlags, short string, t table[T], read func(context.Context, *records, *query.Sieve) ([]T, error),
) *cobra.Command {
	var formats []string
	if t.sheet != nil {
		formats = []string{"csv"}
	}
	cmd := a.listCommand(short, func(cmd *cobra.Command, _ []string) error {
		l, err := t.listing(a)
		if err != nil {
			return err
		}
		debug.SetGCPercent(recordsGCPercent)
		return a.watchRecords(cmd.Context(), flags, func(ctx context.Context, r *records) error {
			only, err := a.filter.Sieve(ctx, r.client)
			if err != nil {
				return err
			}
			items, unread := read(ctx, r, only)
			if query.Fatal(unread) && !errors.Is(unread, store.ErrNewerFormat) {
				return unread
			}
			a.warn(unread)
			a.sayHidden(only, t.noun)
			if unread != nil {
				return errors.Join(l.list(items, "No "+t.noun+" could be read."), errIncomplete)
			}
			return l.list(items, noneOf(t.noun, only))
		})
	}, formats...)
	a.addFilterFlags(cmd)
	a.addWatchFlag(cmd)
	return cmd
}
