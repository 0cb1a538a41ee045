package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/ops/orphans"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/view"
)

func (a *app) orphansCommand() *cobra.Command {
	cmd := group("orphans", "See what strips may have left behind")
	store := addRecordFlags(cmd.PersistentFlags())
	list := listRecords(a, store, "List the orphan records that are still open", orphanTable, a.openOrphans)
	a.addSelectorFlag(list)
	for _, byID := range []*cobra.Command{a.orphansShowCommand(store), a.orphansRetryCommand(store), a.orphansDismissCommand(store)} {
		byID.ValidArgsFunction = a.completeIDs(store, orphanIDs)
		cmd.AddCommand(byID)
	}
	cmd.AddCommand(list)
	return cmd
}

var orphanTable = table[view.Orphan]{
	noun: "orphans", header: "ID\tNAMESPACE\tOBJECT\tFINALIZER\tREASON\tRESOURCES\tAGE",
	row: func(o view.Orphan) []string {
		return []string{o.ID, o.Object.Namespace, objectCell(o.Object), o.Finalizer, string(o.Reason), resourcesCell(o), age(o.Time)}
	},
	wideHeader: "ACTOR\tALL RESOURCES\tROOT CAUSE",
	wideRow: func(o view.Orphan) []string {
		return []string{o.Actor, strings.Join(view.ResourceLines(o.Resources), ", "), o.RootCause}
	},
	name:  func(o view.Orphan) string { return o.ID },
	sheet: view.OrphanSheet,
}

func (a *app) openOrphans(ctx context.Context, r *records, only *query.Sieve) ([]view.Orphan, error) {
	known, err := a.catalog()
	if err != nil {
		return nil, err
	}
	open, err := orphans.Open(ctx, r.ledger(), only)
	return view.Each(open, func(strip *ledger.Act) view.Orphan { return view.OrphanOf(strip, known) }), err
}

func resourcesCell(o view.Orphan) string {
	if len(o.Resources) == 0 {
		return o.Unnamed()
	}
	first := safetext.Clip(o.Resources[0].String(), 120)
	if len(o.Resources) > 1 {
		return fmt.Sprintf("%s and %d more", first, len(o.Resources)-1)
	}
	return first
}

func (a *app) orphansShowCommand(store *storeFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show what one strip left behind, and how to remove it", Args: cobra.ExactArgs(1)}
	a.addFormatFlag(cmd)
	cmd.RunE = a.withRecords(store, reads, func(ctx context.Context, r *records, ids []string) error {
		orphan, err := a.findOrphan(ctx, r, ids[0])
		if err != nil {
			return err
		}
		return a.describe(orphan, a.describeOrphan(orphan, store))
	})
	return cmd
}

func (a *app) findOrphan(ctx context.Context, r *records, id string) (view.Orphan, error) {
	known, err := a.catalog()
	if err != nil {
		return view.Orphan{}, err
	}
	open, err := orphans.FindOpen(ctx, r.ledger(), id)
	if err != nil {
		return view.Orphan{}, err
	}
	return view.OrphanOf(open[0], known), nil
}

func (a *app) describeOrphan(o view.Orphan, store *storeFlags) *description {
	d := &description{}
	d.field("ID", o.ID)
	d.field("Object", fmt.Sprintf("%s (%s)", o.Object, o.Object.APIVersion))
	d.field("Finalizer", o.Finalizer)
	d.field("Stripped", moment(o.Time)+" by "+o.Actor)
	d.field("Root cause", o.RootCause)
	d.field("Reason", string(o.Reason))
	d.field("Handler", o.Handler)
	d.field("Cost", o.Cost)
	d.section("Message", indented(o.Message)...)
	if len(o.Resources) == 0 {
		d.section("Left behind", o.Unnamed())
	}
	d.section("Left behind", view.ResourceLines(o.Resources)...)

	next := a.byHand(o, store)
	if _, retries := localHandlers(nil)[o.Handler].(capability.Retrier); retries {
		next = append([]string{a.suggest(store, "orphans retry "+o.ID), "Or, by hand:"}, next...)
	}
	d.section("Next", next...)
	return d
}

func (a *app) byHand(o view.Orphan, store *storeFlags) []string {
	dismiss := a.suggest(store, "orphans dismiss "+o.ID)
	if o.ByHand == "" {
		return []string{dismiss}
	}
	return []string{o.ByHand, "Then run: " + dismiss}
}
