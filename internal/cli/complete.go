package cli

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/view"
)

// completionTimeout is as long as anybody waits for the Tab key.
const completionTimeout = 5 * time.Second

// addCompletion also serves kubectl, which completes a plugin's arguments by
// passing them to a program named kubectl_complete-PLUGIN.
func (a *app) addCompletion(root *cobra.Command) {
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	cobra.CheckErr(root.RegisterFlagCompletionFunc("namespace", a.completeNamespace))
	cobra.CheckErr(root.RegisterFlagCompletionFunc("context", a.completeContext))
}

func (a *app) completeContext(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	config, _ := a.kubeFlags.ToRawKubeConfigLoader().RawConfig() // A broken kubeconfig has no contexts to offer.
	return offer(slices.Collect(maps.Keys(config.Contexts)), typed), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeNamespace(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.completeFromCluster(cmd, typed, func(ctx context.Context, c cluster) ([]string, error) {
		namespaces, err := c.client.ListMetadata(ctx, kube.Namespaces, kube.Query{})
		return view.Each(namespaces, func(namespace *kube.Object) string { return namespace.Name }), err
	})
}

// completeTarget offers types, and then only the objects that are being deleted, unless the command comes before that.
func (a *app) completeTarget(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	typeName, _, slashed := strings.Cut(typed, "/")
	prefix := typeName + "/"
	shared := len(args) > 0 && !strings.Contains(args[0], "/")
	switch {
	case shared:
		typeName, prefix = args[0], ""
	case !slashed:
		types, directive := a.completeFromCluster(cmd, typed, typeNames)
		return types, directive | cobra.ShellCompDirectiveNoSpace
	}
	return a.completeFromCluster(cmd, typed, func(ctx context.Context, c cluster) ([]string, error) {
		discovery, err := c.client.Discover(ctx)
		if err != nil {
			return nil, err
		}
		kinds, err := diagnose.KindsNamed(discovery, typeName)
		var names []string
		for _, kind := range kinds {
			objects, _ := c.client.ListMetadata(ctx, kind.Kind, kube.Query{Namespace: c.namespace}) // Another kind may still be listed.
			for _, object := range objects {
				if object.Terminating() || cmd.Name() == "preview" || cmd.Name() == "teardown" {
					names = append(names, prefix+object.Name)
				}
			}
		}
		return names, err
	})
}

func (a *app) completeFinalizer(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	known, err := a.catalog()
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return slices.Compact(offer(view.Each(view.KnownFinalizers(known), catalogTable.name), typed)), cobra.ShellCompDirectiveNoFileComp
}

func typeNames(ctx context.Context, c cluster) ([]string, error) {
	discovery, err := c.client.Discover(ctx)
	var names []string
	for _, kind := range discovery.Kinds {
		if kind.Can("get", "delete") {
			names = append(names, kind.String()+"/")
		}
	}
	return names, err
}

func (a *app) completeFromCluster(
	cmd *cobra.Command, typed string, candidates func(ctx context.Context, c cluster) ([]string, error),
) ([]string, cobra.ShellCompDirective) {
	const failed = cobra.ShellCompDirectiveError | cobra.ShellCompDirectiveNoFileComp
	c, err := a.connect()
	if err != nil {
		return nil, failed
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	names, err := candidates(ctx, c)
	if err != nil {
		return nil, failed
	}
	return offer(names, typed), cobra.ShellCompDirectiveNoFileComp
}

// offer leaves out a name with a control code, which would break the shell's protocol.
func offer(names []string, typed string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) || safetext.Line(name) != name })
}

func completeWith(cmd *cobra.Command, flag string, values []string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}
