package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/preview"
	"github.com/lastrites/lastrites/internal/view"
)

// errWouldStick is no failure: it makes the exit code 3, so that CI can tell the two apart.
var errWouldStick = errors.New("the deletion would stick")

// deletionFlags name what preview and teardown are about.
type deletionFlags struct {
	*targetFlags
	release string
}

func addDeletionFlags(cmd *cobra.Command) *deletionFlags {
	f := &deletionFlags{targetFlags: addTargetFlags(cmd)}
	cmd.Flags().StringVar(&f.release, "helm-release", "", "Helm release, in the namespace of -n or of the context")
	return f
}

func (f *deletionFlags) check(args []string) error {
	if f.release == "" {
		return f.targetFlags.check(args)
	}
	if len(args)+len(f.files) > 0 {
		return errors.New("give either objects or --helm-release")
	}
	return nil
}

func (a *app) previewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preview (TYPE/NAME... | -f FILE | --helm-release NAME)",
		Short: "Say what a deletion would take along, destroy, and get stuck on",
		Long: `Foretell a plain kubectl delete or helm uninstall, and find an order in which
it would finish. Nothing is changed. The exit code is 0 if it would finish,
3 if it would stick, and 1 if that could not be told.`,
		ValidArgsFunction: a.completeTarget,
	}
	a.addFormatFlag(cmd, "wide")
	f := addDeletionFlags(cmd)
	cmd.Args = func(_ *cobra.Command, args []string) error { return f.check(args) }
	cmd.RunE = runWith(a.diagnoser, func(ctx context.Context, d diagnoser, args []string) error {
		cluster, target, err := a.readDeletion(ctx, d, f, args)
		if err != nil {
			return err
		}
		p, err := cluster.Preview(target)
		if err != nil {
			return err
		}
		answer := view.PreviewOf(p)
		a.warnings(answer.Warnings...)
		err = a.describe(answer, describePreview(p, f.teardownCommand(d, target), a.format == "wide"))
		switch {
		case err != nil:
			return err
		case len(p.AtOnce.Stuck) > 0:
			return errWouldStick
		case len(p.AtOnce.Unknown) > 0:
			return errors.New("could not tell whether the deletion would finish")
		}
		return nil
	})
	return cmd
}

// readDeletion passes over what a manifest names and the cluster lacks, as long as it has something.
func (a *app) readDeletion(
	ctx context.Context, d diagnoser, f *deletionFlags, args []string,
) (*preview.Cluster, preview.Target, error) {
	var target preview.Target
	cluster, err := preview.Read(ctx, d.Diagnoser)
	if err != nil {
		return nil, target, err
	}
	if f.release != "" {
		target, err = cluster.Uninstall(d.namespace, f.release)
		return cluster, target, err
	}
	named, err := f.targets(args, a.filter.Namespace)
	if err != nil {
		return nil, target, err
	}
	d.Diagnoser = cluster.Diagnoser()
	for _, t := range named {
		object, err := d.read(ctx, t)
		switch {
		case err == nil:
			target.Objects = append(target.Objects, object)
		case kube.Absent(err) && len(f.files) > 0:
			a.warn(err)
		default:
			return nil, target, err
		}
	}
	if len(target.Objects) == 0 {
		return nil, target, fmt.Errorf("none of the %d objects exists", len(named))
	}
	return cluster, target, nil
}

// teardownCommand is the teardown of the same target.
func (f *deletionFlags) teardownCommand(d diagnoser, target preview.Target) diagnose.Command {
	if f.release != "" {
		return d.Suggest(d.namespace, "teardown", "--helm-release="+f.release)
	}
	args := []string{"teardown"}
	namespaces := map[string]bool{}
	for _, file := range f.files {
		args = append(args, "--filename="+file)
	}
	for _, object := range target.Objects {
		namespaces[object.Namespace] = true
		if len(f.files) == 0 {
			args = append(args, typedName(object))
		}
	}
	delete(namespaces, "")
	// Manifests may name other namespaces, which -n must not contradict.
	if len(namespaces) == 1 && namespaces[d.namespace] {
		return d.Suggest(d.namespace, args...)
	}
	return d.Suggest("", args...)
}

func typedName(object *kube.Object) string {
	if object.Kind.Is(kube.Namespaces) {
		return "namespace/" + object.Name
	}
	return object.Kind.String() + "/" + object.Name
}
