package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/lastrites/lastrites/internal/cli/render"
	"github.com/lastrites/lastrites/internal/view"
)

// The width of text that is piped, and the widest that still reads well.
const (
	pipedWidth = 80
	maxWidth   = 100
)

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain TYPE/NAME",
		Short: "Say why a deletion is stuck",
		Long: `Walk from an object that is being deleted down to every root cause. Each comes
with its evidence, a remedy, and the cost of forcing it. Nothing is changed.`,
		ValidArgsFunction: a.completeTarget,
	}
	a.addFormatFlag(cmd, "mermaid")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		_, _, err := splitTarget(args)
		return err
	}
	cmd.RunE = runWith(a.diagnoser, func(ctx context.Context, d diagnoser, args []string) error {
		object, err := d.target(ctx, args)
		if err != nil {
			return err
		}
		graph, err := d.Explain(ctx, object)
		if err != nil {
			return err
		}
		defer a.warnings(graph.Warnings...)
		return a.print(view.ExplanationOf(graph), func() error {
			if a.format == "mermaid" {
				return render.Mermaid(a.Out, graph)
			}
			return render.Tree(a.Out, graph, a.textWidth())
		})
	})
	return cmd
}

func (a *app) textWidth() int {
	if file, isFile := a.Out.(*os.File); isFile {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return min(width, maxWidth)
		}
	}
	return pipedWidth
}
