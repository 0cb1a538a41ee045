package cli

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/ops/policycheck"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

func (a *app) policyCommand() *cobra.Command {
	check := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a policy file, and show what it would do to what is stuck now",
		Long: `Validate a policy file, and show what it would do to what is stuck now.

The file is taken together with the cluster's FinalizerPolicies and the installation's
own, and replaces those of the same name.
No handler is called and nothing is changed.`,
		Args: cobra.ExactArgs(1),
	}
	offline := check.Flags().Bool("offline", false, "Only validate; do not look at a cluster")
	check.Flags().BoolP("all-namespaces", "A", true, "Cover every namespace, as without -n")
	named := check.Flags().String("installation", os.Getenv("LASTRITES_INSTALLATION"),
		"NAMESPACE/RELEASE of the lastrites whose policies apply too (default: the cluster's only one)")
	a.addFormatFlag(check)
	check.RunE = func(cmd *cobra.Command, args []string) error {
		return a.checkPolicy(cmd.Context(), args[0], *named, *offline)
	}

	cmd := group("policy", "Work with policies")
	cmd.AddCommand(check)
	return cmd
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
	report := view.PolicyCheck{Policies: []string{}, Items: []policycheck.Item{}, Warnings: []string{}}
	rules := 0
	for _, p := range policies {
		report.Policies = append(report.Policies, p.Name)
		report.Warnings = append(report.Warnings, p.Warnings...)
		rules += len(p.Rules)
	}
	a.notef("%s is valid: %s.", path, safetext.Count(rules, "rule"))

	if !offline {
		err = a.forecast(ctx, named, policies, options, &report)
	}
	if err != nil && ctx.Err() != nil {
		return err
	}
	if err != nil {
		report.Warnings = append(report.Warnings, "cannot show what it would do: "+err.Error())
	}
	a.warnings(report.Warnings...)
	return a.print(report, func() error {
		if offline || err != nil {
			return nil
		}
		return forecastTable.print(a, a.Out, report.Items)
	})
}

var forecastTable = table[policycheck.Item]{
	noun: "deletions waiting on a finalizer", header: "NAMESPACE\tOBJECT\tFINALIZER\tRULE\tWOULD",
	row: func(item policycheck.Item) []string {
		return []string{item.Object.Namespace, objectCell(item.Object), item.Finalizer, item.Rule, item.Message}
	},
}

func (a *app) forecast(
	ctx context.Context, named string, policies []policy.Policy, options policy.Options, report *view.PolicyCheck,
) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	installed, err := a.installedPolicies(ctx, c.client, named, options)
	if err != nil {
		return err
	}
	installed = slices.DeleteFunc(installed, func(p policy.Policy) bool { return slices.Contains(report.Policies, p.Name) })
	all := policy.NewSet(slices.Concat(policies, installed)...)
	items, warnings, err := policycheck.Of(ctx, c.client, options.Catalog, all, *a.kubeFlags.Namespace)
	report.Items = append(report.Items, items...)
	report.Warnings = append(report.Warnings, warnings...)
	return errors.Join(err, ctx.Err())
}
