// Package cli is the command line: flags, wiring and printing, and no decisions.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/klog/v2"

	"github.com/lastrites/lastrites/internal/ops/query"
	"github.com/lastrites/lastrites/internal/safetext"
)

// app is what every command shares.
type app struct {
	genericiooptions.IOStreams
	// name is what the user typed to get here, for the commands that we suggest.
	name        string
	kubeFlags   *genericclioptions.ConfigFlags
	catalogFile string
	// filter is what a listing was narrowed to. Its namespace is -n.
	filter query.Filter
	// format is -o, and empty for the form that people read.
	format string
	// template follows the "=" of a format that takes one.
	template string
	list     listFlags
	yes      bool
	// said is nil except in a watch.
	said *said
}

// Main runs the command line and returns its exit code.
func Main() int {
	// client-go would repeat, in its own format, every error that it returns.
	klog.SetLogger(logr.Discard())

	ctx, stop := interruptible()
	defer stop()

	a := &app{
		IOStreams: genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr},
		name:      "lastrites",
		kubeFlags: genericclioptions.NewConfigFlags(true),
	}
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl") {
		a.name = "kubectl lastrites"
	}
	err := a.rootCommand().ExecuteContext(ctx)
	if errors.Is(err, errStuck) {
		return 2
	}
	if errors.Is(err, errWouldStick) {
		return 3
	}
	if err != nil {
		fmt.Fprintln(a.ErrOut, "error:", safetext.Lines(err.Error()))
		return 1
	}
	return 0
}

// interruptible returns a context that ends when the process is told to, or
// loses its terminal.
func interruptible() (context.Context, context.CancelFunc) {
	parent := context.Background()
	// A closed terminal can send several of these, so it stays caught. Under nohup it stays ignored.
	if !signal.Ignored(syscall.SIGHUP) {
		parent, _ = signal.NotifyContext(parent, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "lastrites",
		Short:         "Finish Kubernetes deletions that are stuck on finalizers",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: a.name},
		Version:       buildVersion().String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return checkScope(cmd, os.Args[1:]) }
	root.SetVersionTemplate("{{.Version}}\n")
	a.addClusterFlags(root)
	a.addCompletion(root)
	root.AddCommand(
		a.scanCommand(),
		a.explainCommand(),
		a.resolveCommand(),
		a.uiCommand(),
		a.runCommand(),
		a.pinCommand(),
		a.unpinCommand(),
		a.pinsCommand(),
		a.previewCommand(),
		a.teardownCommand(),
		a.rescueCommand(),
		a.guardCommand(),
		a.dlqCommand(),
		a.tasksCommand(),
		a.ledgerCommand(),
		a.orphansCommand(),
		a.policyCommand(),
		a.catalogCommand(),
		a.eventsCommand(),
		a.handleCommand(),
		a.relayCommand(),
		a.probeCommand(),
		a.versionCommand(),
	)
	a.addExamples(root)
	acceptDays(root)
	return root
}

// notef tells the user something that is not data, as one line of plain text.
func (a *app) notef(format string, args ...any) { a.note(fmt.Sprintf(format, args...)) }

func (a *app) note(text string) {
	repeated := a.said.add(text)
	if !repeated {
		fmt.Fprintln(a.ErrOut, safetext.Line(text))
	}
}

// reportf says what a command has done, as one line of plain text.
func (a *app) reportf(format string, args ...any) {
	fmt.Fprintln(a.Out, safetext.Line(fmt.Sprintf(format, args...)))
}

// warn does nothing for a nil error.
func (a *app) warn(err error) {
	if err != nil {
		a.warnings(err.Error())
	}
}

func (a *app) warnings(texts ...string) {
	for _, text := range texts {
		a.notef("warning: %s", text)
	}
}
