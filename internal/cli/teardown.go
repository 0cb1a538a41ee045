package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/cli/render"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/ops/teardown"
	"github.com/lastrites/lastrites/internal/safetext"
)

type teardownFlags struct {
	teardown.Scope
	teardown.Consent
	*deletionFlags
	everywhere, dryRun bool
	timeout            time.Duration
	store              *storeFlags
}

func (a *app) teardownCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "teardown (TYPE/NAME... | -f FILE | --helm-release NAME | --group GROUP)",
		Short: "Delete a namespace, a release or an operator's objects in an order that finishes",
		Long: `Delete first the objects that need a controller, then their credentials and
controllers, then the rest, and wait for each wave. For a Helm release, delete
only what would stick, and print the helm uninstall to run. --group covers the
context's namespace, unless you give -n or -A. No finalizer is removed.`,
		ValidArgsFunction: a.completeTarget,
	}
	flags := cmd.Flags()
	f := &teardownFlags{deletionFlags: addDeletionFlags(cmd), store: addStoreFlags(flags).addInstallationFlag()}
	a.addYesFlag(cmd)
	flags.StringSliceVar(&f.Groups, "group", nil, "API group whose objects to delete; may be repeated")
	flags.StringVarP(&f.Selector, "selector", "l", "", "With --group, only objects with these labels")
	flags.BoolVarP(&f.everywhere, "all-namespaces", "A", false, "With --group, cover every namespace, and cluster-scoped objects")
	flags.BoolVar(&f.CRDs, "crds", false, "With --group, also delete the CRDs that are not pinned and have no objects left")
	flags.BoolVar(&f.WithoutController, "without-controller", false, "Go ahead though a controller is not running in this cluster")
	flags.BoolVar(&f.Anyway, "anyway", false, "Go ahead though something would stick, and stop where it does")
	flags.BoolVar(&f.dryRun, "dry-run", false, "Print the plan, and change nothing")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Minute, "How long to wait in all")
	cmd.Args = func(_ *cobra.Command, args []string) error { return f.check(args) }
	cmd.RunE = runWith(a.diagnoser, func(ctx context.Context, d diagnoser, args []string) error {
		plan, err := a.planTeardown(ctx, d, f, args)
		if err != nil {
			return err
		}
		return a.teardown(ctx, d, f, plan)
	})
	return cmd
}

func (f *teardownFlags) check(args []string) error {
	named := len(args)+len(f.files)+len(f.release) > 0
	switch {
	case named == (len(f.Groups) > 0):
		return errors.New("give one of objects, such as namespace/staging, -f, --helm-release and --group")
	case !named:
		return nil
	case f.Selector != "" || f.everywhere || f.CRDs:
		return errors.New("-l, -A and --crds go only with --group")
	}
	return f.deletionFlags.check(args)
}

func (a *app) planTeardown(ctx context.Context, d diagnoser, f *teardownFlags, args []string) (*teardown.Plan, error) {
	if len(f.Groups) == 0 {
		cluster, target, err := a.readDeletion(ctx, d, f.deletionFlags, args)
		if err != nil {
			return nil, err
		}
		return teardown.PlanTarget(cluster, target)
	}
	f.Namespace = d.scope(f.everywhere)
	if !f.everywhere {
		a.notef("Covering only namespace %s. -A covers every namespace, and cluster-scoped objects.", f.Namespace)
	}
	return teardown.PlanGroups(ctx, d.client, d.Diagnoser, f.Scope)
}

func (a *app) teardown(ctx context.Context, d diagnoser, f *teardownFlags, plan *teardown.Plan) error {
	a.warnings(slices.Concat(plan.InOrder.Leaks, plan.Warnings)...)
	if err := describeTeardown(plan, f.release != "").print(a.Out); err != nil {
		return err
	}
	refusal := plan.Check(f.Consent)
	if f.dryRun {
		if refusal != nil {
			a.notef("Without --dry-run it would refuse: %v", refusal)
		}
		return nil
	}
	if refusal != nil {
		return refusal
	}
	if len(plan.Waves)+len(plan.DeletedCRDs) == 0 {
		a.notef("There is nothing for teardown to delete.")
	} else if err := a.runTeardown(ctx, f, d.Diagnoser, plan); err != nil {
		return err
	}
	if plan.KeptByHold() {
		return errors.New("a hold has kept some objects")
	}
	if f.release == "" {
		return nil
	}
	next := &description{}
	next.section("Now uninstall the release", a.helmUninstall(f.release, d.namespace))
	return next.print(a.Out)
}

// helmUninstall reaches the same cluster as this command does.
func (a *app) helmUninstall(release, namespace string) string {
	words := []string{"helm", "uninstall", safetext.Word(release), safetext.Word("--namespace=" + namespace)}
	for _, flag := range []struct{ name, value string }{
		{"kubeconfig", *a.kubeFlags.KubeConfig}, {"kube-context", *a.kubeFlags.Context}, {"kube-apiserver", *a.kubeFlags.APIServer},
	} {
		if flag.value != "" {
			words = append(words, safetext.Word("--"+flag.name+"="+flag.value))
		}
	}
	return strings.Join(words, " ")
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

func describeTeardown(plan *teardown.Plan, ofRelease bool) *description {
	d := &description{}
	d.takenAlong(plan.Preview, false)
	d.section("Would stick without this order", fold(plan.Avoided(), stuckEntry)...)
	d.waves(plan.Waves, ofRelease)
	d.section("Delete last", fold(plan.DeletedCRDs, objectEntry)...)
	d.section("Keep", append(fold(plan.Kept, keptEntry), fold(plan.KeptCRDs, keptEntry)...)...)
	d.section("Would stick", fold(plan.InOrder.Stuck, stuckEntry)...)
	d.section("Cannot tell", fold(plan.InOrder.Unknown, doubtEntry)...)
	return d
}
