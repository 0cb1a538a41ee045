package cli

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/ops/policycheck"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/safetext"
)

func (a *app) policyCommand() *cobra.Command {
	check := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a policy file, and show what it would do to what is stuck now",
		Long: `Validate a policy file, and show what it would do to what is stuck now.

The file is taken together with the cluster's FinalizerPolicies and the installation's
own, and replaces those of the same name. It counts each rule's matches, says what a
strip would cost, and warns of a rule that can match nothing or is shadowed.
No handler is called and nothing is changed.`,
		Args: cobra.ExactArgs(1),
	}
	offline := check.Flags().Bool("offline", false, "Only validate; do not look at a cluster")
	named := addPolicyScopeFlags(check)
	a.addFormatFlag(check)
	check.RunE = func(cmd *cobra.Command, args []string) error {
		return a.checkPolicy(cmd.Context(), args[0], *named, *offline)
	}

	cmd := group("policy", "Work with policies")
	cmd.AddCommand(check, a.policySuggestCommand())
	return cmd
}

// addPolicyScopeFlags returns the installation that is named.
func addPolicyScopeFlags(cmd *cobra.Command) *string {
	cmd.Flags().BoolP("all-namespaces", "A", true, "Cover every namespace, as without -n")
	return cmd.Flags().String("installation", os.Getenv("LASTRITES_INSTALLATION"),
		"NAMESPACE/RELEASE of the lastrites whose policies apply too (default: the cluster's only one)")
}

// localHandlers may run programs, since they have only the person's own rights.
func localHandlers(known *catalog.Catalog) builtin.Registry {
	return builtin.New(builtin.Options{LocalPrograms: true, Catalog: known})
}

func policyOptions(known *catalog.Catalog) policy.Options {
	return policy.Options{Catalog: known, CheckHandler: localHandlers(known).Check}
}

func (a *app) checkPolicy(ctx context.Context, path, named string, offline bool) error {
	known, err := a.catalog()
	if err != nil {
		return err
	}
	options := policyOptions(known)
	policies, err := policy.ReadFile(path, options)
	if err != nil {
		return err
	}
	rules := 0
	for _, p := range policies {
		rules += len(p.Rules)
	}
	a.notef("%s is valid: %s.", path, safetext.Count(rules, "rule"))

	check := policycheck.Check{Catalog: known, Handlers: slices.Sorted(maps.Keys(localHandlers(known))), Policies: policies}
	var report policycheck.Report
	if !offline {
		report, err = a.checkInCluster(ctx, check, named, options)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	unseen := offline || err != nil
	if unseen {
		report = check.Offline()
	}
	if err != nil {
		report.Warnings = append(report.Warnings, "cannot show what it would do: "+err.Error())
	}
	a.warnings(report.Warnings...)
	return a.print(report, func() error {
		if unseen {
			return nil
		}
		return a.printPolicyReport(report)
	})
}

func (a *app) checkInCluster(
	ctx context.Context, check policycheck.Check, named string, options policy.Options,
) (policycheck.Report, error) {
	c, err := a.connect()
	if err != nil {
		return policycheck.Report{}, err
	}
	check.Installed, err = a.installedPolicies(ctx, c.client, named, options)
	if err != nil {
		return policycheck.Report{}, err
	}
	return check.Against(ctx, c.client, *a.kubeFlags.Namespace)
}
