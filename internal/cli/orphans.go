package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/ops/orphans"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
	"github.com/lastrites/lastrites/workers"
)

func (a *app) orphansCommand() *cobra.Command {
	cmd := group("orphans", "See what strips may have left behind")
	store := addRecordFlags(cmd.PersistentFlags())
	cmd.AddCommand(a.orphansListCommand(store), a.orphansRetryCommand(store), a.orphansDismissCommand(store))
	return cmd
}

func (a *app) orphansListCommand(store *storeFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the orphan records that are still open", Args: cobra.NoArgs}
	only, output := a.addFilterFlags(cmd), addFormatFlag(cmd)
	cmd.RunE = a.withRecords(store, reads, func(ctx context.Context, r *records, _ []string) error {
		open, err := r.ledger().Orphans(ctx)
		if query.Fatal(err) {
			return err
		}
		var items []view.Orphan
		rows := [][]string{{"ID", "NAMESPACE", "OBJECT", "FINALIZER", "REASON", "RESOURCES", "AGE"}}
		for _, o := range open {
			if only.KeepsAct(o) {
				items = append(items, view.OrphanOf(o))
				rows = append(rows, []string{
					o.ID, o.Object.Namespace, objectCell(o.Object), o.Finalizer, string(o.Reason), resourcesCell(o.Remaining), age(o.Time),
				})
			}
		}
		return errors.Join(err, output.print(a.Out, view.ListOf(items), func() error { return a.printList("orphans", rows) }))
	})
	return cmd
}

func resourcesCell(resources []workers.Resource) string {
	if len(resources) == 0 {
		return "unknown"
	}
	first := safetext.Clip(resources[0].String(), 80)
	if len(resources) > 1 {
		return fmt.Sprintf("%s and %d more", first, len(resources)-1)
	}
	return first
}

func (a *app) orphansDismissCommand(store *storeFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "dismiss ID...", Short: "Close orphan records that you have dealt with; the ledger keeps them", Args: cobra.MinimumNArgs(1)}
	note := cmd.Flags().String("note", "", "Why, for the ledger")
	addYesFlag(cmd)
	cmd.RunE = a.withRecords(store, decides, func(ctx context.Context, r *records, ids []string) error {
		dismissed, err := orphans.Dismiss(ctx, r.ledger(), ids, actor(ctx, r.client), *note)
		for _, orphan := range dismissed {
			fmt.Fprintf(a.Out, "%s (%s) dismissed\n", orphan.ID, safetext.Line(orphan.Object.String()))
		}
		return err
	})
	return cmd
}
