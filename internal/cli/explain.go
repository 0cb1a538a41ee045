package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/lastrites/lastrites/internal/cli/render"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

// The width of text that is piped, and the widest that still reads well.
const (
	pipedWidth = 80
	maxWidth   = 100
)

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain (TYPE/NAME... | -f FILE)",
		Short: "Say why a deletion is stuck",
		Long: `Walk from an object that is being deleted down to every root cause. Each comes
with its evidence, a remedy, and the cost of forcing it. Many causes are told
briefly, unless -o wide asks for everything. Nothing is changed.`,
		ValidArgsFunction: a.completeTarget,
	}
	a.addFormatFlag(cmd, "wide", "mermaid")
	named := addTargetFlags(cmd)
	cmd.Args = func(_ *cobra.Command, args []string) error { return named.check(args) }
	cmd.RunE = runWith(a.diagnoser, func(ctx context.Context, d diagnoser, args []string) error {
		targets, err := named.targets(args, a.filter.Namespace)
		if err != nil {
			return err
		}
		if len(targets) > 1 {
			return a.explainEach(ctx, d, targets)
		}
		graph, err := a.explain(ctx, d, targets[0])
		if err != nil {
			return err
		}
		return a.print(view.ExplanationOf(graph), func() error { return a.printExplanation(d, graph) })
	})
	return cmd
}

func (a *app) explain(ctx context.Context, d diagnoser, t target) (*diagnose.Graph, error) {
	object, err := d.read(ctx, t)
	if err != nil {
		return nil, err
	}
	graph, err := d.Explain(ctx, object)
	if err != nil {
		return nil, err
	}
	a.warnings(graph.Warnings...)
	return graph, nil
}

// explainEach goes on past a target that cannot be explained, as kubectl does, and then fails.
func (a *app) explainEach(ctx context.Context, d diagnoser, targets []target) error {
	var explained []view.Explanation
	for _, t := range targets {
		graph, err := a.explain(ctx, d, t)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			a.notef("error: %s", err)
			continue
		}
		explained = append(explained, view.ExplanationOf(graph))
		if a.printsData() {
			continue
		}
		if len(explained) > 1 {
			fmt.Fprintln(a.Out)
		}
		if a.format != "mermaid" {
			a.reportf("=== %s", graph.Roots[0])
		}
		if err := a.printExplanation(d, graph); err != nil {
			return err
		}
	}
	err := a.print(view.ListOf(explained), func() error { return nil })
	if failed := len(targets) - len(explained); err == nil && failed > 0 {
		return fmt.Errorf("%d of %s could not be explained", failed, safetext.Count(len(targets), "object"))
	}
	return err
}

func (a *app) printExplanation(d diagnoser, graph *diagnose.Graph) error {
	if a.format == "wide" {
		return render.WideExplain(a.Out, summary.Apart(graph, graph.Roots), a.textWidth())
	}
	s := summary.Of(graph, graph.Roots)
	if a.format == "mermaid" {
		return render.Mermaid(a.Out, s)
	}
	s.SuggestExplain(d.Diagnoser)
	return render.Explain(a.Out, s, a.textWidth())
}

func (a *app) textWidth() int {
	if file, isFile := a.Out.(*os.File); isFile {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return min(width, maxWidth)
		}
	}
	return pipedWidth
}
