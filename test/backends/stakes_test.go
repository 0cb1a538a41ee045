package backends_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
)

func TestExplainThePlanAndTheOrphanNameWhatIsAtStake(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	const server = "7f3a5c1e-0000-4000-8000-000000000001"
	// No handler can finish any of these.
	for name, build := range map[string]func(*testing.T) *kube.Object{
		server: func(t *testing.T) *kube.Object {
			fleet := capitest.NewFleet(t, cluster)
			return fleet.Status(fleet.OpenStackServer("worker", nil, capitest.Identity, ""), "instanceID: %s", server)
		},
		"tfstate-default-network": func(t *testing.T) *kube.Object { return backendtest.NewStack(t, cluster).Object("network", "") },
		"elsewhere/slot4": func(t *testing.T) *kube.Object {
			return backendtest.NewRack(t, cluster, cluster.Namespace(t)).Machine("metal", nil, `providerID: "tinkerbell://elsewhere/slot4"`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			object := build(t)
			cluster.Delete(t, object)
			records := newStore(t, cluster)
			assert.Contains(t, cluster.Lastrites(t, "explain", object.Kind.String()+"/"+object.Name, "-n", object.Namespace).Stdout, name)
			assert.Contains(t, records.resolve(object, "", "--strip", "--dry-run").Stdout, name)

			succeeded(t, records.resolve(object, "", "--strip", "--yes"))
			orphans := records.orphans()
			require.Len(t, orphans, 1)
			assert.Contains(t, string(orphans[0]), name)
		})
	}
}
