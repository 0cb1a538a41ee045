//go:build e2e

package openstack_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

const createdBy = "Created by cluster-api-provider-openstack cluster "

func TestMain(m *testing.M) { testenv.Main(m) }

// site is a namespace with no controllers, its project, and a store.
type site struct {
	*capitest.Fleet
	*project
	store []string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return &site{Fleet: capitest.NewFleet(t, testenv.SharedCluster(t)), project: logIn(t, "tenant"),
		store: []string{"--data-dir", t.TempDir()}}
}

// Edits to the shipped policies, as pairs of old and new text.
var (
	guardingCredentials = []string{"# guard", "guard"}
	strippingSoon       = []string{"# onDeadLetter", "retry: {attempts: 2, initial: 100ms}\n      onDeadLetter", "after: 24h", "after: 2s"}
)

// serve runs the shipped policies without their initial waits.
func (s *site) serve(edits ...string) *testenv.Service {
	var documents []string
	for _, name := range []string{"clusterapi.yaml", "openstack.yaml"} {
		text, err := os.ReadFile(filepath.Join(controlplane.Root(), "deploy", "policies", name))
		require.NoError(s.t, err)
		documents = append(documents, string(text))
	}
	policy := regexp.MustCompile(`(?m)after: \w+$`).ReplaceAllString(strings.Join(documents, "---\n"), "after: 0s")
	policy = strings.NewReplacer(edits...).Replace(policy)
	service := s.Kube.Serve(s.t, policy, "-n", s.Namespace)
	s.store = service.Store
	return service
}

func (s *site) lastrites(args ...string) testenv.Output {
	return s.Kube.Lastrites(s.t, slices.Concat(args, s.store)...)
}

func (s *site) must(args ...string) string {
	s.t.Helper()
	out := s.lastrites(args...)
	require.Zero(s.t, out.ExitCode, "%s\n%s", out.Stdout, out.Stderr)
	return out.Stdout
}

func (s *site) resolving(object *kube.Object, flags ...string) []string {
	return append([]string{"resolve", object.Kind.Resource + "." + object.Kind.Group + "/" + object.Name, "-n", s.Namespace, "--timeout",
		"3m"}, flags...)
}

func list[T any](s *site, noun string) []T {
	s.t.Helper()
	return testenv.Items[T](s.t, s.must(noun, "list", "-o", "json"))
}

// removals are the releases and strips that took effect, oldest first.
func (s *site) removals() []ledger.Act {
	return slices.DeleteFunc(list[ledger.Act](s, "ledger"), func(act ledger.Act) bool {
		return act.Outcome != ledger.Done || (act.Action != ledger.Release && act.Action != ledger.Strip)
	})
}

// machine is a Machine and all that is behind it.
type machine struct {
	machine, infrastructure, serverObject *kube.Object
	server, port                          *resource
}

func (m machine) leavesFirst() []*kube.Object {
	return []*kube.Object{m.serverObject, m.infrastructure, m.machine}
}

// declare creates the objects, as they are before anything has been booted.
func (s *site) declare(owner *kube.Object) machine {
	name := testenv.Unique("node")
	m := machine{machine: s.Machine(name, owner)}
	s.Add("KubeadmConfig", name, m.machine, "")
	m.infrastructure = s.OpenStackMachine(name, m.machine, "identityRef: "+capitest.Identity)
	m.serverObject = s.OpenStackServer(name, m.infrastructure, capitest.Identity, "")
	return m
}

func (s *site) port(name string, network *resource) *resource {
	return s.create("port", "name: %s, network_id: %s, description: %s", name, network.ID, createdBy+capitest.ClusterName)
}

func (s *site) provision(owner *kube.Object, network *resource) machine {
	m := s.declare(owner)
	m.port = s.port(m.machine.Name+"-0", network)
	m.server = s.boot(m.machine.Name, m.port)
	s.Status(m.serverObject, "instanceID: %s, resources: {ports: [{id: %s}]}", m.server.ID, m.port.ID)
	s.Status(m.infrastructure, "instanceID: %s", m.server.ID)
	return m
}

// infrastructure creates an OpenStackCluster and its resources, the network first.
func (s *site) infrastructure(cluster *kube.Object) (*kube.Object, []*resource) {
	resourceName := s.Namespace + "-" + capitest.ClusterName
	name, description := "k8s-clusterapi-cluster-"+resourceName, createdBy+resourceName
	public := s.first(s.network.ServiceURL("networks?name=public"), "networks")

	network := s.create("network", "name: %s", name)
	subnet := s.create("subnet", "name: %s, description: %s, network_id: %s, ip_version: 4, cidr: 10.6.0.0/24", name, description, network.ID)
	router := s.create("router", "name: %s, description: %s, external_gateway_info: {network_id: %s}", name, description, public)
	require.NoError(s.t, s.call(http.MethodPut, router.url+"/add_router_interface", "subnet_id: "+subnet.ID, nil))
	address := s.create("floatingip", "description: %s, floating_network_id: %s", description, public)
	group := s.create("security_group", "name: k8s-cluster-%s-secgroup-worker, description: Cluster API managed group", resourceName)

	object := s.OpenStackCluster(cluster, "managedSubnets: [{cidr: 10.6.0.0/24}], controlPlaneEndpoint: {host: %s, port: 6443}",
		address.Address)
	s.Status(object, "network: {id: %s, name: a}, router: {id: %s, name: a}, workerSecurityGroup: {id: %s, name: a}", network.ID,
		router.ID, group.ID)
	return object, []*resource{network, subnet, router, address, group}
}
