package cli

import (
	"context"
	"errors"

	"github.com/lastrites/lastrites/internal/cli/installation"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/policy/source"
)

// installedPolicies is what the cluster's service goes by: the FinalizerPolicy
// objects, and the chart's policies of the named installation, or of the only one.
func (a *app) installedPolicies(ctx context.Context, client *kube.Client, named string, options policy.Options) ([]policy.Policy, error) {
	objects, err := source.FromCluster(ctx, client, options)
	if err != nil {
		return nil, err
	}
	var found installation.Installation
	if named != "" {
		found, err = installation.Parse(named)
	} else {
		found, err = a.findInstallation(ctx, client)
	}
	if errors.Is(err, installation.ErrNone) {
		return objects, nil
	} else if err != nil {
		return nil, err
	}
	charted, err := found.Policies(ctx, client, options)
	if err != nil {
		return nil, err
	}
	return append(objects, charted...), nil
}
