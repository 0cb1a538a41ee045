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

func (a *app) guardedObjects(ctx context.Context, namespace string) (*kube.Client, []*kube.Object, error) {
	client, err := a.client()
	if err != nil {
		return nil, nil, err
	}
	objects, err := guard.Guarded(ctx, client, namespace)
	return client, objects, err
}

type guardedItem struct {
	Object   events.ObjectReference `json:"object"`
	NeededBy []marks.GuardUser      `json:"neededBy"`
}

func guardedRows(objects []*kube.Object) [][]string {
	rows := [][]string{{"NAMESPACE", "OBJECT", "NEEDED BY"}}
	for _, object := range objects {
		var users []string
		for _, user := range marks.GuardUsers(object) {
			users = append(users, objectCell(events.ObjectReference{Kind: user.Kind, Name: user.Name}))
		}
		rows = append(rows, []string{object.Namespace, objectCell(object.Reference()), strings.Join(slices.Compact(users), ", ")})
	}
	return rows
}

func (a *app) guardListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the guarded objects, and who needs them", Args: cobra.NoArgs}
	output := addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, objects, err := a.guardedObjects(cmd.Context(), *a.kubeFlags.Namespace)
		if err != nil {
			return err
		}
		var items []guardedItem
		for _, object := range objects {
			items = append(items, guardedItem{object.Reference(), view.ListOf(marks.GuardUsers(object)).Items})
		}
		return output.print(a.Out, view.ListOf(items), func() error { return a.printList("guarded objects", guardedRows(objects)) })
	}
	return cmd
}

func (a *app) guardReleaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release (TYPE/NAME | --all)",
		Short: "Take the guard's finalizer off, whoever needs the object",
		Long: `Take the guard's finalizer off, whoever needs the object. A running guard puts it
back on what is not being deleted yet, for as long as a rule asks for that.`,
	}
	all, yes := cmd.Flags().Bool("all", false, "Every guarded object"), addYesFlag(cmd)
	account := cmd.Flags().String("account", "", "Only the guards that were set by the lastrites with this user name")
	excluded := cmd.Flags().StringSlice("exclude-namespaces", nil, "Leave the guards in these namespaces")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		client, objects, err := a.chooseGuarded(ctx, *all, args)
		if err != nil {
			return err
		}
		objects = slices.DeleteFunc(objects, func(object *kube.Object) bool {
			return slices.Contains(*excluded, object.Namespace) || !guardedBy(*account, object)
		})
		if len(objects) == 0 {
			a.notef("No guarded objects found.")
			return nil
		}
		if *all && !*yes {
			if err := errors.Join(printTable(a.ErrOut, guardedRows(objects)), a.confirm(ctx, false, "Stop guarding these?")); err != nil {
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
	}
	return cmd
}

// guardedBy takes no account for any.
func guardedBy(account string, object *kube.Object) bool {
	return account == "" || slices.ContainsFunc(marks.GuardClaims(object), func(claim marks.GuardClaim) bool { return claim.Keeper.Account == account })
}

func (a *app) chooseGuarded(ctx context.Context, all bool, args []string) (*kube.Client, []*kube.Object, error) {
	if all == (len(args) > 0) {
		return nil, nil, errors.New("give either an object, such as secret/login, or --all")
	} else if all {
		return a.guardedObjects(ctx, *a.kubeFlags.Namespace)
	}
	typeName, name, err := splitTarget(args)
	if err != nil {
		return nil, nil, err
	}
	namespace, err := a.namespace()
	if err != nil {
		return nil, nil, err
	}
	client, objects, err := a.guardedObjects(ctx, namespace)
	objects = slices.DeleteFunc(objects, func(object *kube.Object) bool { return object.Name != name || !query.NamesKind(typeName, object.Kind) })
	if err == nil && len(objects) == 0 {
		err = fmt.Errorf("%s/%s in namespace %s is not guarded", typeName, name, namespace)
	}
	return client, objects, err
}
