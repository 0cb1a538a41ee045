package openstack_test

import (
	"encoding/base64"
	"fmt"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/openstack"
)

const (
	createdBy         = "Created by cluster-api-provider-openstack cluster "
	portDescription   = createdBy + capitest.ClusterName
	projectAnnotation = "lastrites.dev/openstack-project"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// site is a namespace, a cloud, and the Secret that joins them.
type site struct {
	*capitest.Fleet
	*cloud
	t      *testing.T
	secret *kube.Object
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return siteOn(t, newCloud(t, httptest.NewServer))
}

func siteOn(t *testing.T, c *cloud) *site {
	fleet := capitest.NewFleet(t, testenv.SharedCluster(t))
	return &site{Fleet: fleet, cloud: c, t: t, secret: fleet.Credentials(c.login(tenant))}
}

func (s *site) setLogin(cloudsYAML string) {
	s.Kube.Patch(s.t, s.secret, "data: {clouds.yaml: %s}", base64.StdEncoding.EncodeToString([]byte(cloudsYAML)))
}

func (s *site) task(object *kube.Object) *capitest.Task { return s.Delete(object, openstack.New(), "") }

// node is a running server with one port, and its OpenStackServer.
type node struct {
	object       *kube.Object
	server, port *thing
}

// boot creates a server and its port as the provider would.
func (s *site) boot(name string) node {
	server := s.add("servers", thing{Name: name})
	return node{server: server, port: s.add("ports", thing{Name: name + "-0", Description: portDescription, DeviceID: server.ID})}
}

// node has a name of its own, because claims are looked for in every namespace.
func (s *site) node(spec string) node {
	n := s.boot(testenv.Unique("node"))
	n.object = s.record(s.OpenStackServer(n.server.Name, nil, capitest.Identity, "%s", spec), n)
	return n
}

func (s *site) record(object *kube.Object, n node) *kube.Object {
	return s.Status(object, "instanceID: %s, resources: {ports: [{id: %s}]}", n.server.ID, n.port.ID)
}

// finish calls the handler until it answers cleaned, and gathers what it deleted.
func (s *site) finish(task *capitest.Task) workers.Result {
	s.t.Helper()
	var deleted []workers.Resource
	for range 20 {
		result, err := task.Attempt()
		require.NoError(s.t, err)
		deleted = append(deleted, result.Deleted...)
		if result.Outcome == workers.Cleaned {
			require.Empty(s.t, result.Remaining)
			result.Deleted = deleted
			return result
		}
	}
	s.t.Fatal("the handler still answers pending")
	return workers.Result{}
}

// finishInterrupted loses the reply to every write, so that the cleanup starts
// afresh after each of its steps.
func (s *site) finishInterrupted(task *capitest.Task) {
	s.t.Helper()
	s.with(func() { s.lossy = true })
	for range 50 {
		result, err := task.Attempt()
		if err != nil {
			capitest.RequireFailure(s.t, err, workers.CleanupFailed, "status 504")
		} else if result.Outcome == workers.Cleaned {
			return
		}
	}
	s.t.Fatal("the handler makes no progress")
}

// bothWays runs a test with a cleanup that runs through and with one that is interrupted.
func bothWays(t *testing.T, test func(s *site, finish func(*capitest.Task))) {
	t.Parallel()
	t.Run("undisturbed", func(t *testing.T) {
		s := newSite(t)
		test(s, func(task *capitest.Task) { s.finish(task) })
	})
	t.Run("interrupted after every step", func(t *testing.T) {
		s := newSite(t)
		test(s, s.finishInterrupted)
	})
}

func (s *site) requireGone(things ...*thing) {
	s.t.Helper()
	require.Empty(s.t, s.existing(things...))
}

func (s *site) requireKept(things ...*thing) {
	s.t.Helper()
	require.Equal(s.t, things, s.existing(things...))
}

func (s *site) requireUnchanged() {
	s.t.Helper()
	require.Empty(s.t, s.changed())
}

func did(verb string, things ...*thing) []string {
	var changes []string
	for _, t := range things {
		changes = append(changes, verb+" "+t.String())
	}
	return changes
}

func ids(things ...*thing) []string {
	var list []string
	for _, t := range things {
		list = append(list, t.ID)
	}
	return list
}

var addresses atomic.Int32

func (s *site) floatingIP(description, portID string) *thing {
	address := fmt.Sprintf("2001:db8::%x", addresses.Add(1))
	return s.add("floatingips", thing{Name: address, Address: address, Description: description, PortID: portID})
}
