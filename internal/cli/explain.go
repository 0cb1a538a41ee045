package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/lastrites/lastrites/internal/cli/render"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/safetext"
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
		Example: fmt.Sprintf(`  %[1]s explain namespace/staging
  %[1]s explain pvc data -n orders
  %[1]s explain crd/widgets.example.com -o mermaid`, a.name),
		ValidArgsFunction: a.completeTarget,
	}
	output := addFormatFlag(cmd, "mermaid")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if _, _, err := splitTarget(args); err != nil {
			return err
		}
		client, err := a.client()
		if err != nil {
			return err
		}
		diagnoser, err := a.diagnoser(client)
		if err != nil {
			return err
		}
		object, err := a.target(cmd.Context(), client, args)
		if err != nil {
			return err
		}
		graph, err := diagnoser.Explain(cmd.Context(), object)
		if err != nil {
			return err
		}
		defer a.noteWarnings(graph)
		return output.print(a.Out, render.ExplanationOf(graph), func() error {
			if output.name == "mermaid" {
				return render.Mermaid(a.Out, graph)
			}
			return render.Tree(a.Out, graph, a.textWidth())
		})
	}
	return cmd
}

func (a *app) noteWarnings(graph *diagnose.Graph) {
	for _, warning := range graph.Warnings {
		a.notef("warning: %s", safetext.Line(warning))
	}
}

func (a *app) textWidth() int {
	if file, isFile := a.Out.(*os.File); isFile {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return min(width, maxWidth)
		}
	}
	return pipedWidth
}
