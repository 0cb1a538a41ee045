package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/workers"
)

func (a *app) orphansCommand() *cobra.Command {
	cmd := group("orphans", "See what strips may have left behind")
	store := addRecordFlags(cmd.PersistentFlags())
	cmd.AddCommand(a.orphansListCommand(store), a.orphansRetryCommand(store), a.orphansDismissCommand(store))
	return cmd
}

// orphanItem has the ID of its strip in the ledger.
type orphanItem struct {
	ID        string                 `json:"id"`
	Time      time.Time              `json:"time"`
	Object    events.ObjectReference `json:"object"`
	Finalizer string                 `json:"finalizer"`
	Reason    workers.Reason         `json:"reason"`
	Message   string                 `json:"message"`
	// Resources is empty if no handler could name what remains.
	Resources []workers.Resource `json:"resources"`
}

func (a *app) orphansListCommand(store *storeFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the orphan records that are still open", Args: cobra.NoArgs}
	only, output := a.addFilterFlags(cmd), addFormatFlag(cmd)
	cmd.RunE = a.withRecords(store, reads, func(ctx context.Context, r *records, _ []string) error {
		orphans, err := ledger.New(r.Store, r.cluster).Orphans(ctx)
		if fatal(err) {
			return err
		}
		var items []orphanItem
		rows := [][]string{{"ID", "NAMESPACE", "OBJECT", "FINALIZER", "REASON", "RESOURCES", "AGE"}}
		for _, o := range orphans {
			if only.keepsAct(o) {
				items = append(items, orphanItem{o.ID, o.Time, o.Object, o.Finalizer, o.Reason, o.Message, listOf(o.Remaining).Items})
				rows = append(rows, []string{
					o.ID, o.Object.Namespace, objectCell(o.Object), o.Finalizer, string(o.Reason), resourcesCell(o.Remaining), age(o.Time),
				})
			}
		}
		return errors.Join(err, output.print(a.Out, listOf(items), func() error { return a.printList("orphans", rows) }))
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

// openOrphans fails if any ID is not an open orphan's.
func openOrphans(ctx context.Context, acts *ledger.Ledger, ids []string) ([]*ledger.Act, error) {
	open, err := acts.Orphans(ctx)
	if fatal(err) {
		return nil, err
	}
	for _, id := range ids {
		if !slices.ContainsFunc(open, func(orphan *ledger.Act) bool { return orphan.ID == id }) {
			return nil, errors.Join(fmt.Errorf("no open orphan has the ID %q", id), err)
		}
	}
	return slices.DeleteFunc(open, func(orphan *ledger.Act) bool { return !slices.Contains(ids, orphan.ID) }), nil
}

func (a *app) orphansDismissCommand(store *storeFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "dismiss ID...", Short: "Close orphan records that you have dealt with; the ledger keeps them", Args: cobra.MinimumNArgs(1)}
	note := cmd.Flags().String("note", "", "Why, for the ledger")
	addYesFlag(cmd)
	cmd.RunE = a.withRecords(store, decides, func(ctx context.Context, r *records, ids []string) error {
		acts := ledger.New(r.Store, r.cluster)
		orphans, err := openOrphans(ctx, acts, ids)
		if err != nil {
			return err
		}
		user := actor(ctx, r.client)
		for _, orphan := range orphans {
			dismissal := ledger.FollowUp(ledger.Dismiss, orphan, user)
			dismissal.Message = *note
			if err := acts.Record(ctx, dismissal); err != nil {
				return err
			}
			fmt.Fprintf(a.Out, "%s (%s) dismissed\n", orphan.ID, safetext.Line(orphan.Object.String()))
		}
		return nil
	})
	return cmd
}
