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
	client, err := a.client()
	if errors.Is(err, errNoCluster) && flags.Installation == "" {
		return nil, nil
	} else if err != nil {
		return nil, err
	}

	var found installation.Installation
	if flags.Installation != "" {
		found, err = installation.Parse(flags.Installation)
	} else if found, err = a.findInstallation(ctx, client); errors.Is(err, installation.ErrNone) {
		return nil, nil
	} else if err != nil {
		err = fmt.Errorf("%w; give --installation NAMESPACE/RELEASE, or --data-dir %s for this machine's own store", err, safetext.Word(local))
	}
	if err != nil {
		return nil, err
	}
	return &store.Tunnel{
		Name: "the store of the installation " + found.String(),
		Open: func() (net.Conn, error) { return found.Dial(ctx, client) },
	}, nil
}

// findInstallation lets someone who may not look go on, if the cluster lacks
// our CRD too. Anyone may see that.
func (a *app) findInstallation(ctx context.Context, client *kube.Client) (installation.Installation, error) {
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
