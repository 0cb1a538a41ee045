// Package installation reaches the store and the policies of the lastrites that runs in a
// cluster, with nothing but a kubeconfig.
package installation

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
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

const policyKey = "policies.yaml"

var configMaps = kube.Kind{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true}

// Policies reads the chart's `policies`, which the service has as its file.
func (i Installation) Policies(ctx context.Context, client *kube.Client, options policy.Options) ([]policy.Policy, error) {
	listed, err := client.List(ctx, configMaps, kube.Query{Namespace: i.Namespace, Labels: i.selector()})
	if err != nil {
		return nil, fmt.Errorf("read the policies of the installation %s: %w", i, err)
	}
	var policies []policy.Policy
	for _, object := range listed {
		var files corev1.ConfigMap
		if err := object.Decode(&files); err != nil {
			return nil, err
		}
		text, has := files.Data[policyKey]
		if !has {
			continue
		}
		parsed, err := policy.Parse("the installation "+i.String(), []byte(text), options)
		if err != nil {
			return nil, err
		}
		policies = append(policies, parsed...)
	}
	return policies, nil
}
