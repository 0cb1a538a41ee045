package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/diagnose"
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

// cluster is what the kubeconfig reaches.
type cluster struct {
	client *kube.Client
	// namespace is -n, or else the context's own.
	namespace string
}

func (a *app) connect() (c cluster, err error) {
	config, err := a.restConfig()
	if err != nil {
		return c, err
	}
	c.namespace, _, err = a.kubeFlags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return c, err
	}
	c.client, err = kube.New(config)
	return c, err
}

// scope is empty with -A.
func (c cluster) scope(everywhere bool) string {
	if everywhere {
		return ""
	}
	return c.namespace
}

type runFunc = func(*cobra.Command, []string) error

// runWith runs a command on what open returns.
func runWith[T any](open func() (T, error), run func(ctx context.Context, opened T, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		opened, err := open()
		if err != nil {
			return err
		}
		return run(cmd.Context(), opened, args)
	}
}

// catalog is the built-in catalog with whatever --catalog adds.
func (a *app) catalog() (*catalog.Catalog, error) { return catalog.Load(a.catalogFile) }

// diagnoser is a cluster, with the means to say why things in it are stuck.
type diagnoser struct {
	cluster
	diagnose.Diagnoser
}

// diagnoser writes remedies that reach the same cluster, as the same user, as this command does.
func (a *app) diagnoser() (d diagnoser, err error) {
	known, err := a.catalog()
	if err != nil {
		return d, err
	}
	d.cluster, err = a.connect()
	d.Diagnoser = diagnose.Diagnoser{Client: d.client, Catalog: known, Command: a.name, Flags: a.clusterFlags()}
	if a.catalogFile != "" {
		d.OwnFlags = []string{"--catalog=" + a.catalogFile}
	}
	return d, err
}

// clusterFlags have another command reach the same cluster, as the same user. None holds a credential.
func (a *app) clusterFlags() (flags []string) {
	add := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				flags = append(flags, "--"+name+"="+value)
			}
		}
	}
	add("kubeconfig", *a.kubeFlags.KubeConfig)
	add("context", *a.kubeFlags.Context)
	add("cluster", *a.kubeFlags.ClusterName)
	add("server", *a.kubeFlags.APIServer)
	add("user", *a.kubeFlags.AuthInfoName)
	add("as", *a.kubeFlags.Impersonate)
	add("as-uid", *a.kubeFlags.ImpersonateUID)
	add("as-group", *a.kubeFlags.ImpersonateGroup...)
	return flags
}

// splitTarget takes TYPE/NAME or TYPE NAME.
func splitTarget(args []string) (typeName, name string, err error) {
	words := strings.Split(strings.Join(args, "/"), "/")
	if len(words) != 2 || words[0] == "" || words[1] == "" {
		return "", "", errors.New("name one object, as TYPE/NAME or TYPE NAME: for example namespace/staging, or pvc data -n orders")
	}
	return words[0], words[1], nil
}
