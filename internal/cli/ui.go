package cli

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/lastrites/lastrites/internal/console"
)

// uiFlags is what ui can be told.
type uiFlags struct {
	addr, policy string
	contexts     []string
	noBrowser    bool
	store        *storeFlags
}

func (a *app) uiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open the console in a browser",
		Long: `Serve the console on this machine, with your kubeconfig and no other rights: what
is stuck and why, dead letters, orphans and the ledger. The first line on stdout
is its link, which works once. Every change shows its plan first.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := cmd.Flags()
	f := &uiFlags{store: addStoreFlags(flags).addInstallationFlag()}
	flags.StringVar(&f.addr, "addr", "127.0.0.1:0", "Loopback address to serve on; port 0 picks a free one")
	flags.StringSliceVar(&f.contexts, "contexts", nil, "Kubeconfig contexts to show as one fleet")
	flags.BoolVar(&f.noBrowser, "no-browser", false, "Only print the link")
	flags.StringVar(&f.policy, "policy", "", "Policy file for resolves and retries (default: as for those commands)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.ui(cmd.Context(), f, cmd.InheritedFlags()) }
	return cmd
}

func (a *app) ui(ctx context.Context, f *uiFlags, given *pflag.FlagSet) error {
	known, err := a.catalog()
	if err != nil {
		return err
	}
	if _, _, err := (&configFlags{policy: f.policy}).read(known); err != nil {
		return err
	}
	names, err := a.contextNames(f.contexts, given)
	if err != nil {
		return err
	}
	config := console.Config{Address: f.addr, Catalog: known, Namespace: a.filter.Namespace}
	for _, name := range names {
		kubeFlags, err := flagsFor(name, given)
		if err != nil {
			return err
		}
		config.Clusters = append(config.Clusters, uiCluster{name: name, app: a, kubeFlags: kubeFlags, flags: f})
	}
	server, err := console.Listen(config)
	if err != nil {
		return err
	}
	fmt.Fprintln(a.Out, server.Link())
	a.note("The link works once. Ctrl-C ends the console.")
	if !f.noBrowser {
		a.warn(openBrowser(server.Link()))
	}
	return server.Serve(ctx)
}

// contextNames names even the current context, so that a remedy that is copied an hour later still reaches its cluster.
func (a *app) contextNames(listed []string, given *pflag.FlagSet) ([]string, error) {
	kubeconfig, err := a.kubeFlags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	if len(listed) == 0 {
		_, err := a.restConfig()
		if given.Changed("context") {
			return []string{*a.kubeFlags.Context}, err
		}
		return []string{kubeconfig.CurrentContext}, err
	}
	if slices.ContainsFunc([]string{"context", "cluster", "server", "user", "token"}, given.Changed) {
		return nil, errors.New("--contexts takes each cluster and login from the kubeconfig: " +
			"leave out --context, --cluster, --server, --user and --token")
	}
	for i, name := range listed {
		if kubeconfig.Contexts[name] == nil {
			return nil, fmt.Errorf("the kubeconfig has no context %q; kubectl config get-contexts lists those that it has", name)
		}
		if slices.Contains(listed[:i], name) {
			return nil, fmt.Errorf("--contexts has %q twice", name)
		}
	}
	return listed, nil
}

// flagsFor is the connection flags that were given, in another context.
func flagsFor(context string, given *pflag.FlagSet) (kubeFlags *genericclioptions.ConfigFlags, err error) {
	kubeFlags = genericclioptions.NewConfigFlags(true)
	own := pflag.NewFlagSet(context, pflag.ContinueOnError)
	kubeFlags.AddFlags(own)
	own.VisitAll(func(flag *pflag.Flag) {
		if !given.Changed(flag.Name) {
			return
		}
		value := given.Lookup(flag.Name).Value
		if list, isList := value.(pflag.SliceValue); isList {
			err = errors.Join(err, flag.Value.(pflag.SliceValue).Replace(list.GetSlice()))
		} else {
			err = errors.Join(err, flag.Value.Set(value.String()))
		}
	})
	*kubeFlags.Context = context
	return kubeFlags, err
}

var openers = map[string]string{"darwin": "open", "windows": "rundll32 url.dll,FileProtocolHandler"}

func openBrowser(link string) error {
	words := strings.Fields(openers[runtime.GOOS])
	if len(words) == 0 {
		words = []string{"xdg-open"}
	}
	opener := exec.Command(words[0], append(words[1:], link)...)
	if err := opener.Start(); err != nil {
		return fmt.Errorf("open the link yourself, since no browser could be started: %w", err)
	}
	go func() { _ = opener.Wait() }()
	return nil
}
