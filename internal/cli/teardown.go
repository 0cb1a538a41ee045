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
	"github.com/lastrites/lastrites/internal/ops/teardown"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

type teardownFlags struct {
	teardown.Scope
	dryRun, withoutController bool
	timeout                   time.Duration
	yes                       *bool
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
	f := &teardownFlags{yes: addYesFlag(cmd), store: addStoreFlags(flags).addInstallationFlag()}
	flags.StringSliceVar(&f.Groups, "group", nil, "API group whose objects to delete; may be repeated")
	flags.StringVarP(&f.Selector, "selector", "l", "", "Only objects with these labels")
	everywhere := flags.BoolP("all-namespaces", "A", false, "Cover every namespace, and cluster-scoped objects")
	flags.BoolVar(&f.CRDs, "crds", false, "Also delete the CRDs that are not pinned and have no objects left")
	flags.BoolVar(&f.withoutController, "without-controller", false, "Go ahead though a controller is not running in this cluster")
	flags.BoolVar(&f.dryRun, "dry-run", false, "Print the plan, and change nothing")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Minute, "How long to wait in all")
	cobra.CheckErr(cmd.MarkFlagRequired("group"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if f.timeout <= 0 {
			return errors.New("--timeout must be more than zero")
		}
		namespace, err := a.scopeNamespace(*everywhere)
		if err != nil {
			return err
		}
		f.Namespace = namespace
		if !*everywhere {
			a.notef("Covering only namespace %s. -A covers every namespace, and cluster-scoped objects.", safetext.Line(namespace))
		}
		return a.teardown(cmd.Context(), f)
	}
	return cmd
}

func (a *app) teardown(ctx context.Context, f *teardownFlags) error {
	diagnoser, client, err := a.diagnoser()
	if err != nil {
		return err
	}
	plan, err := teardown.NewPlan(ctx, client, diagnoser, f.Scope)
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
	} else if err := a.runTeardown(ctx, f, diagnoser, plan); err != nil {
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
	if err := a.confirm(ctx, *f.yes, "Delete these?"); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("timed out after %s", f.timeout))
	defer cancel()
	kept, err := teardown.Runner{
		Editor:    remove.Editor{Client: r.client, Catalog: diagnoser.Catalog, Ledger: r.ledger(), Actor: actor(ctx, r.client)},
		Diagnoser: diagnoser, Progress: func(message string) { a.notef("%s", safetext.Line(message)) },
	}.Run(ctx, plan)

	d := &description{}
	d.section("Kept after all", keptLines(kept)...)
	if stuck, ok := errors.AsType[*teardown.Stuck](err); ok && stuck.Graph != nil {
		d.page.WriteString("\n")
		err = errors.Join(err, render.Findings(&d.page, stuck.Graph, a.textWidth()))
	} else if err == nil {
		d.page.WriteString("\nThe teardown is finished.\n")
	}
	return errors.Join(err, d.print(a.Out))
}

func describeTeardown(plan *teardown.Plan) *description {
	d := &description{}
	for i, wave := range plan.Waves {
		d.section(fmt.Sprintf("Delete, wave %d", i+1), objectLines(wave)...)
	}
	d.section("Delete last", objectLines(plan.DeletedCRDs)...)
	d.section("Keep", append(keptLines(plan.Kept), keptLines(plan.KeptCRDs)...)...)
	d.section("Destroyed by the controller, for good", fold(view.Each(plan.Losses, lossEntry))...)
	d.section("Would stick", fold(view.Each(plan.Unattended, unattendedEntry))...)
	return d
}

func lossEntry(loss teardown.Loss) entry {
	return entry{loss.Object.Reference(), []string{"its cleanup destroys " + loss.String()}}
}

func unattendedEntry(u diagnose.Unattended) entry {
	return entry{u.Object.Reference(), []string{fmt.Sprintf("%s: %s: %s", u.Finalizer, u.Reason, u.Message)}}
}

func objectLines(objects []*kube.Object) []string {
	return fold(view.Each(objects, func(object *kube.Object) entry { return entry{object: object.Reference()} }))
}

func keptLines(kept []teardown.Kept) []string {
	return fold(view.Each(kept, func(k teardown.Kept) entry { return entry{k.Object.Reference(), []string{k.Why}} }))
}
