package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/store/ledger"
)

func (a *app) ledgerPruneCommand(store *storeFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "prune --older-than DURATION", Short: "Erase old acts to make room; open orphans and open acts stay", Args: cobra.NoArgs,
	}
	age, yes := cmd.Flags().Duration("older-than", 0, "Erase the acts that are older than this"), addYesFlag(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *age <= 0 {
			return errors.New("give --older-than, such as 2160h")
		}
		return nil
	}
	cmd.RunE = a.withRecords(store, prunes, func(ctx context.Context, r *records, _ []string) error {
		acts, before := ledger.New(r.Store, r.cluster), time.Now().Add(-*age)
		expired, err := acts.Expired(ctx, before)
		if err != nil {
			return err
		}
		if len(expired) == 0 {
			a.notef("There is nothing to prune.")
			return nil
		}
		what := fmt.Sprintf("%d of the acts from before %s", len(expired), before.UTC().Format(time.RFC3339))
		if err := a.confirm(ctx, *yes, "Erase "+what+", for good?"); err != nil {
			return err
		}
		decision := &ledger.Act{Action: ledger.Prune, Actor: actor(ctx, r.client), Message: what}
		// A stream that is at its size takes no new record until there is room.
		unrecorded := acts.Record(ctx, decision)
		if err := acts.Erase(ctx, expired); err != nil {
			return errors.Join(err, unrecorded)
		}
		fmt.Fprintf(a.Out, "erased %s\n", what)
		if unrecorded != nil {
			return acts.Record(ctx, decision)
		}
		return nil
	})
	return cmd
}

func (a *app) ledgerAcceptLossCommand(store *storeFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "accept-loss", Short: "Go on with a ledger that has lost records, and record that", Args: cobra.NoArgs}
	yes := addYesFlag(cmd)
	cmd.RunE = a.withRecords(store, decides, func(ctx context.Context, r *records, _ []string) error {
		loss, err := r.LedgerLoss(ctx)
		if err != nil {
			return err
		}
		if loss == nil {
			a.notef("The ledger is whole.")
			return nil
		}
		what := fmt.Sprintf("the loss of at least %d of the ledger's records, noticed %s", loss.Records, loss.Noticed.Format(time.RFC3339))
		if err := a.confirm(ctx, *yes, "Accept "+what+"? Any orphans among them will be forgotten."); err != nil {
			return err
		}
		decision := &ledger.Act{Action: ledger.AcceptLoss, Actor: actor(ctx, r.client), Message: what}
		if err := ledger.New(r.Store, r.cluster).Record(ctx, decision); err != nil {
			return err
		}
		if err := r.AcceptLoss(ctx); err != nil {
			return err
		}
		fmt.Fprintf(a.Out, "accepted %s\n", what)
		return nil
	})
	return cmd
}
