package argocd

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// settings are what the ConfigMap argocd-cm says. It may have gone with Argo CD.
type settings struct {
	found bool
	data  settingsData

	exclusions, inclusions []resourceFilter
	globalProjects         []globalProject
}

type settingsData struct {
	TrackingMethod   string `json:"application.resourceTrackingMethod"`
	InstanceLabelKey string `json:"application.instanceLabelKey"`
	InstallationID   string `json:"installationID"`
	Impersonation    string `json:"application.sync.impersonation.enabled"`
	InClusterEnabled string `json:"cluster.inClusterEnabled"`
	Exclusions       string `json:"resource.exclusions"`
	Inclusions       string `json:"resource.inclusions"`
	GlobalProjects   string `json:"globalProjects"`
}

// globalProject adds its lists to those of the projects that it selects.
type globalProject struct {
	Name     string               `json:"projectName"`
	Selector metav1.LabelSelector `json:"labelSelector"`
}

// resourceFilter is an item of resource.exclusions or resource.inclusions. An empty list matches anything.
type resourceFilter struct {
	Groups   []string `json:"apiGroups"`
	Kinds    []string `json:"kinds"`
	Clusters []string `json:"clusters"`
}

// neverWatched is what Argo CD excludes whatever its settings, and the APIs that adapters serve metrics on, which store nothing.
var neverWatched = []resourceFilter{
	{Groups: []string{"events.k8s.io", "metrics.k8s.io", "*.metrics.k8s.io"}},
	{Groups: []string{""}, Kinds: []string{"Event"}},
	{Groups: []string{"coordination.k8s.io"}, Kinds: []string{"Lease"}},
}

func readSettings(ctx context.Context, cluster related.Kubernetes, namespace string) (s settings, err error) {
	type configMap struct {
		Data settingsData `json:"data"`
	}
	object, err := backend.Find[configMap](ctx, cluster, related.Key{Kind: "ConfigMap", Namespace: namespace, Name: "argocd-cm"})
	if object == nil {
		return s, err
	}
	s.found, s.data = true, object.Fields.Data
	if err := yaml.Unmarshal([]byte(s.data.Exclusions), &s.exclusions); err != nil {
		return s, backend.Refuse("read resource.exclusions of %s: %w", object, err)
	}
	if err := yaml.Unmarshal([]byte(s.data.Inclusions), &s.inclusions); err != nil {
		return s, backend.Refuse("read resource.inclusions of %s: %w", object, err)
	}
	if err := yaml.Unmarshal([]byte(s.data.GlobalProjects), &s.globalProjects); err != nil {
		return s, backend.Refuse("read globalProjects of %s: %w", object, err)
	}
	return s, nil
}

// watches reports whether Argo CD sees a kind in this cluster. With no Kind, it reports whether it may see any of the group.
func (s settings) watches(kind schema.GroupKind) bool {
	for _, filter := range slices.Concat(neverWatched, s.exclusions) {
		if filter.coversGroup(kind.Group) && filter.coversKind(kind.Kind) {
			return false
		}
	}
	for _, filter := range s.inclusions {
		if filter.coversGroup(kind.Group) && (kind.Kind == "" || filter.coversKind(kind.Kind)) {
			return true
		}
	}
	return !slices.ContainsFunc(s.inclusions, resourceFilter.coversCluster)
}

func (f resourceFilter) coversCluster() bool {
	return len(f.Clusters) == 0 || anyGlobMatches(f.Clusters, localServer)
}

func (f resourceFilter) coversGroup(group string) bool {
	return f.coversCluster() && (len(f.Groups) == 0 || anyGlobMatches(f.Groups, group))
}

func (f resourceFilter) coversKind(kind string) bool {
	return len(f.Kinds) == 0 || slices.Contains(f.Kinds, "*") || slices.Contains(f.Kinds, kind)
}
