package openstack_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/openstack"
	"github.com/lastrites/lastrites/workers/workertest"
)

const withVolumes = "rootVolume: {sizeGiB: 1}, additionalBlockDevices: [{name: etcd, sizeGiB: 1, storage: {type: Volume}}]"

// trunk puts a trunk with one subport on a port.
func (s *site) trunk(parent *thing) (trunk, subport *thing) {
	subport = s.add("ports", thing{Name: "vlan-7", DeviceOwner: "trunk:subport"})
	trunk = s.add("trunks", thing{Name: parent.Name, PortID: parent.ID, SubPorts: []link{{PortID: subport.ID}}})
	s.with(func() { subport.DeviceID = trunk.ID })
	return trunk, subport
}

func TestConformance(t *testing.T) {
	t.Parallel()
	workertest.Run(t, func(t *testing.T) workertest.Fixture {
		s := newSite(t)
		n, bystander := s.node(withVolumes), s.node("")
		trunk, subport := s.trunk(n.port)
		root := s.add("volumes", thing{Name: n.server.Name + "-root", Description: "Root volume for " + n.server.Name,
			Attachments: []link{{ServerID: n.server.ID}}})
		own := []*thing{n.server, root, trunk, subport, n.port}
		return workertest.Fixture{
			Handler: openstack.New(), Request: s.task(n.object).Request(),
			Exists: func() bool { return len(s.existing(own...)) > 0 },
			Remove: func() { s.destroy(own...) },
			Verify: func() error {
				if left := s.existing(bystander.server, bystander.port); len(left) < 2 {
					return fmt.Errorf("of another server, only %v is left", left)
				}
				return nil
			},
		}
	})
}

func TestAServerGoesBeforeItsTrunkAndPorts(t *testing.T) {
	bothWays(t, func(s *site, finish func(*capitest.Task)) {
		n := s.node("")
		trunk, subport := s.trunk(n.port)
		s.add("ports", thing{Name: "the user's own", DeviceID: n.server.ID})
		s.boot(n.server.Name + "0")

		task := s.task(n.object)
		assert.Equal(s.t, ids(n.server, trunk, subport, n.port), capitest.IDs(task.Plan()))
		s.requireUnchanged()
		finish(task)
		changes := s.changed()
		assert.Equal(s.t, slices.Concat(did("tag", subport), did("delete", n.server, trunk)), changes[:3])
		assert.ElementsMatch(s.t, did("delete", subport, n.port), changes[3:])
	})
}

func TestAServerIsPendingUntilNovaHasFinished(t *testing.T) {
	s := newSite(t)
	n := s.node("")
	s.with(func() { s.frozen = true })

	task := s.task(n.object)
	assert.Equal(t, ids(n.server), capitest.IDs(task.Expect(workers.Pending).Deleted))
	waiting := task.Expect(workers.Pending)
	assert.Contains(t, waiting.Message, `its state is "deleting"`)
	assert.Empty(t, waiting.Deleted)
	assert.Equal(t, ids(n.server, n.port), capitest.IDs(waiting.Remaining))

	s.with(func() { s.frozen = false })
	assert.Equal(t, ids(n.port), capitest.IDs(s.finish(task).Deleted))
}

func TestAServerThatWasNeverRecordedIsKnownByItsPort(t *testing.T) {
	bothWays(t, func(s *site, finish func(*capitest.Task)) {
		name := testenv.Unique("web") + ".a"
		// Nova's filter ignores case, so these fill the first pages.
		for _, lookalike := range []string{strings.ToUpper(name), "W" + name[1:], name[:len(name)-1] + "A",
			strings.Replace(name, ".", "-", 1), name + "0"} {
			s.boot(lookalike)
		}
		s.add("servers", thing{Name: name, project: neighbour})
		n := s.boot(name)

		finish(s.task(s.OpenStackServer(name, nil, capitest.Identity, "")))
		assert.Equal(s.t, did("delete", n.server, n.port), s.changed())
		s.requireGone(n.server, n.port)
	})
}

func TestANameAloneProvesNothing(t *testing.T) {
	s := newSite(t)
	name := testenv.Unique("db")
	s.add("servers", thing{Name: name})
	task := s.task(s.OpenStackServer(name, nil, capitest.Identity, ""))
	task.ExpectFailure(workers.Refused, "nothing else ties it")

	s.boot(name)
	task.ExpectFailure(workers.Refused, "2 servers are named")
	s.requireUnchanged()
}

func TestAServerThatWasNeverCreatedLeavesVolumesAndPorts(t *testing.T) {
	bothWays(t, func(s *site, finish func(*capitest.Task)) {
		name := testenv.Unique("node")
		for range 2 * pageSize {
			s.add("volumes", thing{Name: name + "-root", Description: "a backup"})
		}
		s.add("volumes", thing{Name: name + "-etcd", Description: "Additional block device for " + name,
			Attachments: []link{{ServerID: "another"}}})
		root := s.add("volumes", thing{Name: name + "-root", Description: "Root volume for " + name})
		port := s.add("ports", thing{Name: name + "-0", Description: portDescription})

		finish(s.task(s.OpenStackServer(name, nil, capitest.Identity, withVolumes)))
		assert.Equal(s.t, did("delete", root, port), s.changed())
		s.requireGone(root, port)
	})
}

func TestAVolumeIsAwaitedWhileCinderWouldRejectItsDeletion(t *testing.T) {
	s := newSite(t)
	name := testenv.Unique("node")
	root := s.add("volumes", thing{Name: name + "-root", Description: "Root volume for " + name})
	s.with(func() { root.Status = "downloading" })
	task := s.task(s.OpenStackServer(name, nil, capitest.Identity, withVolumes))
	assert.Contains(t, task.Expect(workers.Pending).Message, "downloading")

	s.with(func() { root.Status = "error" })
	s.fail("DELETE /cinder", 400, `{"badRequest": {"code": 400, "message": "Invalid volume: must not have snapshots"}}`)
	assert.Equal(t, ids(root), capitest.IDs(task.ExpectFailure(workers.CleanupFailed, "must not have snapshots").Remaining))

	s.recover()
	s.finish(task)
	s.requireGone(root)
}

func TestALooseVolumeIsLeftWhenAnotherNamespaceHasTheSameName(t *testing.T) {
	s := newSite(t)
	name := testenv.Unique("node")
	s.add("volumes", thing{Name: name + "-root", Description: "Root volume for " + name})
	siteOn(t, s.cloud).OpenStackServer(name, nil, capitest.Identity, withVolumes)

	s.task(s.OpenStackServer(name, nil, capitest.Identity, withVolumes)).ExpectFailure(workers.CleanupFailed, "could belong to")
	s.requireUnchanged()
}

func TestNothingFoundIsSaidOnTheRecord(t *testing.T) {
	s := newSite(t)
	result := s.task(s.OpenStackServer(testenv.Unique("node"), nil, capitest.Identity, "")).Expect(workers.Cleaned)
	assert.Contains(t, result.Message, "no server was recorded, and none of its own is named")
}

func TestALockStopsEvenAnAdministratorsLogin(t *testing.T) {
	s := newSite(t)
	s.setLogin(s.login(admin))
	server := s.add("servers", thing{Name: testenv.Unique("node"), project: admin, Locked: true})
	s.task(s.Status(s.OpenStackServer(server.Name, nil, capitest.Identity, ""), "instanceID: %s",
		server.ID)).ExpectFailure(workers.Refused, "is locked")
	s.requireUnchanged()
}

func TestASoftDeletedServerCountsAsGoneAndKeepsItsVolumes(t *testing.T) {
	s := newSite(t)
	n := s.node(withVolumes)
	s.add("volumes", thing{Name: n.server.Name + "-root", Description: "Root volume for " + n.server.Name,
		Attachments: []link{{ServerID: n.server.ID}}})
	s.with(func() { n.server.Status = "SOFT_DELETED" })

	assert.Contains(t, s.finish(s.task(n.object)).Message, "soft-deleted")
	assert.Equal(t, did("delete", n.port), s.changed())
}

func TestAnAddressClaimIsReleasedOnlyAfterItsServer(t *testing.T) {
	s := newSite(t)
	n := s.node("floatingIPPoolRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackFloatingIPPool, name: public}")
	claim := s.Add("IPAddressClaim", n.server.Name+"-floating-ip-address", n.object, "")
	assert.Contains(t, s.task(claim).Expect(workers.Pending).Message, "which uses the address")

	s.finish(s.task(n.object))
	s.Kube.AwaitGone(t, claim)

	owner := s.node("")
	leftover := s.task(s.Add("IPAddressClaim", "leftover", owner.object, ""))
	s.Force(owner.object)
	leftover.Expect(workers.Cleaned)
	s.task(s.Add("IPAddressClaim", "ownerless", nil, "")).ExpectFailure(workers.Refused, "not the address claim")
}

// legacyMachine is a Machine as the provider of 2019 left it.
func (s *site) legacyMachine(server *thing, cloudsSecret string) *kube.Object {
	return s.Kube.Patch(s.t, s.Add(capitest.LegacyMachine, server.Name, nil,
		"providerSpec: {value: {kind: OpenstackProviderSpec, cloudName: main, cloudsSecret: %s}}", cloudsSecret),
		"metadata: {annotations: {openstack-resourceId: %s}}", server.ID)
}

func TestAMachineOf2019LosesItsServerAndThePortsNamedAfterIt(t *testing.T) {
	bothWays(t, func(s *site, finish func(*capitest.Task)) {
		server := s.add("servers", thing{Name: testenv.Unique("old")})
		port := s.add("ports", thing{Name: server.Name, DeviceID: server.ID})
		s.add("ports", thing{Name: "storage", DeviceID: server.ID})

		finish(s.task(s.legacyMachine(server, "{name: cloud-login}")))
		require.Equal(s.t, slices.Concat(did("tag", port), did("delete", server, port)), s.changed())
	})
}
