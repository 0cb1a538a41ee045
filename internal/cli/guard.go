package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/prevent/guard"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

func (a *app) guardCommand() *cobra.Command {
	cmd := group("guard", "See and release what the credential guard keeps")
	cmd.PersistentFlags().BoolP("all-namespaces", "A", true, "Cover every namespace, as without -n")
	cmd.AddCommand(a.guardListCommand(), a.guardReleaseCommand())
	return cmd
}

var guardedTable = table[view.Guarded]{"guarded objects", "NAMESPACE\tOBJECT\tNEEDED BY", func(guarded view.Guarded) []string {
	users := view.Each(guarded.NeededBy, func(user marks.GuardUser) string {
		return objectCell(events.ObjectReference{Kind: user.Kind, Name: user.Name})
	})
	return []string{guarded.Object.Namespace, objectCell(guarded.Object), strings.Join(slices.Compact(users), ", ")}
}}

func (a *app) guardListCommand() *cobra.Command {
	cmd := listCommand("List the guarded objects, and who needs them")
	output := addFormatFlag(cmd)
	cmd.RunE = a.withClient(func(ctx context.Context, client *kube.Client, _ []string) error {
		objects, err := guard.Guarded(ctx, client, *a.kubeFlags.Namespace)
		if err != nil {
			return err
		}
		return guardedTable.list(a, output, view.Each(objects, view.GuardedOf))
	})
	return cmd
}

func (a *app) guardReleaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release (TYPE/NAME | --all)",
		Short: "Take the guard's finalizer off, whoever needs the object",
		Long: `Take the guard's finalizer off, whoever needs the object. A running guard puts it
back on what is not being deleted yet, for as long as a rule asks for that.`,
	}
	all := cmd.Flags().Bool("all", false, "Every guarded object")
	yes := addYesFlag(cmd)
	account := cmd.Flags().String("account", "", "Only the guards that were set by the lastrites with this user name")
	excluded := cmd.Flags().StringSlice("exclude-namespaces", nil, "Leave the guards in these namespaces")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if *all == (len(args) > 0) {
			return errors.New("give either an object, such as secret/login, or --all")
		}
		return nil
	}
	cmd.RunE = a.withClient(func(ctx context.Context, client *kube.Client, args []string) error {
		objects, err := a.guardedNamed(ctx, client, args)
		if err != nil {
			return err
		}
		objects = guard.Releasable(objects, *account, *excluded)
		if len(objects) == 0 {
			a.notef("No guarded objects found.")
			return nil
		}
		if *all && !*yes {
			if err := guardedTable.print(a, a.ErrOut, view.Each(objects, view.GuardedOf)); err != nil {
				return err
			}
			if err := a.confirm(ctx, false, "Stop guarding these?"); err != nil {
				return err
			}
		}
		var failures []error
		for _, object := range objects {
			if err := guard.Release(ctx, client, object, *account); err != nil {
				failures = append(failures, err)
				continue
			}
			outcome := object.String() + " is no longer guarded"
			if *account != "" {
				outcome += " by " + *account
			}
			fmt.Fprintln(a.Out, safetext.Line(outcome))
		}
		return errors.Join(failures...)
	})
	return cmd
}

// guardedNamed returns the object that args name or, with none, all in -n or in the cluster.
func (a *app) guardedNamed(ctx context.Context, client *kube.Client, args []string) ([]*kube.Object, error) {
	if len(args) == 0 {
		return guard.Guarded(ctx, client, *a.kubeFlags.Namespace)
	}
	typeName, name, err := splitTarget(args)
	if err != nil {
		return nil, err
	}
	namespace, err := a.namespace()
	if err != nil {
		return nil, err
	}
	objects, err := guard.Guarded(ctx, client, namespace)
	objects = slices.DeleteFunc(objects, func(o *kube.Object) bool { return o.Name != name || !query.NamesKind(typeName, o.Kind) })
	if err == nil && len(objects) == 0 {
		err = fmt.Errorf("%s/%s in namespace %s is not guarded", typeName, name, namespace)
	}
	return objects, err
}
