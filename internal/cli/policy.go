package cli

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/ops/policycheck"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/safetext"
)

// policyReport is the JSON of policy check.
type policyReport struct {
	Policies []string           `json:"policies"`
	Items    []policycheck.Item `json:"items"`
	Warnings []string           `json:"warnings"`
}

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
	output := addFormatFlag(check)
	check.RunE = func(cmd *cobra.Command, args []string) error {
		return a.checkPolicy(cmd.Context(), args[0], *named, *offline, output)
	}

	cmd := group("policy", "Work with policies")
	cmd.AddCommand(check)
	return cmd
}

func (a *app) checkPolicy(ctx context.Context, path, named string, offline bool, output *format) error {
	known, err := a.catalog()
	if err != nil {
		return err
	}
	options := policy.Options{Catalog: known, CheckHandler: builtin.New(builtin.Options{LocalPrograms: true}).Check}
	policies, err := policy.ReadFile(path, options)
	if err != nil {
		return err
	}
	report, rules := policyReport{Policies: []string{}, Items: []policycheck.Item{}, Warnings: []string{}}, 0
	for _, p := range policies {
		report.Policies, report.Warnings, rules = append(report.Policies, p.Name), append(report.Warnings, p.Warnings...), rules+len(p.Rules)
	}
	a.notef("%s is valid: %s.", safetext.Line(path), counted(rules, "rule"))

	if !offline {
		if err := a.forecast(ctx, named, policies, options, &report); err != nil {
			if ctx.Err() != nil {
				return err
			}
			offline, report.Warnings = true, append(report.Warnings, "cannot show what it would do: "+err.Error())
		}
	}
	for _, warning := range report.Warnings {
		a.notef("warning: %s", safetext.Line(warning))
	}
	return output.print(a.Out, report, func() error {
		if offline {
			return nil
		}
		rows := [][]string{{"NAMESPACE", "OBJECT", "FINALIZER", "RULE", "WOULD"}}
		for _, item := range report.Items {
			rows = append(rows, []string{item.Object.Namespace, objectCell(item.Object), item.Finalizer, item.Rule, item.Message})
		}
		return a.printList("deletions waiting on a finalizer", rows)
	})
}

func (a *app) forecast(ctx context.Context, named string, policies []policy.Policy, options policy.Options, report *policyReport) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	installed, err := a.installedPolicies(ctx, client, named, options)
	if err != nil {
		return err
	}
	installed = slices.DeleteFunc(installed, func(p policy.Policy) bool { return slices.Contains(report.Policies, p.Name) })
	items, warnings, err := policycheck.Of(ctx, client, options.Catalog, policy.NewSet(slices.Concat(policies, installed)...), *a.kubeFlags.Namespace)
	report.Items, report.Warnings = append(report.Items, items...), append(report.Warnings, warnings...)
	return errors.Join(err, ctx.Err())
}
