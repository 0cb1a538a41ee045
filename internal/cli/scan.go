package cli

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/lastrites/lastrites/internal/cli/render"
	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
	"github.com/lastrites/lastrites/workers"
)

var (
	// errStuck is no failure: it makes the exit code 2, so that CI can tell the two apart.
	errStuck = errors.New("something is stuck")
	errBlind = errors.New("could not tell whether anything is stuck: see the warnings")
)

// summaryFormat is scan's own, unless a flag asks for rows.
const summaryFormat = "summary"

func (a *app) scanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan",
		Short: "List everything that is stuck, by root cause",
		Long: `Sum up the deletions that are stuck, and the objects stranded in a namespace that
no longer exists: each root cause, what it holds, what is at stake, and what to
run next. -o wide adds the remedies, and a row for each object. Nothing is changed.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	a.addListFlags(cmd)
	a.addSelectorFlag(cmd)
	a.addWatchFlag(cmd)
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "Scan every namespace, and cluster-scoped objects")
	olderThan := cmd.Flags().Duration("older-than", summary.StuckAfter, "Count a deletion as stuck after this long")
	exitCode := cmd.Flags().Bool("exit-code", false, "Exit with 2 if anything is stuck, and with 1 if nothing is but not all could be seen")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *olderThan < 0 {
			return errors.New("--older-than cannot be negative")
		}
		if *exitCode && a.list.watch {
			return errors.New("give --exit-code or --watch, not both")
		}
		return nil
	}
	cmd.RunE = runWith(a.diagnoser, func(ctx context.Context, d diagnoser, _ []string) error {
		// A scan keeps nearly all that it allocates until it ends, so collecting gains little.
		debug.SetGCPercent(400)
		scope := summary.Scope{Namespace: d.scope(*everywhere), OlderThan: *olderThan, Selector: a.filter.Selector}
		if a.format == "" && !a.list.noHeaders && a.list.sortBy == "" {
			a.format = summaryFormat
		}
		l, err := stuckTable.listing(a)
		if err != nil {
			return err
		}
		return a.watch(ctx, func(ctx context.Context) error {
			scan, err := summary.Survey(ctx, d.Diagnoser, d.client, scope)
			if err != nil {
				return err
			}
			err = a.printScan(l, scan, scope)
			switch {
			case err != nil || !*exitCode:
				return err
			case len(scan.Roots) > 0:
				return errStuck
			case len(scan.Warnings) > 0:
				return errBlind
			}
			return nil
		})
	})
	return cmd
}

func (a *app) printScan(l *listing[view.Stuck], scan *summary.Scan, scope summary.Scope) error {
	a.sayLeftOut(scan, scope)
	found := len(scan.Roots) > 0
	first := l.shown == nil
	if found && first && a.format == "wide" && !a.list.noHeaders {
		if err := render.WideScan(a.Out, scan.Summary, a.textWidth()); err != nil {
			return err
		}
	}
	document := view.ScanOf(scan)
	err := l.show(document.Items, func() error {
		return a.print(document, func() error {
			if !found {
				return nil
			}
			if !first {
				fmt.Fprintf(a.Out, "\nAt %s:\n", time.Now().Format(time.TimeOnly))
			}
			return render.Scan(a.Out, scan.Summary, a.textWidth())
		})
	})
	if !found && !a.printsData() {
		a.note(nothingStuck(scan, scope))
	}
	return err
}

func (a *app) sayLeftOut(scan *summary.Scan, scope summary.Scope) {
	a.warnings(scan.Warnings...)
	if scan.Hidden > 0 {
		a.notef("The selector hides %d of %s.", scan.Hidden, safetext.Count(scan.Hidden+len(scan.Roots), "stuck object"))
	}
	a.sayRecent(scan.Recent, scope.OlderThan)
}

func (a *app) sayRecent(count int, olderThan time.Duration) {
	if count > 0 {
		a.notef("Not counted: %d deleted within the last %s. --older-than 0s includes them.", count, duration.HumanDuration(olderThan))
	}
}

func nothingStuck(scan *summary.Scan, scope summary.Scope) string {
	switch {
	case len(scan.Warnings) > 0:
		return "Not everything could be seen. Of the rest, nothing is stuck."
	case scan.Hidden > 0:
		return "No stuck objects match."
	case scope.Namespace == "":
		return "Found nothing stuck."
	}
	return "Found nothing stuck in namespace " + scope.Namespace + ". -A scans the whole cluster."
}

var stuckTable = table[view.Stuck]{
	noun: "stuck objects", header: "NAMESPACE\tOBJECT\tROOT CAUSES\tAT STAKE\tAGE",
	row: func(s view.Stuck) []string {
		since := ""
		if s.DeletionTimestamp != nil {
			since = age(s.DeletionTimestamp.Time)
		}
		return []string{s.Object.Namespace, objectCell(s.Object), reasonsCell(s), string(s.AtStake), since}
	},
	wideHeader: "FINALIZERS\tLEFT BEHIND",
	wideRow: func(s view.Stuck) []string {
		return []string{strings.Join(s.Finalizers, ","), strings.Join(view.Each(s.LeftBehind, workers.Resource.String), ", ")}
	},
	name:     func(s view.Stuck) string { return objectName(s.Object) },
	identity: func(s view.Stuck) string { return s.Object.String() + " (" + s.Object.APIVersion + ")" },
}

func reasonsCell(s view.Stuck) string {
	var reasons []string
	for _, cause := range s.RootCauses {
		reasons = append(reasons, string(cause.Reason))
	}
	slices.Sort(reasons)
	reasons = slices.Compact(reasons)
	// A namespace can have them all, which would widen every row.
	if len(reasons) > 2 {
		return fmt.Sprintf("%s,+%d", reasons[0], len(reasons)-1)
	}
	return strings.Join(reasons, ",")
}
