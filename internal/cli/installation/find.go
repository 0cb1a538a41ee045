// Package installation reaches the store of the lastrites that runs in a
// cluster, with nothing but a kubeconfig.
package installation

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/kube"
)

// The chart puts these on a ClusterRole. A mark on anything namespaced would
// let a tenant pose as the store, and so be handed other tenants' objects.
const (
	releaseLabel   = "lastrites.dev/release"
	namespaceLabel = "lastrites.dev/release-namespace"
)

var clusterRoles = kube.Kind{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "ClusterRole", Resource: "clusterroles"}

// ErrNone means that the cluster has no installation.
var ErrNone = errors.New("lastrites is not installed in this cluster")

// Installation is one release of the chart.
type Installation struct{ Namespace, Release string }

func (i Installation) String() string { return i.Namespace + "/" + i.Release }

func (i Installation) selector() string {
	return "app.kubernetes.io/name=lastrites,app.kubernetes.io/instance=" + i.Release
}

// Parse reads what [Installation.String] writes.
func Parse(text string) (Installation, error) {
	namespace, release, _ := strings.Cut(text, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(release)) > 0 {
		return Installation{}, fmt.Errorf("%.100q is not an installation: write NAMESPACE/RELEASE, such as lastrites/lastrites", text)
	}
	return Installation{Namespace: namespace, Release: release}, nil
}

// Find returns the cluster's only installation, whether or not it is running.
func Find(ctx context.Context, client *kube.Client) (Installation, error) {
	marks, err := client.ListMetadata(ctx, clusterRoles, kube.Query{Labels: releaseLabel + "," + namespaceLabel})
	if err != nil {
		return Installation{}, fmt.Errorf("look for an installation: %w", err)
	}
	var names []string
	for _, mark := range marks {
		names = append(names, mark.Labels[namespaceLabel]+"/"+mark.Labels[releaseLabel])
	}
	switch len(names) {
	case 0:
		return Installation{}, ErrNone
	case 1:
		return Parse(names[0])
	}
	return Installation{}, fmt.Errorf("the cluster has several installations (%s)", strings.Join(names, ", "))
}
