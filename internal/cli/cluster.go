package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

var errNoCluster = errors.New("no cluster is configured: pass --kubeconfig, set KUBECONFIG, or run inside a cluster")

// addClusterFlags takes all of kubectl's connection flags and shows the common ones.
func (a *app) addClusterFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	a.kubeFlags.Namespace = &a.filter.Namespace
	a.kubeFlags.AddFlags(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = flag.Name != "kubeconfig" && flag.Name != "context" && flag.Name != "namespace"
	})
	flags.StringVar(&a.catalogFile, "catalog", os.Getenv("LASTRITES_CATALOG"), "File that adds to the catalog of known finalizers")
}

func (a *app) restConfig() (*rest.Config, error) {
	loader := a.kubeFlags.ToRawKubeConfigLoader()
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errNoCluster
	}
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	// With nothing configured, kubectl's loader falls back to an insecure local port.
	if config.Host == clientcmd.ClusterDefaults.Server && *a.kubeFlags.APIServer == "" {
		if raw, err := loader.RawConfig(); err == nil && raw.CurrentContext == "" && *a.kubeFlags.Context == "" {
			return nil, errNoCluster
		}
	}
	return config, nil
}

func (a *app) client() (*kube.Client, error) {
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	return kube.New(config)
}

// withClient runs a command on the kubeconfig's cluster.
func (a *app) withClient(run func(ctx context.Context, client *kube.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := a.client()
		if err != nil {
			return err
		}
		return run(cmd.Context(), client, args)
	}
}

// namespace is -n, or else the context's own.
func (a *app) namespace() (string, error) {
	namespace, _, err := a.kubeFlags.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

// catalog is the built-in catalog with whatever --catalog adds.
func (a *app) catalog() (*catalog.Catalog, error) { return catalog.Load(a.catalogFile) }
