package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/ops/orphans"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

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
			Remover: remove.Config{Client: r.client, Catalog: known, Ledger: ledger.New(r.Store, r.cluster)},
			Cluster: r.cluster, Handlers: builtin.New(builtin.Options{LocalPrograms: true}), User: actor(ctx, r.client),
		}, ids[0])
		if errors.Is(err, orphans.ErrCannot) {
			return fmt.Errorf("%w\nClean up by hand, then run: %s orphans dismiss %s%s", err, a.name, safetext.Word(ids[0]), store.storeArgs())
		} else if err != nil {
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
	return a.confirm(ctx, yes, fmt.Sprintf("Delete %s?", counted(len(strip.Remaining), "recorded resource")))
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
