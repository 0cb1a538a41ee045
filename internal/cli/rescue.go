package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/ops/rescue"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/view"
)

type rescueFlags struct {
	dryRun, abandon bool
	timeout         time.Duration
	store           *storeFlags
}

func (a *app) rescueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rescue TYPE/NAME",
		Short: "Undo a deletion that a finalizer is still holding",
		Long: `Let an object go without its cleanup, and create it again with its dependents and
its volume. The copy has a new UID. Stop its controller first: what a cleanup has
deleted does not come back. If a rescue is interrupted, run it again.`,
		ValidArgsFunction: a.completeTarget,
	}
	cmd.Args = func(_ *cobra.Command, args []string) error {
		_, _, err := splitTarget(args)
		return err
	}
	flags := cmd.Flags()
	f := &rescueFlags{store: addStoreFlags(flags).addInstallationFlag()}
	a.addYesFlag(cmd)
	a.addFormatFlag(cmd)
	flags.BoolVar(&f.dryRun, "dry-run", false, "Print the plan, and change nothing")
	flags.BoolVar(&f.abandon, "abandon", false, "Give up a rescue that was interrupted, and lift its hold")
	flags.DurationVar(&f.timeout, "timeout", 5*time.Minute, "How long to work and wait in all")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "abandon")
	cmd.MarkFlagsMutuallyExclusive("output", "abandon")
	cmd.RunE = runWith(a.diagnoser, func(ctx context.Context, d diagnoser, args []string) error { return a.rescue(ctx, d, f, args) })
	return cmd
}

func (a *app) rescue(ctx context.Context, d diagnoser, f *rescueFlags, args []string) error {
	typeName, name, err := splitTarget(args)
	if err != nil {
		return err
	}
	need := acts
	if f.dryRun {
		need = reads
	}
	r, err := a.openRecords(ctx, f.store, need)
	if err != nil {
		return err
	}
	defer r.Close()
	r.client = d.client
	rescuer := rescue.Rescuer{Editor: r.editor(ctx, d.Catalog), Tasks: r.tasks(), Diagnoser: d.Diagnoser, Progress: a.note}
	if f.abandon {
		return a.abandonRescue(ctx, rescuer, f.store, typeName, d.namespace, name)
	}

	plan, err := rescuer.Plan(ctx, typeName, d.namespace, name)
	if err != nil {
		return err
	}
	switch {
	case f.dryRun:
		a.warnings(plan.Warnings...)
		return a.describe(view.RescuePlanOf(plan), describeRescue(plan))
	case plan.Stage == rescue.Finished:
		return a.describe(view.RescueOf(&rescue.Result{Act: plan.Done.ID, Object: plan.Object}), describeRescue(plan))
	}
	out := a.Out
	if a.printsData() {
		out = a.ErrOut
	}
	if err := describeRescue(plan).print(out); err != nil {
		return err
	}
	a.warnings(plan.Warnings...)
	if err := a.confirm(ctx, "Rescue it?"); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	result, err := rescuer.Run(ctx, plan)
	if err != nil {
		return err
	}
	return a.reportRescue(result)
}

func (a *app) abandonRescue(ctx context.Context, rescuer rescue.Rescuer, store *storeFlags, typeName, namespace, name string) error {
	err := rescuer.Abandon(ctx, typeName, namespace, name, func(act *ledger.Act, gone bool) error {
		d := &description{}
		d.field("Abandon", fmt.Sprintf("the rescue %s of %s", act.ID, act.Object))
		if gone {
			d.field("Now", "it has gone. Save its only copy before the ledger is pruned: "+a.suggest(store, "ledger show "+act.ID+" --manifest"))
		}
		d.section("May stay at Retain", volumeLines(act.Saved.Volume)...)
		d.section("May stay without their owner", fold(act.Saved.Dependents, dependentEntry)...)
		if err := d.print(a.Out); err != nil {
			return err
		}
		return a.confirm(ctx, "Abandon it? If the object is still being deleted, its cleanup can then go on.")
	})
	if err == nil {
		a.reportf("The rescue is abandoned.")
	}
	return err
}

func describeRescue(plan *rescue.Plan) *description {
	d := &description{}
	d.field("Rescue", plan.Object.String())
	if len(plan.Begun) > 0 {
		last := plan.Begun[len(plan.Begun)-1]
		d.field("Continues", fmt.Sprintf("%s, begun by %s at %s", last.ID, last.Actor, moment(last.Time)))
	}
	switch plan.Stage {
	case rescue.Terminating:
		d.field("Deleted", moment(plan.Object.DeletionTimestamp.Time))
		d.section("Remove, with no cleanup, and create it again with a new UID", plan.Object.Finalizers...)
	case rescue.Gone:
		d.field("Now", "it has gone, and is created again from the ledger")
	case rescue.Recreated:
		d.field("Now", "a live object has its name, and takes its place")
	case rescue.Finished:
		d.field("Now", "it has been rescued already, as ledger entry "+plan.Done.ID)
	}
	d.section("Keep at Retain until it is bound again, and then restore its policy", volumeLines(plan.Saved.Volume)...)
	d.section("Keep, and give to the copy", fold(plan.Saved.Dependents, dependentEntry)...)
	var owners []string
	for _, owner := range plan.DeadOwners {
		owners = append(owners, owner.Kind+" "+owner.Name)
	}
	d.section("Leave out the owners that have gone", owners...)
	d.section("The cleanup has begun, and what it deleted does not come back", plan.Cleanups...)
	var controllers []string
	for _, controller := range plan.Controllers {
		controllers = append(controllers, controller.String())
		for _, stop := range controller.Stop {
			controllers = append(controllers, "  "+strings.Join(stop, " "))
		}
	}
	d.section("The cleanup may have begun. Stop these controllers first, if they are running", controllers...)
	return d
}

func volumeLines(volume *ledger.Volume) []string {
	if volume == nil {
		return nil
	}
	return []string{fmt.Sprintf("PersistentVolume %s, whose reclaim policy is %s", volume.Name, volume.ReclaimPolicy)}
}

func dependentEntry(dependent ledger.Dependent) entry { return objectEntry(dependent.Object()) }

func (a *app) reportRescue(result *rescue.Result) error {
	d := &description{}
	d.page.WriteString("\n")
	d.field("Rescued", fmt.Sprintf("%s is alive, with the UID %s", result.Object, result.Object.UID))
	d.field("Volume", result.Volume)
	if result.Owned > 0 {
		d.field("Owns", safetext.Count(result.Owned, "dependent"))
	}
	d.field("Ledger", result.Act)
	d.section("Not as it was", result.Shortfalls...)
	if err := a.describe(view.RescueOf(result), d); err != nil {
		return err
	}
	a.warnings(result.Notes...)
	if len(result.Shortfalls) > 0 {
		return fmt.Errorf("%s is back, but not with all that it had", result.Object)
	}
	return nil
}

// printManifest writes YAML, unless -o asks for something else.
func (a *app) printManifest(ctx context.Context, r *records, act *ledger.Act) error {
	known, err := a.catalog()
	if err != nil {
		return err
	}
	manifest, notes, err := rescue.Manifest(ctx, r.client, known, act)
	if err != nil {
		return err
	}
	for _, note := range notes {
		a.note(note)
	}
	if a.format == "" {
		a.format = "yaml"
	}
	return a.print(manifest, nil)
}
