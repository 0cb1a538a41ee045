package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/ops/suggest"
)

func (a *app) policySuggestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "suggest",
		Short: "Print a policy, in Observe mode, for the finalizers that this cluster has",
		Long: `Print a policy, in Observe mode, for the finalizers that this cluster has.

It strips only where the catalog says that nothing leaks, names no protected
finalizer, and leaves out what an installed policy covers. Nothing is changed.`,
		Args: cobra.NoArgs,
	}
	named := addPolicyScopeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.suggestPolicy(cmd.Context(), *named) }
	return cmd
}

func (a *app) suggestPolicy(ctx context.Context, named string) error {
	known, err := a.catalog()
	if err != nil {
		return err
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	draft := suggest.Draft{Options: policyOptions(known), Namespace: *a.kubeFlags.Namespace}
	inventory, err := c.client.Inventory(ctx, draft.Namespace)
	if err != nil {
		return err
	}
	draft.Objects = inventory.Objects
	unlisted := inventory.Incomplete()
	switch {
	case unlisted != nil && len(draft.Objects) == 0:
		return fmt.Errorf("found nothing to suggest from: %w", unlisted)
	case unlisted != nil:
		a.warnings("the policy may lack rules: " + unlisted.Error())
	case len(draft.Objects) == 0:
		return fmt.Errorf("found nothing to suggest from: namespace %s is empty, or does not exist", draft.Namespace)
	}
	draft.Installed, err = a.installedPolicies(ctx, c.client, named, draft.Options)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		a.warnings("its rules may take objects from the installed policies, which cannot be read: " + err.Error())
	}
	text, err := draft.YAML()
	if err != nil {
		return err
	}
	_, err = a.Out.Write(text)
	return err
}
