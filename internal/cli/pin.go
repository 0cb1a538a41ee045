package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/prevent/pin"
	"github.com/lastrites/lastrites/internal/view"
)

var crdTypeNames = []string{"crd", "crds", "customresourcedefinition", "customresourcedefinitions"}

// crdNames takes crd/NAME..., or crd NAME...
func crdNames(args []string) (names []string, err error) {
	isType := func(word string) bool {
		return slices.Contains(crdTypeNames, strings.TrimSuffix(strings.ToLower(word), "."+kube.CRDs.Group))
	}
	if len(args) > 1 && isType(args[0]) {
		return args[1:], nil
	}
	for _, arg := range args {
		if typeName, name, _ := strings.Cut(arg, "/"); isType(typeName) && name != "" {
			names = append(names, name)
		}
	}
	if len(names) == 0 || len(names) < len(args) {
		return nil, errors.New("only a CRD can be pinned: name it as crd/NAME, such as crd/widgets.example.com")
	}
	return names, nil
}

// changePin does something for one holder to one CRD, and says what came of it.
type changePin func(ctx context.Context, client *kube.Client, crd string, p pin.Pin) (string, error)

func (a *app) holderCommand(cmd *cobra.Command, lasts *time.Duration, do changePin) *cobra.Command {
	holder := cmd.Flags().String("by", "", "Who needs the CRD, such as a job's name")
	cobra.CheckErr(cmd.MarkFlagRequired("by"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var expires time.Time
		if cmd.Flags().Changed("for") {
			expires = time.Now().Add(*lasts + time.Second).Truncate(time.Second)
		}
		p, err := pin.New(*holder, expires)
		if err != nil {
			return err
		}
		names, err := crdNames(args)
		if err != nil {
			return err
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		for _, name := range names {
			outcome, err := do(cmd.Context(), c.client, name, p)
			if err != nil {
				return err
			}
			a.reportf("crd/%s %s", name, outcome)
		}
		return nil
	}
	return cmd
}

func (a *app) pinCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pin crd/NAME... --by WHO", Short: "Keep CRDs from being deleted while you need them"}
	lasts := cmd.Flags().Duration("for", 0, "Let the pin expire after this long (default: never)")
	a.addYesFlag(cmd)
	return a.holderCommand(cmd, lasts, func(ctx context.Context, client *kube.Client, name string, p pin.Pin) (string, error) {
		return "pinned by " + p.String(), a.addPin(ctx, client, name, p)
	})
}

// addPin offers the admission policy to a cluster that lacks it.
func (a *app) addPin(ctx context.Context, client *kube.Client, name string, p pin.Pin) error {
	if err := pin.Add(ctx, client, name, p); !errors.Is(err, pin.ErrNoPolicy) {
		return err
	}
	a.note("Nothing enforces pins in this cluster. Create, as `kubectl apply -f deploy/guard.yaml` would:")
	a.notef("  %s %s", kube.AdmissionPolicies.Kind, pin.PolicyName)
	a.notef("  %s %s", kube.AdmissionBindings.Kind, pin.PolicyName)
	a.note("They refuse the deletion of any CRD that has a pin, and nothing else. They stay after the last unpin.")
	if err := a.confirm(ctx, "Create these?"); err != nil {
		return err
	}
	if err := pin.InstallPolicy(ctx, client); err != nil {
		return err
	}
	a.notef("Created the admission policy %s.", pin.PolicyName)
	return pin.Add(ctx, client, name, p)
}

func (a *app) unpinCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "unpin crd/NAME... --by WHO", Short: "Take your pin off CRDs"}
	return a.holderCommand(cmd, nil, func(ctx context.Context, client *kube.Client, name string, p pin.Pin) (string, error) {
		crd, err := client.Get(ctx, kube.CRDs, "", name)
		if kube.Absent(err) {
			return "does not exist", nil
		}
		if err != nil {
			return "", err
		}
		outcome := "was not pinned by " + p.Holder
		if p.Has(crd) {
			outcome = "unpinned"
			crd, err = pin.Remove(ctx, client, crd, p)
			if err != nil {
				return "", err
			}
		}
		if others := pin.On(crd); len(others) > 0 {
			outcome += "; still pinned by " + strings.Join(view.Each(others, pin.Pin.String), ", ")
		}
		return outcome, nil
	})
}

var pinTable = table[view.Pin]{
	noun: "pins", header: "CRD\tHOLDER\tEXPIRES",
	row: func(p view.Pin) []string {
		return []string{p.CRD, p.Holder, moment(p.Expires)}
	},
	name: func(p view.Pin) string { return "crd/" + p.CRD },
}

func (a *app) pinsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pins", Short: "List the pins on CRDs", Args: cobra.NoArgs}
	a.addListFlags(cmd)
	cmd.RunE = runWith(a.connect, func(ctx context.Context, c cluster, _ []string) error {
		crds, err := c.client.ListMetadata(ctx, kube.CRDs, kube.Query{})
		if err != nil {
			return err
		}
		var items []view.Pin
		for _, crd := range crds {
			for _, p := range pin.On(crd) {
				items = append(items, view.Pin{CRD: crd.Name, Pin: p})
			}
			if crd.Annotations[pin.Override] == "true" {
				a.warnings(fmt.Sprintf("%s has the annotation %s, so no pin protects it", crd.Name, pin.Override))
			}
		}
		return pinTable.list(a, items)
	})
	return cmd
}
