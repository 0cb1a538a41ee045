package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

// choiceFlags say which deletions resolve is to finish, beside the app's filter.
type choiceFlags struct {
	named                           *targetFlags
	all, everywhere, ignoreNotFound bool
	olderThan                       time.Duration
}

func (a *app) addChoiceFlags(cmd *cobra.Command) *choiceFlags {
	f := &choiceFlags{named: addTargetFlags(cmd)}
	flags := cmd.Flags()
	reasons := view.Each(slices.Sorted(maps.Keys(diagnose.Reasons())), func(reason diagnose.Reason) string { return string(reason) })
	flags.BoolVar(&f.all, "all", false, "Every deletion that is waiting in the namespace")
	flags.BoolVarP(&f.everywhere, "all-namespaces", "A", false, "With --all or -l, in the whole cluster")
	flags.DurationVar(&f.olderThan, "older-than", 0, "With --all or -l, only deletions that have waited this long")
	flags.BoolVar(&f.ignoreNotFound, "ignore-not-found", false, "Count a target that does not exist as finished")
	a.addSelectorFlag(cmd)
	flags.StringVar(&a.filter.Kind, "kind", "", "Change only objects of this kind")
	flags.StringVar(&a.filter.Finalizer, "finalizer", "", "Remove only this finalizer; * matches any text")
	flags.Var(choice{&a.filter.Reason, "reason", reasons}, "reason", "Change only what is stuck for this root cause")
	completeWith(cmd, "reason", reasons)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		names := len(args) > 0 || len(f.named.files) > 0
		f.all = f.all || (a.filter.Selector != "" && !names)
		switch {
		case f.all && names:
			return errors.New("give either objects or --all")
		case f.olderThan < 0:
			return errors.New("--older-than cannot be negative")
		case f.all:
			return nil
		case f.everywhere || f.olderThan != 0 || (!names && a.filter != query.Filter{Namespace: a.filter.Namespace}):
			return errors.New("add --all, in place of any object, for every deletion that these flags keep")
		}
		return f.named.check(args)
	}
	return f
}

// foundTargets says what it leaves out. It fails if it finds nothing and could not see everything.
func (a *app) foundTargets(ctx context.Context, d diagnoser, f *resolveFlags) ([]*kube.Object, error) {
	namespace := d.scope(f.everywhere)
	found, err := f.Only.Find(ctx, d.Diagnoser, namespace, f.olderThan)
	if err != nil {
		return nil, err
	}
	a.warnings(found.Warnings...)
	if found.Hidden > 0 {
		a.notef("The filters hide %d of %s.", found.Hidden, safetext.Count(found.Hidden+len(found.Targets), "deletion"))
	}
	a.sayRecent(found.Recent, f.olderThan)
	if len(found.Targets) > 0 || len(found.Warnings) == 0 {
		return found.Targets, nil
	}
	if f.ignoreNotFound && query.CheckNamespace(ctx, d.client, namespace) != nil {
		return nil, nil
	}
	return nil, errBlind
}

// namedTargets fails on any argument that is no deletion. A manifest has objects that
// have gone or still live beside those that stick, so there only having none is an error.
func (a *app) namedTargets(ctx context.Context, d diagnoser, f *resolveFlags, args []string) (objects []*kube.Object, err error) {
	targets, err := f.named.targets(args, a.filter.Namespace)
	if err != nil {
		return nil, err
	}
	var missed error
	for _, t := range targets {
		object, err := d.read(ctx, t)
		switch {
		case err == nil:
			objects = append(objects, object)
		case kube.Absent(err) && f.ignoreNotFound:
			a.notef("Skipped: %s", err)
		case len(args) == 0 && (kube.Absent(err) || errors.Is(err, diagnose.ErrNotTerminating)):
			a.notef("Skipped: %s", err)
			missed = err
		default:
			return nil, err
		}
	}
	if len(objects) == 0 && missed != nil {
		return nil, fmt.Errorf("nothing in the manifests is being deleted: %w", missed)
	}
	// Only a name that was typed overrules a controller that is working.
	if len(args) > 0 {
		for _, object := range objects {
			f.Named = append(f.Named, object.UID)
		}
	}
	return objects, nil
}
