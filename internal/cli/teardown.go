package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/cli/render"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/ops/teardown"
)

type teardownFlags struct {
	teardown.Scope
	dryRun, withoutController bool
	timeout                   time.Duration
	store                     *storeFlags
}

func (a *app) teardownCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "teardown --group GROUP",
		Short: "Delete an operator's objects in order, while it still runs",
		Long: `Delete the objects of an API group, owners before what they need, and wait for
their controllers to finish. Run it before you uninstall the operator. It covers
the context's namespace, unless you give -n or -A. No finalizer is removed.`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	f := &teardownFlags{store: addStoreFlags(flags).addInstallationFlag()}
	a.addYesFlag(cmd)
	flags.StringSliceVar(&f.Groups, "group", nil, "API group whose objects to delete; may be repeated")
	flags.StringVarP(&f.Selector, "selector", "l", "", "Only objects with these labels")
	everywhere := flags.BoolP("all-namespaces", "A", false, "Cover every namespace, and cluster-scoped objects")
	flags.BoolVar(&f.CRDs, "crds", false, "Also delete the CRDs that are not pinned and have no objects left")
	flags.BoolVar(&f.withoutController, "without-controller", false, "Go ahead though a controller is not running in this cluster")
	flags.BoolVar(&f.dryRun, "dry-run", false, "Print the plan, and change nothing")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Minute, "How long to wait in all")
	cobra.CheckErr(cmd.MarkFlagRequired("group"))
	cmd.RunE = runWith(a.diagnoser, func(ctx context.Context, d diagnoser, _ []string) error {
		f.Namespace = d.scope(*everywhere)
		if !*everywhere {
			a.notef("Covering only namespace %s. -A covers every namespace, and cluster-scoped objects.", f.Namespace)
		}
		return a.teardown(ctx, d, f)
	})
	return cmd
}

func (a *app) teardown(ctx context.Context, d diagnoser, f *teardownFlags) error {
	plan, err := teardown.NewPlan(ctx, d.client, d.Diagnoser, f.Scope)
	if err != nil {
		return err
	}
	a.warnings(plan.Warnings...)
	if err := describeTeardown(plan).print(a.Out); err != nil || f.dryRun {
		return err
	}
	if len(plan.Unattended) > 0 && !f.withoutController {
		return errors.New("nothing was deleted, because it would stick: get the controller running first. " +
			"If it runs elsewhere, or a lastrites policy stands in for it, pass --without-controller")
	}
	if len(plan.Waves)+len(plan.DeletedCRDs) == 0 {
		a.notef("There is nothing to delete.")
	} else if err := a.runTeardown(ctx, f, d.Diagnoser, plan); err != nil {
		return err
	}
	if plan.Held {
		return errors.New("a hold has kept some objects")
	}
	return nil
}

func (a *app) runTeardown(ctx context.Context, f *teardownFlags, diagnoser diagnose.Diagnoser, plan *teardown.Plan) error {
	r, err := a.openRecords(ctx, f.store, acts)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := a.confirm(ctx, "Delete these?"); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("timed out after %s", f.timeout))
	defer cancel()
	runner := teardown.Runner{Editor: r.editor(ctx, diagnoser.Catalog), Diagnoser: diagnoser, Progress: a.note}
	kept, err := runner.Run(ctx, plan)

	d := &description{}
	d.section("Kept after all", fold(kept, keptEntry)...)
	if stuck, ok := errors.AsType[*teardown.Stuck](err); ok && stuck.Graph != nil {
		d.page.WriteString("\n")
		causes := summary.Of(stuck.Graph, stuck.Graph.Roots)
		causes.SuggestExplain(diagnoser)
		err = errors.Join(err, render.WideScan(&d.page, causes, a.textWidth()))
	} else if err == nil {
		d.page.WriteString("\nThe teardown is finished.\n")
	}
	return errors.Join(err, d.print(a.Out))
}

func describeTeardown(plan *teardown.Plan) *description {
	d := &description{}
	for i, wave := range plan.Waves {
		d.section(fmt.Sprintf("Delete, wave %d", i+1), fold(wave, objectEntry)...)
	}
	d.section("Delete last", fold(plan.DeletedCRDs, objectEntry)...)
	d.section("Keep", append(fold(plan.Kept, keptEntry), fold(plan.KeptCRDs, keptEntry)...)...)
	d.section("Destroyed by the controller, for good", fold(plan.Losses, lossEntry)...)
	d.section("Would stick", fold(plan.Unattended, unattendedEntry)...)
	return d
}

func lossEntry(loss teardown.Loss) entry {
	return entry{loss.Object.Reference(), []string{"its cleanup destroys " + loss.What}}
}

func unattendedEntry(u diagnose.Unattended) entry {
	return entry{u.Object.Reference(), []string{fmt.Sprintf("%s: %s: %s", u.Finalizer, u.Reason, u.Message)}}
}

func objectEntry(object *kube.Object) entry { return entry{object: object.Reference()} }

func keptEntry(kept teardown.Kept) entry { return entry{kept.Object.Reference(), []string{kept.Why}} }
