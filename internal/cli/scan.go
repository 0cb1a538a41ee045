package cli

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/lastrites/lastrites/internal/cli/render"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/view"
)

// errStuck is no failure: it makes the exit code 2, so that CI can tell the two apart.
var errStuck = errors.New("something is stuck")

func (a *app) scanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan",
		Short: "List everything that is stuck, by root cause",
		Long: `List the deletions that are stuck, and the objects stranded in a namespace that
no longer exists, grouped by root cause. Nothing is changed.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	a.addFormatFlag(cmd)
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "Scan every namespace, and cluster-scoped objects")
	olderThan := cmd.Flags().Duration("older-than", 5*time.Minute, "Count a deletion as stuck after this long")
	exitCode := cmd.Flags().Bool("exit-code", false, "Exit with 2 if anything is stuck")
	cmd.RunE = runWith(a.diagnoser, func(ctx context.Context, d diagnoser, _ []string) error {
		if *olderThan < 0 {
			return errors.New("--older-than cannot be negative")
		}
		// A scan keeps nearly all that it allocates until it ends, so collecting gains little.
		debug.SetGCPercent(400)
		namespace := d.scope(*everywhere)
		graph, err := d.Scan(ctx, namespace, *olderThan)
		if err != nil {
			return err
		}
		err = a.print(view.ScanOf(graph), func() error { return a.printScan(graph, namespace, *olderThan) })
		a.warnings(graph.Warnings...)
		if err == nil && *exitCode && len(graph.Roots) > 0 {
			return errStuck
		}
		return err
	})
	return cmd
}

func (a *app) printScan(graph *diagnose.Graph, namespace string, olderThan time.Duration) error {
	switch {
	case len(graph.Roots) > 0:
		if err := render.Findings(a.Out, graph, a.textWidth()); err != nil {
			return err
		}
	case namespace == "":
		a.notef("Found nothing stuck.")
	default:
		a.notef("Found nothing stuck in namespace %s. -A scans the whole cluster.", namespace)
	}
	if graph.Recent > 0 {
		a.notef("Not counted: %d deleted within the last %s. --older-than 0s includes them.", graph.Recent, duration.HumanDuration(olderThan))
	}
	return nil
}
