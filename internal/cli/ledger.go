package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/ops/maintenance"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/view"
)

func (a *app) ledgerCommand() *cobra.Command {
	cmd := group("ledger", "See what was done, by whom, and on what evidence")
	store := addRecordFlags(cmd.PersistentFlags())
	list := listRecords(a, store, "List the acts, oldest first", actTable, listActs)
	cmd.AddCommand(list, a.ledgerShowCommand(store), a.ledgerExportCommand(store))
	cmd.AddCommand(a.ledgerPruneCommand(store), a.ledgerAcceptLossCommand(store))
	return cmd
}

func listActs(ctx context.Context, r *records, only *query.Sieve) ([]*ledger.Act, error) {
	return r.ledger().List(ctx, only.KeepsAct)
}

var actTable = table[*ledger.Act]{
	noun: "ledger entries", header: "ID\tACTION\tOUTCOME\tNAMESPACE\tOBJECT\tFINALIZER\tACTOR\tRULE\tAGE",
	row: func(act *ledger.Act) []string {
		return []string{
			act.ID, string(act.Action), string(act.Outcome), act.Object.Namespace, objectCell(act.Object),
			act.Finalizer, act.Actor, act.Rule, age(act.Time),
		}
	},
	wideHeader: "TIME\tHANDLER\tREASON\tMESSAGE",
	wideRow: func(act *ledger.Act) []string {
		return []string{act.Time.Format(time.RFC3339), act.Handler, string(act.Reason), cmp.Or(act.Note, act.Message)}
	},
	name: func(act *ledger.Act) string { return act.ID },
}

func (a *app) ledgerShowCommand(store *storeFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show one act, with the object as it was", Args: cobra.ExactArgs(1)}
	cmd.ValidArgsFunction = a.completeIDs(store, actIDs)
	a.addFormatFlag(cmd)
	manifest := cmd.Flags().Bool("manifest", false, "Print only the object, as kubectl create takes it")
	cmd.RunE = a.withRecords(store, reads, func(ctx context.Context, r *records, args []string) error {
		act, err := query.Act(ctx, r.ledger(), args[0])
		if act == nil || (*manifest && err != nil) {
			return err
		}
		if *manifest {
			return a.printManifest(ctx, r, act)
		}
		return errors.Join(err, a.describe(view.ActOf(act), describeAct(act)))
	})
	return cmd
}

func describeAct(act *ledger.Act) *description {
	d := &description{}
	d.field("ID", act.ID)
	d.field("Time", moment(act.Time))
	d.field("Action", string(act.Action))
	d.field("Outcome", string(act.Outcome))
	d.field("Note", act.Note)
	if act.Object.Name != "" {
		d.field("Object", fmt.Sprintf("%s (%s)", act.Object, act.Object.APIVersion))
	}
	d.field("Finalizer", act.Finalizer)
	d.field("Actor", act.Actor)
	d.field("Rule", act.Rule)
	d.field("Handler", act.Handler)
	d.field("Task", act.Task)
	d.field("Reason", string(act.Reason))
	d.field("Root cause", act.RootCause)
	d.field("Orphan", act.Orphan)
	d.field("Repair", act.Repair)
	d.section("Message", indented(act.Message)...)
	d.section("Deleted", view.ResourceLines(act.Deleted)...)
	d.section("May remain", view.ResourceLines(act.Left())...)
	if act.Saved != nil {
		d.section("Volume", volumeLines(act.Saved.Volume)...)
		d.section("Dependents", fold(act.Saved.Dependents, dependentEntry)...)
	}
	d.section("Change", yamlLines(act.Change)...)
	d.section("Snapshot", yamlLines(act.Snapshot)...)
	return d
}

func yamlLines(document json.RawMessage) []string {
	if document == nil {
		return nil
	}
	text, err := yaml.JSONToYAML(escapeJSON(document))
	if err != nil {
		text = document
	}
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
}

func (a *app) ledgerExportCommand(store *storeFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "export", Short: "Write every act with its snapshot, as one JSON object a line", Args: cobra.NoArgs}
	a.addFilterFlags(cmd)
	cmd.RunE = a.withRecords(store, reads, func(ctx context.Context, r *records, _ []string) error {
		only, err := a.filter.Sieve(ctx, r.client)
		if err != nil {
			return err
		}
		defer a.sayHidden(only, actTable.noun)
		out := bufio.NewWriter(a.Out)
		err = r.ledger().Export(ctx, only.KeepsAct, func(act *ledger.Act) error { return printJSONLine(out, view.ActOf(act)) })
		return errors.Join(err, out.Flush())
	})
	return cmd
}

func (a *app) ledgerPruneCommand(store *storeFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "prune --older-than DURATION", Short: "Erase old acts to make room; open orphans and open acts stay", Args: cobra.NoArgs,
	}
	age := cmd.Flags().Duration("older-than", 0, "Erase the acts that are older than this")
	a.addYesFlag(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *a.kubeFlags.Namespace != "" {
			return errors.New("a prune covers every namespace: leave out -n")
		}
		if *age <= 0 {
			return errors.New("give --older-than, such as 90d")
		}
		return nil
	}
	cmd.RunE = a.withRecords(store, prunes, func(ctx context.Context, r *records, _ []string) error {
		erased, err := maintenance.Prune(ctx, r.ledger(), time.Now().Add(-*age), r.actor(ctx), func(what string) error {
			return a.confirm(ctx, "Erase "+what+", for good?")
		})
		if erased != "" {
			fmt.Fprintln(a.Out, "erased", erased)
		} else if err == nil {
			a.notef("There is nothing to prune.")
		}
		return err
	})
	return cmd
}

func (a *app) ledgerAcceptLossCommand(store *storeFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "accept-loss", Short: "Go on with a ledger that has lost records, and record that", Args: cobra.NoArgs}
	a.addYesFlag(cmd)
	cmd.RunE = a.withRecords(store, decides, func(ctx context.Context, r *records, _ []string) error {
		accepted, err := maintenance.AcceptLoss(ctx, r.Store, r.cluster, r.actor(ctx), func(what string) error {
			return a.confirm(ctx, "Accept "+what+"? Any orphans among them will be forgotten.")
		})
		if accepted != "" {
			fmt.Fprintln(a.Out, "accepted", accepted)
		} else if err == nil {
			a.notef("The ledger is whole.")
		}
		return err
	})
	return cmd
}
