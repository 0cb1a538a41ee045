package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/ops/orphans"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/view"
	"github.com/lastrites/lastrites/workers"
)

func (a *app) orphansCommand() *cobra.Command {
	cmd := group("orphans", "See what strips may have left behind")
	store := addRecordFlags(cmd.PersistentFlags())
	cmd.AddCommand(a.orphansListCommand(store), a.orphansRetryCommand(store), a.orphansDismissCommand(store))
	return cmd
}

var orphanTable = table[view.Orphan]{"orphans", "ID\tNAMESPACE\tOBJECT\tFINALIZER\tREASON\tRESOURCES\tAGE", func(o view.Orphan) []string {
	return []string{o.ID, o.Object.Namespace, objectCell(o.Object), o.Finalizer, string(o.Reason), resourcesCell(o.Resources), age(o.Time)}
}}

func (a *app) orphansListCommand(store *storeFlags) *cobra.Command {
	cmd := listCommand("List the orphan records that are still open")
	only := a.addFilterFlags(cmd)
	output := addFormatFlag(cmd)
	cmd.RunE = a.withRecords(store, reads, func(ctx context.Context, r *records, _ []string) error {
		open, err := r.ledger().Orphans(ctx)
		if query.Fatal(err) {
			return err
		}
		open = slices.DeleteFunc(open, func(orphan *ledger.Act) bool { return !only.KeepsAct(orphan) })
		return errors.Join(err, orphanTable.list(a, output, view.Each(open, view.OrphanOf)))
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
	cmd := &cobra.Command{
		Use: "dismiss ID...", Short: "Close orphan records that you have dealt with; the ledger keeps them", Args: cobra.MinimumNArgs(1),
	}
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
	yes := addYesFlag(cmd)
	cmd.RunE = a.withRecords(store, acts, func(ctx context.Context, r *records, ids []string) error {
		if *timeout <= 0 {
			return errors.New("--timeout must be above zero")
		}
		known, err := a.catalog()
		if err != nil {
			return err
		}
		retry, err := orphans.Prepare(ctx, orphans.Config{
			Editor:  remove.Editor{Client: r.client, Catalog: known, Ledger: r.ledger(), Actor: actor(ctx, r.client)},
			Cluster: r.cluster, Handlers: builtin.New(builtin.Options{LocalPrograms: true}),
		}, ids[0])
		if errors.Is(err, orphans.ErrCannot) {
			return fmt.Errorf("%w\nClean up by hand, then run: %s orphans dismiss %s%s", err, a.name, safetext.Word(ids[0]), store.storeArgs())
		}
		if err != nil {
			return err
		}
		if err := a.confirmRetry(ctx, retry.Strip, *yes); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeoutCause(ctx, *timeout, fmt.Errorf("not done within %s", *timeout))
		defer cancel()
		return a.runRetry(ctx, retry)
	})
	return cmd
}

func (a *app) confirmRetry(ctx context.Context, strip *ledger.Act, yes bool) error {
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
	return a.confirm(ctx, yes, fmt.Sprintf("Delete %s?", safetext.Count(len(strip.Remaining), "recorded resource")))
}

func (a *app) runRetry(ctx context.Context, retry *orphans.Retry) error {
	result, err := retry.Run(ctx, func(message string) { a.notef("%s", safetext.Line(message)) })
	for _, resource := range result.Deleted {
		fmt.Fprintln(a.Out, safetext.Line(resource.String()), "deleted")
	}
	name := safetext.Line(fmt.Sprintf("%s (%s)", retry.Strip.ID, retry.Strip.Object))
	if err != nil {
		return fmt.Errorf("%s was not reclaimed: %s", name, safetext.Line(err.Error()))
	}
	a.notef("%s", safetext.Line(result.Message))
	fmt.Fprintln(a.Out, name, "reclaimed")
	return nil
}
