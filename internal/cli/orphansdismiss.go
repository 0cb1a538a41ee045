package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/ops/orphans"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/view"
)

func (a *app) orphansDismissCommand(store *storeFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "dismiss (ID... | --all)", Short: "Close orphan records that you have dealt with; the ledger keeps them"}
	all := cmd.Flags().Bool("all", false, "Every open orphan that the filters keep")
	note := cmd.Flags().String("note", "", "Why, for the ledger")
	a.addFilterFlags(cmd)
	a.addSelectorFlag(cmd)
	a.addYesFlag(cmd)
	cmd.Args = idsOrAll("dismiss", all)
	cmd.RunE = a.withRecords(store, decides, func(ctx context.Context, r *records, ids []string) error {
		only, err := a.filter.Sieve(ctx, r.client)
		if err != nil {
			return err
		}
		chosen, err := orphans.Choose(ctx, r.ledger(), ids, only, a.warn)
		if err != nil {
			return err
		}
		a.sayHidden(only, orphanTable.noun)
		if len(chosen) == 0 {
			a.note(noneOf(orphanTable.noun, only))
			return nil
		}
		if *all {
			if err := a.confirmDismissal(ctx, chosen); err != nil {
				return err
			}
		}
		dismissed, err := orphans.Dismiss(ctx, r.ledger(), chosen, r.actor(ctx), *note)
		for _, orphan := range dismissed {
			a.reportf("%s (%s) dismissed", orphan.ID, orphan.Object)
		}
		return err
	})
	return cmd
}

func (a *app) confirmDismissal(ctx context.Context, chosen []*ledger.Act) error {
	known, err := a.catalog()
	if err != nil {
		return err
	}
	if err := showFirst(a, orphanTable, chosen, func(strip *ledger.Act) view.Orphan { return view.OrphanOf(strip, known) }); err != nil {
		return err
	}
	a.note(view.WhatRemains(chosen))
	return a.confirm(ctx, fmt.Sprintf("Stop reporting %s?", safetext.Count(len(chosen), "orphan")))
}
