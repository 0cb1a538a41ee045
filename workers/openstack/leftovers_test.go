package openstack_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/openstack"
)

// disk is the additional block device of withVolumes.
func (s *site) disk(server *thing, attachments ...link) *thing {
	description := "Additional block device for " + server.Name
	return s.add("volumes", thing{Name: server.Name + "-etcd", Description: description, Attachments: attachments})
}

// failure calls the handler until it stops answering pending, which must be with an error.
func (s *site) failure(task *capitest.Task, reason workers.Reason, text string) workers.Result {
	s.t.Helper()
	for range 20 {
		if result, err := task.Attempt(); err != nil || result.Outcome != workers.Pending {
			capitest.RequireFailure(s.t, err, reason, text)
			return result
		}
	}
	s.t.Fatal("the handler still answers pending")
	return workers.Result{}
}

func TestADetachedVolumeStays(t *testing.T) {
	bothWays(t, func(s *site, finish func(*capitest.Task)) {
		for _, recorded := range []bool{true, false} {
			n := s.boot(testenv.Unique("node"))
			machine := s.OpenStackMachine(n.server.Name, nil, "identityRef: %s, %s", capitest.Identity, withVolumes)
			object := s.OpenStackServer(n.server.Name, machine, capitest.Identity, withVolumes)
			if recorded {
				s.record(object, n)
			}
			volume := s.disk(n.server)

			task := s.task(object)
			assert.Equal(s.t, ids(n.server, n.port), capitest.IDs(task.Plan()))
			finish(task)
			assert.Contains(s.t, task.Expect(workers.Cleaned).Message, "left volume "+volume.ID)
			s.Force(object)
			finish(s.task(machine))
			s.requireGone(n.server, n.port)
			s.requireKept(volume)
		}
	})
}

func TestRetryLeavesAVolumeThatWasDetachedAfterTheStrip(t *testing.T) {
	s := newSite(t)
	n := s.boot(testenv.Unique("node"))
	volume := s.disk(n.server, link{ServerID: n.server.ID})
	object := s.OpenStackServer(n.server.Name, nil, capitest.Identity, withVolumes)
	task := s.task(object)
	request, orphans := task.Request(), task.Plan()
	require.Contains(t, capitest.IDs(orphans), volume.ID)
	s.Force(object)
	s.with(func() { volume.Attachments, volume.Status = nil, "available" })

	for range 2 {
		s.requireRetried(func() (workers.Result, error) {
			return openstack.New().(capability.Retrier).Retry(t.Context(), request, orphans)
		})
		s.requireGone(n.server, n.port)
		s.requireKept(volume)
	}
}

func TestAServiceMissingFromTheCatalogIsNotEmpty(t *testing.T) {
	s := newSite(t)
	s.with(func() { s.without = []string{"volumev3", "load-balancer"} })
	server := s.OpenStackServer(testenv.Unique("node"), nil, capitest.Identity, withVolumes)
	s.task(server).ExpectFailure(workers.Refused, "Cinder is not in the catalog")
	s.Force(server)
	s.task(s.OpenStackCluster(nil, managed)).ExpectFailure(workers.Refused, "Octavia is not in the catalog")
	s.requireUnchanged()

	s.finish(s.task(s.node("").object))
	plain := siteOn(t, s.cloud)
	task := plain.task(plain.OpenStackCluster(nil, ""))
	task.Expect(workers.Cleaned)
	s.with(func() { s.without = []string{"network"} })
	task.ExpectFailure(workers.Refused, "Neutron is not in the catalog")
}

func TestAnotherNamespaceCannotHideAServer(t *testing.T) {
	s := newSite(t)
	n, others := s.boot(testenv.Unique("node")), siteOn(t, s.cloud)
	task := s.task(s.OpenStackServer(n.server.Name, nil, capitest.Identity, ""))
	requireRival := func(kind string) {
		result := task.ExpectFailure(workers.Refused, kind+" "+others.Namespace)
		assert.Equal(t, ids(n.server, n.port), capitest.IDs(result.Remaining))
	}

	for _, name := range []string{"stranger", n.server.Name} {
		rival := others.OpenStackMachine(name, nil, `providerID: "openstack:///%s"`, n.server.ID)
		requireRival("OpenStackMachine")
		others.Force(rival)
	}
	others.record(others.OpenStackServer("stranger", nil, capitest.Identity, ""), n)
	requireRival("OpenStackServer")
	s.requireUnchanged()
}

func (s *site) clusterAddress(portID string) *thing {
	return s.floatingIP(createdBy+s.Namespace+"-"+capitest.ClusterName, portID)
}

func TestTheBastionsUnrecordedAddressGoesBeforeIt(t *testing.T) {
	t.Parallel()
	t.Run("with an OpenStackServer", func(t *testing.T) {
		s := newSite(t)
		n, cluster := s.boot(capitest.ClusterName+"-bastion"), s.OpenStackCluster(nil, "")
		bastion := s.record(s.OpenStackServer(n.server.Name, cluster, capitest.Identity, ""), n)
		address := s.clusterAddress(n.port.ID)
		s.floatingIP("the user's own", n.port.ID)

		assert.Contains(t, capitest.IDs(s.task(cluster).Expect(workers.Pending).Deleted), address.Address)
		assert.NotNil(t, s.Kube.Get(t, bastion).DeletionTimestamp)
		assert.Equal(t, did("delete", address), s.changed())
	})
	t.Run("without", func(t *testing.T) {
		s := newSite(t)
		n := s.boot(capitest.ClusterName + "-bastion")
		address := s.clusterAddress(n.port.ID)
		s.finish(s.task(s.Status(s.OpenStackCluster(nil, ""), "bastion: {id: %s, resources: {ports: [{id: %s}]}}", n.server.ID, n.port.ID)))
		assert.Equal(t, did("delete", address, n.server, n.port), s.changed())
	})
}

func TestAnAddressKnownOnlyByItsDescriptionStopsTheRelease(t *testing.T) {
	s := newSite(t)
	e, address := s.build(), s.clusterAddress("")
	task := s.task(s.recordEstate(s.OpenStackCluster(nil, managed), e))
	assert.Equal(t, []string{address.Address}, capitest.IDs(s.failure(task, workers.Refused, "only its description").Remaining))
	assert.Equal(t, e.teardown(), s.changed())

	s.with(func() { address.Description = "ours now" })
	task.Expect(workers.Cleaned)
}

func TestABastionThatWasNeverRecordedIsLookedFor(t *testing.T) {
	s := newSite(t)
	n := s.boot(capitest.ClusterName + "-bastion")
	task := s.task(s.OpenStackCluster(nil, "bastion: {spec: {flavor: {id: small}, image: {filter: {name: empty}}}}"))
	task.ExpectFailure(workers.Refused, n.server.ID)
	s.destroy(n.server, n.port)
	task.Expect(workers.Cleaned)
}

func TestALentLoginKeepsItsRegion(t *testing.T) {
	s := newSite(t)
	operators, n := siteOn(t, s.cloud), s.boot(testenv.Unique("node"))
	object := s.record(s.OpenStackServer(n.server.Name, nil, "{name: lost, cloudName: main, region: one}", ""), n)
	task := s.Delete(object, openstack.New(), operators.lending(s.Namespace))

	operators.setLogin(s.login(tenant) + "    region_name: two\n")
	task.ExpectFailure(workers.Refused, `are for region "two"`)
	s.requireUnchanged()

	operators.setLogin(s.login(tenant) + "    region_name: one\n")
	s.finish(task)
	s.requireGone(n.server)
}

// deadWebhook rejects every patch of one kind.
type deadWebhook struct {
	related.Kubernetes
	kind string
}

func (w deadWebhook) Patch(ctx context.Context, object, patch json.RawMessage) (json.RawMessage, error) {
	var head struct{ Kind string }
	if json.Unmarshal(object, &head) == nil && head.Kind == w.kind {
		return nil, errors.New("failed calling webhook")
	}
	return w.Kubernetes.Patch(ctx, object, patch)
}

func TestNothingIsDeletedUntilTheEvidenceIsKept(t *testing.T) {
	s := newSite(t)
	s.with(func() { s.archived = true })
	n := s.boot(testenv.Unique("node"))
	machine := s.Status(s.OpenStackMachine(n.server.Name, nil, "identityRef: "+capitest.Identity), "instanceID: %s", n.server.ID)
	server := s.record(s.OpenStackServer(n.server.Name, machine, capitest.Identity, ""), n)
	task := s.task(server)

	for _, kind := range []string{"OpenStackMachine", "OpenStackServer"} {
		request := task.Request()
		request.Kubernetes = deadWebhook{request.Kubernetes, kind}
		result, err := openstack.New().Clean(t.Context(), request)
		require.ErrorContains(t, err, "failed calling webhook")
		assert.Equal(t, ids(n.server, n.port), capitest.IDs(result.Remaining))
		s.requireUnchanged()
	}

	s.finish(task)
	task.Expect(workers.Cleaned)
	s.Force(server)
	s.task(machine).Expect(workers.Cleaned)
}

// breakDown puts a load balancer in ERROR, where Octavia changes none of its members.
func (s *site) breakDown(e estate) {
	s.with(func() {
		e.balancer.Provisioning = "ERROR"
		s.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method != http.MethodDelete || !strings.Contains(r.URL.Path, "/members/") {
				return false
			}
			api{service: "octavia"}.fault(http.StatusConflict, "Load Balancer is immutable and cannot be updated.").send(w)
			return true
		}
	})
}

func TestALoadBalancerInErrorKeepsNoServerRunning(t *testing.T) {
	s := newSite(t)
	e, n, cluster := s.build(), s.boot(testenv.Unique("control")), s.Cluster()
	s.recordEstate(s.OpenStackCluster(cluster, managed), e)
	member := s.member(e, 0, n.server.Name)
	machine := s.Status(s.controlPlaneMachine(n.server.Name), "instanceID: %s", n.server.ID)
	server := s.record(s.OpenStackServer(n.server.Name, machine, capitest.Identity, ""), n)
	s.breakDown(e)

	task := s.task(machine)
	task.Expect(workers.Pending)
	require.NotNil(t, s.Kube.Get(t, server).DeletionTimestamp)
	s.Force(server)
	assert.Equal(t, ids(member), capitest.IDs(s.failure(task, workers.Refused, "is in ERROR").Remaining))
	s.requireGone(n.server, n.port)

	s.Kube.Delete(t, cluster)
	assert.Contains(t, task.Expect(workers.Cleaned).Message, "goes with load balancer")
}
