package openstack_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
)

const managed = "managedSubnets: [{cidr: 10.6.0.0/24}], apiServer: {managedLoadBalancer: {enabled: true}}"

// estate is what the provider creates for an OpenStackCluster.
type estate struct {
	network, router, plug, balancer, address *thing
	groups                                   []*thing
}

func (s *site) build() estate {
	resourceName := s.Namespace + "-" + capitest.ClusterName
	name, description := "k8s-clusterapi-cluster-"+resourceName, createdBy+resourceName
	e := estate{network: s.add("networks", thing{Name: name}), router: s.add("routers", thing{Name: name, Description: description})}
	s.add("subnets", thing{Name: name, Description: description, NetworkID: e.network.ID})
	s.add("ports", thing{Name: "dhcp", NetworkID: e.network.ID, DeviceID: "agent", DeviceOwner: "network:dhcp"})
	vip := s.add("ports", thing{Name: "vip", NetworkID: e.network.ID, DeviceID: "lb", DeviceOwner: "Octavia"})
	e.plug = s.add("ports", thing{Name: "gateway", NetworkID: e.network.ID, DeviceID: e.router.ID, DeviceOwner: "network:router_interface"})
	e.balancer = s.add("loadbalancers", thing{
		Name: name + "-kubeapi", Description: description, VIPPortID: vip.ID,
		Pools: []link{{ID: string(uuid.NewUUID())}, {ID: string(uuid.NewUUID())}},
	})
	e.address = s.floatingIP(description, vip.ID)
	for _, role := range []string{"controlplane", "worker"} {
		e.groups = append(e.groups, s.add("security_groups",
			thing{Name: "k8s-cluster-" + resourceName + "-secgroup-" + role, Description: "Cluster API managed group"}))
	}
	return e
}

func (s *site) recordEstate(object *kube.Object, e estate) *kube.Object {
	return s.Status(object, `network: {id: %s, name: a}, router: {id: %s, name: a},
		apiServerManagedLoadBalancer: {id: %s, name: a, ip: "%s", internalIP: 10.6.0.2},
		controlPlaneSecurityGroup: {id: %s, name: a}, workerSecurityGroup: {id: %s, name: a}`,
		e.network.ID, e.router.ID, e.balancer.ID, e.address.Address, e.groups[0].ID, e.groups[1].ID)
}

func (e estate) teardown(strays ...*thing) []string {
	return slices.Concat(did("delete", e.address, e.balancer), did("unplug", e.plug), did("delete", e.router),
		did("delete", strays...), did("delete", e.network), did("delete", e.groups...))
}

func TestAClusterGoesFromTheOutsideIn(t *testing.T) {
	bothWays(t, func(s *site, finish func(*capitest.Task)) {
		e := s.build()
		stray := s.add("ports", thing{Name: "lost-0", Description: portDescription, NetworkID: e.network.ID})
		s.floatingIP("the user's own", "")
		siteOn(s.t, s.cloud).build()

		finish(s.task(s.recordEstate(s.OpenStackCluster(nil, managed), e)))
		assert.Equal(s.t, e.teardown(stray), s.changed())
	})
}

func TestAClusterThatLostItsStatusIsKnownByNamesAndDescriptions(t *testing.T) {
	bothWays(t, func(s *site, finish func(*capitest.Task)) {
		e := s.build()
		s.add("networks", thing{Name: e.network.Name, project: neighbour})
		finish(s.task(s.OpenStackCluster(nil, managed)))
		assert.Equal(s.t, e.teardown(), s.changed())
	})
}

func TestAClusterSparesWhatTheUserBrought(t *testing.T) {
	t.Parallel()
	t.Run("a router and an address", func(t *testing.T) {
		s := newSite(t)
		e := s.build()
		object := s.OpenStackCluster(nil, `managedSubnets: [{cidr: 10.6.0.0/24}], router: {id: %s},
			apiServer: {floatingIP: "%s", managedLoadBalancer: {enabled: true}}`, e.router.ID, e.address.Address)
		s.finish(s.task(s.recordEstate(object, e)))
		s.requireKept(e.router, e.address)
		s.requireGone(e.balancer, e.plug, e.network)
	})
	t.Run("a network", func(t *testing.T) {
		s := newSite(t)
		e := s.build()
		s.finish(s.task(s.recordEstate(s.OpenStackCluster(nil, "network: {id: %s}", e.network.ID), e)))
		s.requireKept(e.router, e.plug, e.network)
		s.requireGone(e.groups...)
	})
	t.Run("a port", func(t *testing.T) {
		s := newSite(t)
		e := s.build()
		port := s.add("ports", thing{Name: capitest.ClusterName + "-database", NetworkID: e.network.ID})
		task := s.task(s.recordEstate(s.OpenStackCluster(nil, managed), e))
		task.Expect(workers.Pending)
		result := task.ExpectFailure(workers.CleanupFailed, "NetworkInUse")
		assert.Equal(t, ids(e.network, e.groups[0], e.groups[1]), capitest.IDs(result.Remaining))
		s.requireKept(port)
	})
	t.Run("all of it", func(t *testing.T) {
		s := newSite(t)
		object := s.Kube.Patch(t, s.recordEstate(s.OpenStackCluster(nil, managed), s.build()),
			"metadata: {annotations: {cluster.x-k8s.io/managed-by: terraform}}")
		s.task(object).ExpectFailure(workers.Refused, "managed-by")
		s.requireUnchanged()
	})
}

func TestAClusterReadsTheFieldsOfV1beta1(t *testing.T) {
	s := newSite(t)
	e := s.build()
	task := s.task(s.recordEstate(s.OpenStackCluster(nil, `apiServer: {floatingIP: "%s"}`, e.address.Address), e))
	request := task.Request()
	request.Body = []byte(strings.NewReplacer(
		"infrastructure.cluster.x-k8s.io/v1beta2", "infrastructure.cluster.x-k8s.io/v1beta1",
		"apiServerManagedLoadBalancer", "apiServerLoadBalancer",
		`"apiServer":{`, `"apiServerFloatingIP":"`+e.address.Address+`","unread":{`,
	).Replace(string(request.Body)))

	plan, err := planner.Plan(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, ids(e.balancer, e.groups[0], e.groups[1]), capitest.IDs(plan))
}

func TestAClusterWaitsForItsMachinesAndThenItsBastion(t *testing.T) {
	s := newSite(t)
	e := s.build()
	object := s.recordEstate(s.OpenStackCluster(nil, managed), e)
	machine := s.Machine("worker", nil)
	bastion := s.OpenStackServer(capitest.ClusterName+"-bastion", object, capitest.Identity, "")

	task := s.task(object)
	assert.Contains(t, task.Expect(workers.Pending).Message, "Machine "+s.Namespace+"/worker")
	require.Nil(t, s.Kube.Get(t, bastion).DeletionTimestamp)
	s.Force(machine)
	task.Expect(workers.Pending)
	require.NotNil(t, s.Kube.Get(t, bastion).DeletionTimestamp)
	s.requireUnchanged()

	s.Force(bastion)
	s.finish(task)
	assert.Equal(t, e.teardown(), s.changed())
}

func TestABastionWithNoObjectOfItsOwnGoesWithTheCluster(t *testing.T) {
	s := newSite(t)
	n, address := s.boot(capitest.ClusterName+"-bastion"), s.floatingIP(createdBy+s.Namespace+"-"+capitest.ClusterName, "")
	s.finish(s.task(s.Status(s.OpenStackCluster(nil, ""), `bastion: {id: %s, floatingIP: "%s", resources: {ports: [{id: %s}]}}`,
		n.server.ID, address.Address, n.port.ID)))
	assert.Equal(t, did("delete", address, n.server, n.port), s.changed())
}

func TestALoadBalancerIsAwaitedWhileItIsAmidAChange(t *testing.T) {
	s := newSite(t)
	e := s.build()
	s.with(func() { e.balancer.Provisioning = "PENDING_UPDATE" })
	task := s.task(s.recordEstate(s.OpenStackCluster(nil, managed), e))
	assert.Contains(t, task.Expect(workers.Pending).Message, "PENDING_UPDATE")
	s.requireKept(e.balancer, e.router)

	s.with(func() { e.balancer.Provisioning = "ERROR" })
	s.finish(task)
	assert.Equal(t, e.teardown(), s.changed())
}

func TestARecordedLoadBalancerIsNotGoneBecauseOctaviaIs(t *testing.T) {
	s := newSite(t)
	task := s.task(s.recordEstate(s.OpenStackCluster(nil, managed), s.build()))
	s.fail("GET /octavia", 404, `{"faultcode": "Client", "faultstring": "Not Found", "debuginfo": null}`)
	task.ExpectFailure(workers.CleanupFailed, "status 404")
	s.with(func() { s.without = []string{"load-balancer"} })
	task.ExpectFailure(workers.Refused, "Octavia is not in the catalog")
	s.requireUnchanged()
}

// member puts a machine in one of the load balancer's pools.
func (s *site) member(e estate, pool int, machine string) *thing {
	return s.add("members", thing{Name: e.balancer.Name + []string{"-6443-", "-22-"}[pool] + machine, parent: e.balancer.Pools[pool].ID})
}

func (s *site) controlPlaneMachine(name string) *kube.Object {
	return s.Kube.Patch(s.t, s.OpenStackMachine(name, nil, ""), `metadata: {labels: {%s: ""}}`, capitest.ControlPlaneLabel)
}

func TestAMachineLeavesTheLoadBalancerAndThenHandsOverToItsServer(t *testing.T) {
	s := newSite(t)
	e, n := s.build(), s.boot(testenv.Unique("control"))
	name := n.server.Name
	s.recordEstate(s.OpenStackCluster(nil, managed), e)
	for _, other := range []string{name + "0", "x-" + name, "other"} {
		s.member(e, 0, other)
	}
	members := []*thing{s.member(e, 0, name), s.member(e, 1, name)}
	machine := s.Status(s.controlPlaneMachine(name), "instanceID: %s", n.server.ID)
	server := s.record(s.OpenStackServer(name, machine, capitest.Identity, ""), n)

	task := s.task(machine)
	assert.Equal(t, slices.Concat([]string{s.Namespace + "/" + name}, ids(members...), ids(n.server, n.port)), capitest.IDs(task.Plan()))
	for range members {
		task.Expect(workers.Pending)
		require.Nil(t, s.Kube.Get(t, server).DeletionTimestamp)
	}
	task.Expect(workers.Pending)
	require.NotNil(t, s.Kube.Get(t, server).DeletionTimestamp)
	assert.Equal(t, did("delete", members...), s.changed())

	s.finish(s.task(server))
	s.Force(server)
	task.Expect(workers.Cleaned)
}

func TestAMachineHandsOverEvenWhenTheCloudIsDown(t *testing.T) {
	s := newSite(t)
	s.recordEstate(s.OpenStackCluster(nil, managed), s.build())
	machine := s.controlPlaneMachine(testenv.Unique("control"))
	server := s.OpenStackServer(machine.Name, machine, capitest.Identity, "")
	s.fail("", 503, "")

	s.task(machine).Expect(workers.Pending)
	require.NotNil(t, s.Kube.Get(t, server).DeletionTimestamp)
}

func TestAMachineWithNoServerObjectDeletesTheServerWithItsClustersLogin(t *testing.T) {
	bothWays(t, func(s *site, finish func(*capitest.Task)) {
		e, n := s.build(), s.boot(testenv.Unique("control"))
		s.recordEstate(s.OpenStackCluster(s.Cluster(), managed), e)
		member := s.member(e, 0, n.server.Name)

		finish(s.task(s.Kube.Patch(s.t, s.controlPlaneMachine(n.server.Name), `spec: {providerID: "openstack:///%s"}`, n.server.ID)))
		assert.Equal(s.t, did("delete", member, n.server, n.port), s.changed())
	})
}
