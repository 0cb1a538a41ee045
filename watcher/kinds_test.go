package watcher_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/watcher"
)

func TestAKindIsFollowedAsItComesAndGoes(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	group := testenv.Unique("test") + ".example.com"
	r := start(t, cluster, watcher.Config{Groups: []string{group}})
	assert.Len(t, r.lines("WARN", "No kind matches"), 1)

	for range 2 {
		widgets := cluster.CRD(t, group, "v1", "Widget", "widgets")
		widget := stuck(t, cluster, widgets, "default")
		r.await(t, widget, deleting)
		r.awaitWatching(t, cluster, widgets)

		cluster.Delete(t, definition(widgets))
		release(t, cluster, widget)
		cluster.AwaitGone(t, definition(widgets))
		r.await(t, widget, deleting, gone)
	}
	assert.Empty(t, r.lines("Cannot watch"))
}

func TestANewServedVersionIsFollowed(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	r, widget := watchStuckWidget(t, cluster)
	widgets := widget.Kind

	serve(t, cluster, widgets, "v2")

	assert.Equal(t, widgets.Group+"/v2", r.await(t, widget, deleting, deleting).Object.APIVersion)
	widget.Kind.Version = "v2"
	release(t, cluster, widget)
	r.await(t, widget, deleting, deleting, gone)
	assert.Empty(t, r.lines("Cannot watch"))
}

func TestAKindThatIsNoLongerServedIsLostAndNotGone(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	r, widget := watchStuckWidget(t, cluster)
	widgets := widget.Kind

	serve(t, cluster, widgets)
	r.await(t, widget, deleting, lost)

	serve(t, cluster, widgets, "v1")
	r.await(t, widget, deleting, lost, deleting)
}

func watchStuckWidget(t *testing.T, cluster *testenv.Cluster) (*recording, *kube.Object) {
	t.Helper()
	widget := stuck(t, cluster, newWidgets(t, cluster), "default")
	r := start(t, cluster, watcher.Config{Groups: []string{widget.Kind.Group}})
	r.await(t, widget, deleting)
	return r, widget
}
