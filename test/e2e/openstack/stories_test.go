//go:build e2e

package openstack_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
)

// abandoned is a running Cluster whose controllers were uninstalled.
type abandoned struct {
	cluster *kube.Object
	// chains each go from a leaf to the Cluster.
	chains          [][]*kube.Object
	own, bystanders []*resource
	servers         []*resource
}

func (s *site) abandon() abandoned {
	s.Credentials(s.auth.cloudsYAML())
	cluster := s.Cluster()
	infrastructure, own := s.infrastructure(cluster)
	network, address := own[0], own[3]
	controlPlane := s.Add("KubeadmControlPlane", capitest.ClusterName, cluster, "")
	deployment := s.Add("MachineDeployment", "workers", cluster, "clusterName: prod")
	set := s.Add("MachineSet", "workers-1", deployment, "clusterName: prod")

	controller, worker, restored := s.provision(controlPlane, network), s.provision(set, network), s.provision(set, network)
	require.NoError(s.t, s.call(http.MethodPut, address.url, "floatingip: {port_id: "+controller.port.ID+"}", nil))
	// A restore from backup loses the status.
	s.Status(restored.serverObject, "instanceID: null, resources: null")
	s.Status(restored.infrastructure, "instanceID: null")
	// These fill more than a page.
	for _, name := range []string{"lost-0", "lost-1", "lost-2"} {
		own = append(own, s.port(name, network))
	}
	private := s.privateNetwork()
	subport := s.create("port", "name: vlan, network_id: %s", private.ID)
	trunk := s.create("trunk", "port_id: %s, sub_ports: [{port_id: %s, segmentation_type: vlan, segmentation_id: 7}]", own[len(own)-1].ID,
		subport.ID)

	neighbour, name := logIn(s.t, "neighbour"), restored.machine.Name
	lookalikePort := s.port(name+"0-0", private)
	neighboursPort := neighbour.create("port", "name: %s-0, description: %s, network_id: %s", name, createdBy+capitest.ClusterName,
		neighbour.privateNetwork().ID)
	return abandoned{
		cluster: cluster,
		chains: [][]*kube.Object{
			append(worker.leavesFirst(), set, deployment, controlPlane),
			append(restored.leavesFirst(), set),
			append(controller.leavesFirst(), controlPlane, infrastructure, cluster),
		},
		servers:    []*resource{controller.server, worker.server, restored.server},
		own:        append(own, controller.port, worker.port, restored.port, trunk, subport),
		bystanders: []*resource{private, lookalikePort, s.boot(name+"0", lookalikePort), neighboursPort, neighbour.boot(name, neighboursPort)},
	}
}

func (s *site) requireTornDown(a abandoned) {
	requireGone(s.t, slices.Concat(a.servers, a.own)...)
	requireKept(s.t, a.bystanders...)
	removals := s.removals()
	for _, chain := range a.chains {
		s.Kube.AwaitGone(s.t, chain...)
		s.requireInOrder(removals, ledger.Release, chain...)
	}
	assert.Empty(s.t, list[testenv.Orphan](s, "orphans"))
	assert.Empty(s.t, list[testenv.Task](s, "dlq"))
}

func (s *site) requireInOrder(removals []ledger.Act, action ledger.Action, objects ...*kube.Object) {
	s.t.Helper()
	for _, object := range objects {
		i := slices.IndexFunc(removals, func(act ledger.Act) bool { return act.Object.UID == string(object.UID) })
		require.GreaterOrEqual(s.t, i, 0, "%s went too early, or is not in the ledger", object)
		require.Equal(s.t, action, removals[i].Action, object.String())
		removals = removals[i:]
	}
}

// awaitRemoval waits for the ledger too, which learns the outcome after the object has gone.
func (s *site) awaitRemoval(object *kube.Object) {
	s.t.Helper()
	s.Kube.AwaitGone(s.t, object)
	testenv.Until(s.t, func(ct *assert.CollectT) {
		assert.True(ct, slices.ContainsFunc(s.removals(), func(act ledger.Act) bool { return act.Object.UID == string(object.UID) }))
	})
}

func TestAClusterWhoseControllersWereUninstalled(t *testing.T) {
	t.Parallel()
	t.Run("run", func(t *testing.T) {
		s := newSite(t)
		a := s.abandon()
		s.serve()
		s.Kube.Delete(t, a.cluster)
		s.Kube.AwaitGone(t, slices.Concat(a.chains...)...)
		s.awaitRemoval(a.cluster)
		s.requireTornDown(a)
	})
	t.Run("resolve", func(t *testing.T) {
		s := newSite(t)
		a := s.abandon()
		s.Kube.Delete(t, a.cluster)

		plan := s.must(s.resolving(a.cluster, "--dry-run")...)
		for _, server := range a.servers {
			assert.Contains(t, plan, server.ID)
		}
		requireKept(t, slices.Concat(a.servers, a.own)...)

		s.must(s.resolving(a.cluster, "--yes")...)
		s.requireTornDown(a)
	})
}

func TestAMachineWhoseLoginWasWrongFromTheStart(t *testing.T) {
	t.Parallel()
	begin := func(s *site) (m machine, correct func()) {
		wrong := s.auth
		wrong.Password = "mistyped"
		secret := s.Credentials(wrong.cloudsYAML())
		m = s.declare(nil)
		s.Kube.Delete(s.t, m.machine)
		return m, func() { s.Kube.Patch(s.t, secret, "stringData: {clouds.yaml: %q}", s.auth.cloudsYAML()) }
	}
	requireDeadLetter := func(s *site, m machine) testenv.Task {
		letters := list[testenv.Task](s, "dlq")
		require.Len(s.t, letters, 1)
		assert.Equal(s.t, string(m.serverObject.UID), letters[0].Object.UID)
		assert.Equal(s.t, "CredentialsRejected", letters[0].Reason)
		assert.Regexp(s.t, "no server was recorded.*could not be verified", letters[0].LastError)
		assert.NotContains(s.t, s.must("dlq", "show", letters[0].ID), "mistyped")
		assert.Empty(s.t, s.removals())
		return letters[0]
	}

	t.Run("run", func(t *testing.T) {
		s := newSite(t)
		service := s.serve()
		m, correct := begin(s)
		service.AwaitDeadLetter(t, m.serverObject)
		letter := requireDeadLetter(s, m)

		correct()
		s.must("dlq", "replay", letter.ID)
		s.awaitRemoval(m.machine)
		s.requireInOrder(s.removals(), ledger.Release, m.leavesFirst()...)
	})
	t.Run("resolve", func(t *testing.T) {
		s := newSite(t)
		m, correct := begin(s)
		require.NotZero(t, s.lastrites(s.resolving(m.machine, "--yes")...).ExitCode)
		requireDeadLetter(s, m)

		correct()
		s.must(s.resolving(m.machine, "--yes")...)
		s.requireInOrder(s.removals(), ledger.Release, m.leavesFirst()...)
	})
}

func TestAMachineWhoseCloudIsUnreachable(t *testing.T) {
	t.Parallel()
	for name, giveUp := range map[string]func(*site, *kube.Object){
		"run":     func(s *site, _ *kube.Object) { s.serve(strippingSoon...) },
		"resolve": func(s *site, machine *kube.Object) { s.must(s.resolving(machine, "--strip", "--yes")...) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			login, restore := s.behindOutage()
			s.Credentials(login.cloudsYAML())
			m := s.provision(nil, s.privateNetwork())
			s.Kube.Delete(t, m.machine)
			giveUp(s, m.machine)
			s.awaitRemoval(m.machine)
			s.requireInOrder(s.removals(), ledger.Strip, m.serverObject, m.infrastructure)

			orphans := list[testenv.Orphan](s, "orphans")
			require.Len(t, orphans, 2)
			assert.Equal(t, []string{m.server.ID, m.port.ID}, capitest.IDs(orphans[0].Resources))
			assert.Equal(t, []string{m.server.ID}, capitest.IDs(orphans[1].Resources))
			assert.Contains(t, s.lastrites("orphans", "retry", orphans[0].ID, "--yes").Stderr, "was not reclaimed: log in at")

			restore()
			assert.Contains(t, s.lastrites("orphans", "retry", orphans[0].ID).Stderr, "pass --yes")
			requireKept(t, m.server, m.port)
			assert.Contains(t, s.must("orphans", "retry", orphans[0].ID, "--yes"), m.server.ID)
			requireGone(t, m.server, m.port)
			assert.NotContains(t, s.must("orphans", "retry", orphans[1].ID, "--yes"), "deleted")
			assert.Empty(t, list[testenv.Orphan](s, "orphans"))
		})
	}
}
