package openstack_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/openstack"
)

// strip forces an object away during an outage, and returns a retry of its orphans.
func (s *site) strip(object *kube.Object) func() (workers.Result, error) {
	s.fail("", 503, "")
	task := s.task(object)
	request, orphans := task.Request(), task.ExpectFailure(workers.CleanupFailed, "status 503").Remaining
	s.Force(object)
	s.recover()
	return func() (workers.Result, error) {
		return openstack.New().(capability.Retrier).Retry(s.t.Context(), request, orphans)
	}
}

func (s *site) requireRetried(retry func() (workers.Result, error)) workers.Result {
	s.t.Helper()
	result, err := retry()
	require.NoError(s.t, err)
	require.Equal(s.t, workers.Cleaned, result.Outcome)
	require.Empty(s.t, result.Remaining)
	return result
}

func (s *site) requireRefuses(retry func() (workers.Result, error), text string) {
	s.t.Helper()
	_, err := retry()
	capitest.RequireFailure(s.t, err, workers.Refused, text)
	s.requireUnchanged()
}

func TestRetryDeletesWhatWasRecordedAndNothingThatItFinds(t *testing.T) {
	s := newSite(t)
	n := s.node(withVolumes)
	trunk, subport := s.trunk(n.port)
	volume := s.add("volumes", thing{Name: n.server.Name + "-root", Description: "Root volume for " + n.server.Name})
	retry := s.strip(n.object)

	result := s.requireRetried(retry)
	assert.Equal(t, ids(n.server, trunk, n.port), capitest.IDs(result.Deleted))
	assert.Contains(t, result.Message, "left volume "+volume.ID)
	s.requireKept(volume, subport)
	assert.Empty(t, s.requireRetried(retry).Deleted)
}

func TestRetryTakesDownACluster(t *testing.T) {
	s := newSite(t)
	e := s.build()
	s.requireRetried(s.strip(s.recordEstate(s.OpenStackCluster(nil, managed), e)))
	assert.Equal(t, e.teardown(), s.changed())
}

func TestRetryRemembersTheLoginThatAMachineInherited(t *testing.T) {
	s := newSite(t)
	cluster, n := s.OpenStackCluster(nil, ""), s.boot(testenv.Unique("node"))
	retry := s.strip(s.Status(s.OpenStackMachine(n.server.Name, nil, ""), "instanceID: %s", n.server.ID))
	s.Force(cluster)

	s.requireRetried(retry)
	s.requireGone(n.server)
}

func TestRetryLeavesWhatALiveObjectClaims(t *testing.T) {
	s := newSite(t)
	n := s.node("")
	retry := s.strip(n.object)

	successor := s.OpenStackServer(n.server.Name, nil, capitest.Identity, "")
	s.requireRefuses(retry, "may be about to adopt")
	s.record(successor, n)
	s.requireRefuses(retry, "also claims")
	s.Force(successor)

	machine := s.Status(s.OpenStackMachine(n.server.Name, nil, ""), "instanceID: %s", n.server.ID)
	s.requireRefuses(retry, "also claims")

	s.Status(machine, "instanceID: %s", s.boot(n.server.Name).server.ID)
	assert.Equal(t, ids(n.server, n.port), capitest.IDs(s.requireRetried(retry).Deleted))
}

func TestRetryNeedsTheSameEvidenceAsACleanup(t *testing.T) {
	s := newSite(t)
	n := s.node("")
	retry := s.strip(n.object)
	s.setLogin(s.login(neighbour))
	s.requireRefuses(retry, "wrong credentials")

	s.setLogin(s.login(tenant))
	s.with(func() { n.server.Name = "kept-for-forensics" })
	s.requireRefuses(retry, "may be someone else's")

	s.requireRefuses(s.strip(s.OpenStackServer(testenv.Unique("node"), nil, capitest.Identity, "")), "no ID was recorded")
}
