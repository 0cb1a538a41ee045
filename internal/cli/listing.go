package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/events"
)

// group is a command that only has subcommands. A misspelt one is an error.
func group(name, short string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
}

// withRecords runs a command on an open store.
func (a *app) withRecords(store *storeFlags, need access, run func(context.Context, *records, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		r, err := a.openRecords(cmd.Context(), store, need)
		if err != nil {
			return err
		}
		defer r.Close()
		return run(cmd.Context(), r, args)
	}
}

// printList prints a table whose first row is its header, or says that it is empty.
func (a *app) printList(noun string, rows [][]string) error {
	if len(rows) == 1 {
		a.notef("No %s found.", noun)
		return nil
	}
	for _, row := range rows {
		for i, cell := range row {
			if cell == "" {
				row[i] = "-"
			}
		}
	}
	return printTable(a.Out, rows)
}

func objectCell(object events.ObjectReference) string {
	if object.Name == "" {
		return ""
	}
	return fmt.Sprintf("%s/%s", strings.ToLower(object.Kind), object.Name)
}
