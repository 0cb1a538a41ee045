package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/ops/orphans"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/view"
	"github.com/lastrites/lastrites/workers"
)

func (a *app) orphansCommand() *cobra.Command {
	cmd := group("orphans", "See what strips may have left behind")
	store := addRecordFlags(cmd.PersistentFlags())
	list := listRecords(a, store, "List the orphan records that are still open", orphanTable, a.openOrphans)
	cmd.AddCommand(list, a.orphansRetryCommand(store), a.orphansDismissCommand(store))
	return cmd
}

var orphanTable = table[view.Orphan]{"orphans", "ID\tNAMESPACE\tOBJECT\tFINALIZER\tREASON\tRESOURCES\tAGE", func(o view.Orphan) []string {
	return []string{o.ID, o.Object.Namespace, objectCell(o.Object), o.Finalizer, string(o.Reason), resourcesCell(o.Resources), age(o.Time)}
}}

func (a *app) openOrphans(ctx context.Context, r *records) ([]view.Orphan, error) {
	open, err := r.ledger().Orphans(ctx)
	open = slices.DeleteFunc(open, func(orphan *ledger.Act) bool { return !a.filter.KeepsAct(orphan) })
	return view.Each(open, view.OrphanOf), err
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
	cmd := &cobra.Command{
		Use: "dismiss ID...", Short: "Close orphan records that you have dealt with; the ledger keeps them", Args: cobra.MinimumNArgs(1),
	}
	note := cmd.Flags().String("note", "", "Why, for the ledger")
	a.addYesFlag(cmd)
	cmd.RunE = a.withRecords(store, decides, func(ctx context.Context, r *records, ids []string) error {
		dismissed, err := orphans.Dismiss(ctx, r.ledger(), ids, r.actor(ctx), *note)
		for _, orphan := range dismissed {
			a.reportf("%s (%s) dismissed", orphan.ID, orphan.Object)
		}
		return err
	})
	return cmd
}

func (a *app) orphansRetryCommand(store *storeFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry ID",
		Short: "Delete what an orphan record lists, and close it",
		Long: "Delete what an orphan record lists, and close it.\n\n" +
			"The handler runs here, with your rights, on the ledger's snapshot and the config that its rule had.\n" +
			"It deletes by recorded ID, and leaves whatever a live object now claims.",
		Args: cobra.ExactArgs(1),
	}
	timeout := cmd.Flags().Duration("timeout", 10*time.Minute, "How long to wait for the backend")
	a.addYesFlag(cmd)
	cmd.RunE = a.withRecords(store, acts, func(ctx context.Context, r *records, ids []string) error {
		known, err := a.catalog()
		if err != nil {
			return err
		}
		config := orphans.Config{Editor: r.editor(ctx, known), Cluster: r.cluster, Handlers: localHandlers()}
		retry, err := orphans.Prepare(ctx, config, ids[0])
		if errors.Is(err, orphans.ErrCannot) {
			return fmt.Errorf("%w\nClean up by hand, then run: %s orphans dismiss %s%s", err, a.name, safetext.Word(ids[0]), store.storeArgs())
		}
		if err != nil {
			return err
		}
		if err := a.confirmRetry(ctx, retry.Strip); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeoutCause(ctx, *timeout, fmt.Errorf("not done within %s", *timeout))
		defer cancel()
		return a.runRetry(ctx, retry)
	})
	return cmd
}

func (a *app) confirmRetry(ctx context.Context, strip *ledger.Act) error {
	var d description
	d.field("Object", strip.Object.String())
	d.field("Finalizer", strip.Finalizer)
	d.field("Stripped", moment(strip.Time))
	d.field("Handler", strip.Handler)
	d.section("To delete, if still there", resourceLines(strip.Remaining)...)
	if err := d.print(a.ErrOut); err != nil {
		return err
	}
	a.notef("")
	return a.confirm(ctx, fmt.Sprintf("Delete %s?", safetext.Count(len(strip.Remaining), "recorded resource")))
}

func (a *app) runRetry(ctx context.Context, retry *orphans.Retry) error {
	result, err := retry.Run(ctx, a.note)
	for _, resource := range result.Deleted {
		a.reportf("%s deleted", resource)
	}
	name := safetext.Line(fmt.Sprintf("%s (%s)", retry.Strip.ID, retry.Strip.Object))
	if err != nil {
		return fmt.Errorf("%s was not reclaimed: %s", name, safetext.Line(err.Error()))
	}
	a.note(result.Message)
	a.reportf("%s reclaimed", name)
	return nil
}
