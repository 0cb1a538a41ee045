package watcher_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/watcher"
)

func TestScope(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	widgets := newWidgets(t, cluster)
	team := testenv.Unique("team")
	a, b := team+"-a", team+"-b"
	names := map[string]string{}
	name := func(name string, object *kube.Object) { names[string(object.UID)] = name }
	for short, namespace := range map[string]string{"a": a, "b": b} {
		object := cluster.Create(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", namespace)
		name("map-"+short, stuck(t, cluster, configMaps, namespace))
		name("widget-"+short, stuck(t, cluster, widgets, namespace))
		name(short, object)
		cluster.Delete(t, object)
	}
	name("role", stuck(t, cluster, clusterRoles, ""))

	for _, c := range []struct {
		name   string
		config watcher.Config
		want   []string
	}{
		{"the default is everything", watcher.Config{}, []string{"a", "b", "map-a", "map-b", "widget-a", "widget-b", "role"}},
		{
			"a named namespace leaves out the cluster scope but for itself",
			watcher.Config{Namespaces: []string{a, " " + a}}, []string{"a", "map-a", "widget-a"},
		},
		{
			"an exclusion beats a pattern",
			watcher.Config{Namespaces: []string{team + "-*"}, ExcludeNamespaces: []string{"*-a"}}, []string{"b", "map-b", "widget-b"},
		},
		{
			"an exclusion beats a name",
			watcher.Config{Namespaces: []string{a, b}, ExcludeNamespaces: []string{b}}, []string{"a", "map-a", "widget-a"},
		},
		{
			"an exclusion alone keeps the cluster scope",
			watcher.Config{ExcludeNamespaces: []string{a, team}}, []string{"b", "map-b", "widget-b", "role"},
		},
		{"a group pattern selects its kinds", watcher.Config{Groups: []string{"*.k8s.io"}}, []string{"role"}},
		{
			"the core group can be excluded",
			watcher.Config{Groups: []string{"*"}, ExcludeGroups: []string{"core", "*.k8s.io"}}, []string{"widget-a", "widget-b"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := start(t, cluster, c.config)
			testenv.Eventually(t, func(ct *assert.CollectT) {
				var got []string
				for _, report := range recorded(r, &r.calls, func(report call) bool { return names[report.Object.UID] != "" }) {
					got = append(got, names[report.Object.UID])
				}
				assert.ElementsMatch(ct, c.want, got)
			})
		})
	}
}

func TestABadConfigIsRefused(t *testing.T) {
	t.Parallel()
	for message, config := range map[string]watcher.Config{
		`"a,b" can match no namespace`:     {Namespaces: []string{"a,b"}},
		`"" can match no namespace`:        {ExcludeNamespaces: []string{""}},
		`"apps/v1" can match no API group`: {Groups: []string{"apps/v1"}},
		`the only wildcard is "*"`:         {Namespaces: []string{"team-[ab]"}},
		"also excluded":                    {Namespaces: []string{"a"}, ExcludeNamespaces: []string{"*"}},
	} {
		config.REST = &rest.Config{}
		_, err := watcher.New(config, &recording{})
		require.ErrorContains(t, err, message)
	}
	_, err := watcher.New(watcher.Config{}, &recording{})
	require.ErrorContains(t, err, "REST config")
}

func TestNamedNamespacesNeedNoRightsOutsideThem(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	user, a, b := testenv.Unique("tenant"), cluster.Namespace(t), cluster.Namespace(t)
	tenant := cluster.As(t, user)
	for _, namespace := range []string{a, b} {
		grant(t, cluster, user, namespace, reading("*", "*"))
		awaitListable(t, tenant, configMaps, namespace)
	}
	group := testenv.Unique("test") + ".example.com"
	r := start(t, tenant, watcher.Config{Namespaces: []string{a, b}, Groups: []string{"core", group}})

	r.await(t, stuck(t, cluster, configMaps, a), deleting)
	r.await(t, stuck(t, cluster, configMaps, b), deleting)
	r.awaitLine(t, "WARN", "Cannot watch CRDs")
	r.awaitLine(t, "WARN", "resource=namespaces")

	widgets := cluster.CRD(t, group, "v1", "Widget", "widgets")
	r.await(t, stuck(t, cluster, widgets, b), deleting)
	assert.Len(t, r.lines("WARN", "Cannot"), 2)
	assert.NoError(t, r.Healthy())
}

func TestAKindThatOnlyShowsAnothersObjectsIsLeftOut(t *testing.T) {
	t.Parallel()
	w, err := watcher.New(watcher.Config{REST: &rest.Config{}}, &recording{})
	require.NoError(t, err)
	assert.True(t, w.Covers(events.ObjectReference{APIVersion: "v1", Kind: "Namespace", Name: "shop"}))
	assert.False(t, w.Covers(events.ObjectReference{APIVersion: "project.openshift.io/v1", Kind: "Project", Name: "shop"}))
	assert.True(t, w.Covers(events.ObjectReference{APIVersion: "example.com/v1", Kind: "Project", Name: "shop"}))
}
