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
	"github.com/lastrites/lastrites/internal/view"
)

func (a *app) guardCommand() *cobra.Command {
	cmd := group("guard", "See and release what the credential guard keeps")
	cmd.PersistentFlags().BoolP("all-namespaces", "A", true, "Cover every namespace, as without -n")
	list := a.listCommand("List the guarded objects, and who needs them", runWith(a.connect, a.listGuarded))
	cmd.AddCommand(list, a.guardReleaseCommand())
	return cmd
}

var guardedTable = table[view.Guarded]{
	noun: "guarded objects", header: "NAMESPACE\tOBJECT\tNEEDED BY",
	row: func(guarded view.Guarded) []string {
		users := view.Each(guarded.NeededBy, func(user marks.GuardUser) string {
			return objectCell(events.ObjectReference{Kind: user.Kind, Name: user.Name})
		})
		return []string{guarded.Object.Namespace, objectCell(guarded.Object), strings.Join(slices.Compact(users), ", ")}
	},
	name: func(guarded view.Guarded) string { return objectName(guarded.Object) },
}

func (a *app) listGuarded(ctx context.Context, c cluster, _ []string) error {
	objects, err := guard.Guarded(ctx, c.client, a.filter.Namespace)
	if err != nil {
		return err
	}
	if len(objects) == 0 {
		a.warn(query.CheckNamespace(ctx, c.client, a.filter.Namespace))
	}
	return guardedTable.list(a, view.Each(objects, view.GuardedOf))
}

func (a *app) guardReleaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release (TYPE/NAME | --all)",
		Short: "Take the guard's finalizer off, whoever needs the object",
		Long: `Take the guard's finalizer off, whoever needs the object. A running guard puts it
back on what is not being deleted yet, for as long as a rule asks for that.`,
	}
	all := cmd.Flags().Bool("all", false, "Every guarded object")
	a.addYesFlag(cmd)
	account := cmd.Flags().String("account", "", "Only the guards that were set by the lastrites with this user name")
	excluded := cmd.Flags().StringSlice("exclude-namespaces", nil, "Leave the guards in these namespaces")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if *all == (len(args) > 0) {
			return errors.New("give either an object, such as secret/login, or --all")
		}
		return nil
	}
	cmd.RunE = runWith(a.connect, func(ctx context.Context, c cluster, args []string) error {
		objects, err := a.guardedNamed(ctx, c, args)
		if err != nil {
			return err
		}
		objects = guard.Releasable(objects, *account, *excluded)
		if len(objects) == 0 {
			a.warn(query.CheckNamespace(ctx, c.client, a.filter.Namespace))
			a.notef("No guarded objects found.")
			return nil
		}
		if *all && !a.yes {
			if err := guardedTable.print(a, a.ErrOut, view.Each(objects, view.GuardedOf)); err != nil {
				return err
			}
			if err := a.confirm(ctx, "Stop guarding these?"); err != nil {
				return err
			}
		}
		var failures []error
		for _, object := range objects {
			if err := guard.Release(ctx, c.client, object, *account); err != nil {
				failures = append(failures, err)
				continue
			}
			if *account == "" {
				a.reportf("%s is no longer guarded", object)
			} else {
				a.reportf("%s is no longer guarded by %s", object, *account)
			}
		}
		return errors.Join(failures...)
	})
	return cmd
}

// guardedNamed returns the object that args name or, with none, all in -n or in the cluster.
func (a *app) guardedNamed(ctx context.Context, c cluster, args []string) ([]*kube.Object, error) {
	if len(args) == 0 {
		return guard.Guarded(ctx, c.client, *a.kubeFlags.Namespace)
	}
	typeName, name, err := splitTarget(args)
	if err != nil {
		return nil, err
	}
	objects, err := guard.Guarded(ctx, c.client, c.namespace)
	objects = slices.DeleteFunc(objects, func(o *kube.Object) bool { return o.Name != name || !query.NamesKind(typeName, o.Kind) })
	if err == nil && len(objects) == 0 {
		err = fmt.Errorf("%s/%s in namespace %s is not guarded", typeName, name, c.namespace)
	}
	return objects, err
}
