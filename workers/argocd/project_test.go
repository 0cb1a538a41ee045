package argocd

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/related"
)

func parsed[T any](t *testing.T, text string) (value T) {
	require.NoError(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

func TestWhatAProjectPermits(t *testing.T) {
	const everywhere = "destinations: [{server: '*', namespace: '*'}]"
	web := related.Key{Group: "apps", Kind: "Deployment", Namespace: "team-a", Name: "web"}
	namespace := related.Key{Kind: "Namespace", Name: "team-a"}
	for _, c := range []struct {
		spec   string
		object related.Key
		want   bool
	}{
		{"", web, false},
		{everywhere, web, true},
		{"destinations: [{name: in-cluster, namespace: 'team-{a,b}'}]", web, true},
		{"destinations: [{server: 'https://*', namespace: 'team-?'}]", web, true},
		{"destinations: [{server: 'https://edge', namespace: '*'}]", web, false},
		{"destinations: [{server: '*', namespace: 'team-['}]", web, false},
		{"destinations: [{server: '*'}]", web, false},
		{"destinations: [{server: '*', namespace: '!kube-system'}]", web, true},
		{"destinations: [{server: '*', namespace: '*'}, {server: '*', namespace: '!team-*'}]", web, false},
		{"destinations: [{server: '*', namespace: '*'}, {server: 'https://edge', namespace: '!team-*'}]", web, true},
		{"destinations: [{server: '*', namespace: '*'}, {server: '!https://kubernetes.*', namespace: team-a}]", web, false},
		{"destinations: [{server: '*', namespace: '*'}, {server: '!https://kubernetes.*', namespace: team-b}]", web, true},
		{"destinations: [{server: '*', namespace: '*'}, {name: '!in-cluster', namespace: team-b}]", web, false},
		{everywhere + ", namespaceResourceWhitelist: []", web, false},
		{everywhere + ", namespaceResourceWhitelist: [{group: '', kind: '*'}]", web, false},
		{everywhere + ", namespaceResourceWhitelist: [{group: '*', kind: 'Deploy*'}]", web, true},
		{everywhere + ", namespaceResourceBlacklist: [{group: apps, kind: Deployment}]", web, false},
		{everywhere, namespace, false},
		{"clusterResourceWhitelist: [{group: '', kind: Namespace, name: 'team-*'}]", namespace, true},
		{"clusterResourceWhitelist: [{group: '', kind: Namespace, name: 'kube-*'}]", namespace, false},
		{"clusterResourceWhitelist: [{group: '*', kind: '*'}], clusterResourceBlacklist: [{group: '', kind: Namespace}]", namespace, false},
	} {
		p := parsed[project](t, "{"+c.spec+"}")
		assert.Equal(t, c.want, p.permits(c.object, registration{name: localName, server: localServer}), "%s in {%s}", c.object.Kind, c.spec)
	}
}

func TestAKindThatCannotBeListedMattersOnlyIfItMayBePermitted(t *testing.T) {
	group, clusterScoped := related.Gap{Group: "x.io"}, related.Gap{Group: "x.io", Kind: "Disk"}
	namespaced := related.Gap{Group: "x.io", Kind: "Disk", Namespaced: true}
	for _, c := range []struct {
		spec string
		gap  related.Gap
		want bool
	}{
		{"", group, true},
		{"", namespaced, true},
		{"", clusterScoped, false},
		{"clusterResourceWhitelist: [{group: x.io, kind: Disk, name: one}]", clusterScoped, true},
		{"namespaceResourceWhitelist: [{group: x.io, kind: Other}]", group, true},
		{"namespaceResourceWhitelist: [{group: x.io, kind: Other}]", namespaced, false},
		{"namespaceResourceBlacklist: [{group: x.io, kind: Disk}]", group, true},
		{"namespaceResourceBlacklist: [{group: x.io, kind: '*'}]", group, false},
	} {
		p := parsed[project](t, "{"+c.spec+"}")
		assert.Equal(t, c.want, p.mayPermit(c.gap), "%+v in {%s}", c.gap, c.spec)
	}
}

func TestWhatArgoCDWatches(t *testing.T) {
	for _, c := range []struct {
		excluded, included, kind string
		want                     bool
	}{
		{"", "", "Disk", true},
		{"[{apiGroups: ['*.io']}]", "", "Disk", false},
		{"[{apiGroups: ['*.io'], clusters: ['https://edge']}]", "", "Disk", true},
		{"[{kinds: [Disk]}]", "", "", true},
		{"[{kinds: [Disk]}]", "[{kinds: [Disk]}]", "Disk", false},
		{"", "[{kinds: [Disk]}]", "Disk", true},
		{"", "[{kinds: [Other]}]", "Disk", false},
		{"", "[{kinds: [Other]}]", "", true},
		{"", "[{kinds: [Other], clusters: ['https://edge']}]", "Disk", true},
	} {
		s := settings{exclusions: parsed[[]resourceFilter](t, c.excluded), inclusions: parsed[[]resourceFilter](t, c.included)}
		assert.Equal(t, c.want, s.watches(schema.GroupKind{Group: "x.io", Kind: c.kind}), "%+v", c)
	}
}
