package cli

import (
	"context"
	"errors"
	"fmt"
	"net"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/cli/installation"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/policy/source"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store"
)

// tunnel leads to the installation that a command is to use. It is nil if the
// flags name another store, or if there is no installation.
func (a *app) tunnel(ctx context.Context, flags *storeFlags, local string) (*store.Tunnel, error) {
	named := flags.flags.Changed("data-dir") || flags.flags.Changed("nats-url")
	switch {
	case named && flags.flags.Changed("installation"):
		return nil, errors.New("give one of --installation, --data-dir and --nats-url")
	case !flags.flags.Changed("installation") && (flags.DataDir != "" || flags.URL != ""):
		return nil, nil
	}
	c, err := a.connect()
	if errors.Is(err, errNoCluster) && flags.Installation == "" {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	found, err := a.findInstallation(ctx, c.client, flags.Installation)
	if errors.Is(err, installation.ErrNone) {
		return nil, nil
	}
	if err != nil && flags.Installation == "" {
		err = fmt.Errorf("%w; give --installation NAMESPACE/RELEASE, or --data-dir %s for this machine's own store", err, safetext.Word(local))
	}
	if err != nil {
		return nil, err
	}
	return &store.Tunnel{
		Name: "the store of the installation " + found.String(),
		Open: func() (net.Conn, error) { return found.Dial(ctx, c.client) },
	}, nil
}

// findInstallation returns the named one, or the only one. It lets someone who may
// not look go on, if the cluster lacks our CRD too. Anyone may see that.
func (a *app) findInstallation(ctx context.Context, client *kube.Client, named string) (installation.Installation, error) {
	if named != "" {
		return installation.Parse(named)
	}
	found, err := installation.Find(ctx, client)
	if !apierrors.IsForbidden(err) {
		return found, err
	}
	kinds, discoveryErr := client.Discover(ctx)
	if _, served := kinds.Find(policy.Kind.GroupKind()); served || discoveryErr != nil {
		return found, err
	}
	a.notef("Assuming that lastrites is not installed here: you may not list ClusterRoles to see, and its CRD is absent.")
	return found, installation.ErrNone
}

// installedPolicies is what the cluster's service goes by: the FinalizerPolicy
// objects, and the chart's policies of the named installation, or of the only one.
func (a *app) installedPolicies(ctx context.Context, client *kube.Client, named string, options policy.Options) ([]policy.Policy, error) {
	objects, err := source.FromCluster(ctx, client, options)
	if err != nil {
		return nil, err
	}
	found, err := a.findInstallation(ctx, client, named)
	if errors.Is(err, installation.ErrNone) {
		return objects, nil
	}
	if err != nil {
		return nil, err
	}
	charted, err := found.Policies(ctx, client, options)
	return append(objects, charted...), err
}
