package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/repair"
	"github.com/lastrites/lastrites/internal/ops/resolve"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/view"
)

// resolveFlags is what resolve can be told, beside what goes straight into its config.
type resolveFlags struct {
	resolve.Config
	*choiceFlags
	config *configFlags
	dryRun bool
	store  *storeFlags
}

func (a *app) resolveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resolve (TYPE/NAME... | -f FILE | -l SELECTOR | --all)",
		Short: "Plan, confirm, clean up and release a stuck deletion",
		Long: `Plan how to finish a stuck deletion, leaves first, and ask. Then run each
finalizer's cleanup, release it, and verify. It exits with 0 only when the targets
and all else in the plan are gone. A hold is never overridden, and a controller
that is working only if you name its object.`,
		ValidArgsFunction: a.completeTarget,
	}
	flags := cmd.Flags()
	f := &resolveFlags{store: addStoreFlags(flags).addInstallationFlag()}
	a.addYesFlag(cmd)
	a.addFormatFlag(cmd)
	f.choiceFlags = a.addChoiceFlags(cmd)
	f.config = addConfigFlags(flags, "Policy file (default: the cluster's policies, then the built-in handlers)")
	flags.StringSliceVar(&f.Chosen, "handler", nil, "Also clean up with this optional handler, such as argocd; catalog list has them")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("handler", completeOptionalHandler))
	flags.BoolVar(&f.Strip, "strip", false, "Remove a finalizer whose cleanup is missing or fails, and record the orphan")
	flags.BoolVar(&f.Repair, "repair", false, "Clear a dead webhook, APIService, vanished namespace or cycle that is in the way")
	flags.StringSliceVar(&f.AllowProtected, "allow-protected", nil, "Exact name of a protected finalizer that may be removed")
	flags.BoolVar(&f.dryRun, "dry-run", false, "Print the plan, and change nothing")
	flags.DurationVar(&f.Timeout, "timeout", 10*time.Minute, "How long the work may take")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return a.resolve(cmd.Context(), f, args) }
	return cmd
}

// completeOptionalHandler reads the catalog only when it is asked, so that no other command waits for that.
func completeOptionalHandler(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return catalog.Builtin().OptionalHandlers(), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) resolve(ctx context.Context, f *resolveFlags, args []string) error {
	d, err := a.configureResolve(ctx, f)
	if err != nil {
		return err
	}
	var r *records
	if !f.dryRun {
		r, err = a.openRecords(ctx, f.store, acts)
		if err != nil {
			return err
		}
		defer r.Close()
		a.recoverRepairs(ctx, f.Catalog, r)
		a.warn(resolve.Settle(ctx, f.Config, r.Store, r.actor(ctx)))
	}
	a.adoptRepairs(ctx, f.Client, f.Catalog, r)
	targets, err := a.resolveTargets(ctx, d, f, args)
	if err != nil {
		return err
	}
	session := resolve.New(f.Config, targets)
	plan, err := session.Plan(ctx)
	if err != nil {
		return err
	}
	if f.dryRun {
		a.warnings(plan.Warnings...)
		return a.print(view.PlanOf(plan), func() error { return printPlan(a.Out, plan) })
	}
	if err := a.confirmPlan(ctx, plan); err != nil {
		return err
	}
	result, err := a.runPlan(ctx, session, plan, r)
	return a.reportResult(f, result, err)
}

func (a *app) runPlan(ctx context.Context, session *resolve.Session, plan *resolve.Plan, r *records) (*resolve.Result, error) {
	// A reader that quits must end the work as Ctrl-C does, not kill it in the middle of a repair.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	shown := &progress{out: a.ErrOut, live: isTerminal(a.ErrOut), readerQuit: stop}
	stopShowing := shown.start()
	defer stopShowing()
	confirm := func(ctx context.Context, plan *resolve.Plan) (err error) {
		shown.above(func() {
			a.notef("More has come to light.")
			err = a.confirmPlan(ctx, plan)
		})
		return err
	}
	return session.Run(ctx, r.Store, resolve.User{Name: r.actor(ctx), Confirm: confirm, Progress: shown.news, Status: shown.status}, plan)
}

func (a *app) configureResolve(ctx context.Context, f *resolveFlags) (d diagnoser, err error) {
	f.Catalog, err = a.catalog()
	if err != nil {
		return d, err
	}
	if err := resolve.CheckChosen(f.Catalog, f.Chosen); err != nil {
		return d, err
	}
	f.CarriedFlags = f.carried()
	var policies []policy.Policy
	f.Settings, policies, err = f.config.read(f.Catalog)
	if err != nil {
		return d, err
	}
	d, err = a.diagnoser()
	if err != nil {
		return d, err
	}
	f.Cluster, err = d.client.ClusterID(ctx)
	// A team may plan for its own namespace, since a dry run opens no store.
	if err != nil && (!f.dryRun || !apierrors.IsForbidden(err)) {
		return d, err
	}
	if f.config.policy == "" {
		policies, err = a.clusterPolicies(ctx, d.client, f)
		if err != nil {
			return d, err
		}
	}
	f.Only, err = resolve.Select(ctx, d.client, a.filter)
	if err != nil {
		return d, err
	}
	f.Diagnoser, f.Client = d.Diagnoser, d.client
	f.Handlers = localHandlers(f.Catalog)
	f.Preview = f.dryRun || !a.yes
	// A strip never skips a cleanup that lastrites could have done.
	f.OnlyPolicies = f.config.policy != "" && !f.Strip
	f.Policies = policy.NewSet(policies...)
	return d, nil
}

// carried are the flags without which a later command would have other rules, another ledger or a wider reach.
func (f *resolveFlags) carried() (carried []string) {
	for name := range strings.FieldsSeq("policy finalizer repair") {
		if f.store.flags.Changed(name) {
			carried = append(carried, "--"+name+"="+f.store.flags.Lookup(name).Value.String())
		}
	}
	for _, flag := range f.store.repeatable() {
		carried = append(carried, "--"+flag.Name+"="+flag.Value.String())
	}
	return carried
}

func (a *app) clusterPolicies(ctx context.Context, client *kube.Client, f *resolveFlags) ([]policy.Policy, error) {
	policies, err := a.installedPolicies(ctx, client, f.store.Installation, policyOptions(f.Catalog))
	switch {
	case err == nil:
		return policies, nil
	case f.dryRun && apierrors.IsForbidden(err):
		a.warnings("this plan leaves out the cluster's policies, which you may not read and which may forbid it")
		return nil, nil
	}
	return nil, fmt.Errorf("the cluster's policies may forbid this and cannot be read; give the rules with --policy FILE: %w", err)
}

func (a *app) recoverRepairs(ctx context.Context, known *catalog.Catalog, r *records) {
	recovered, err := repair.New(r.client, known, r.Store, r.cluster, "").RecoverAll(ctx)
	for _, act := range recovered {
		a.notef("Settled repair %s of %s, which an interrupted command had left open.", act.ID, act.Object)
	}
	a.warn(err)
}

// adoptRepairs undoes what other stores' commands have left, and names what is
// still in force. Without records it only names.
func (a *app) adoptRepairs(ctx context.Context, client *kube.Client, known *catalog.Catalog, r *records) {
	found, err := repair.Find(ctx, client)
	for _, marked := range found {
		undone := false
		if r != nil {
			var failure error
			undone, failure = repair.New(client, known, r.Store, r.cluster, r.actor(ctx)).Adopt(ctx, marked)
			err = errors.Join(err, failure)
		}
		if undone {
			a.notef("Undid repair %s, which a command of %s had left in force.", marked.ID, marked.Actor)
		} else {
			a.warnings(marked.String())
		}
	}
	a.warn(err)
}

func (a *app) resolveTargets(ctx context.Context, d diagnoser, f *resolveFlags, args []string) ([]*kube.Object, error) {
	if f.all {
		return a.foundTargets(ctx, d, f)
	}
	return a.namedTargets(ctx, d, f, args)
}

// confirmPlan asks nothing about a plan that changes nothing.
func (a *app) confirmPlan(ctx context.Context, plan *resolve.Plan) error {
	out := a.Out
	if a.format != "" {
		out = a.ErrOut
	}
	a.warnings(plan.Warnings...)
	if !plan.Acts() {
		return nil
	}
	if err := printPlan(out, plan); err != nil {
		return err
	}
	a.notef("")
	return a.confirm(ctx, "Go ahead?")
}

func (a *app) reportResult(f *resolveFlags, result *resolve.Result, stopped error) error {
	if err := a.describe(view.ResultOf(result), a.describeResult(result, f.store)); err != nil {
		return err
	}
	warning, err := result.Verdict(stopped)
	a.warn(warning)
	return err
}
