package tinkerbell_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/tinkerbell"
	"github.com/lastrites/lastrites/workers/workertest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var handler = tinkerbell.New()

// site is one provisioned machine.
type site struct {
	*backendtest.Rack
	t                                     *testing.T
	machine, hardware, template, workflow *kube.Object
}

func newRack(t *testing.T) *backendtest.Rack {
	cluster := testenv.SharedCluster(t)
	return backendtest.NewRack(t, cluster, cluster.Namespace(t))
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return provision(t, newRack(t))
}

func provision(t *testing.T, rack *backendtest.Rack) *site {
	return equip(t, rack, rack.Machine("worker", nil, "hardwareName: slot4, providerID: tinkerbell://%s/slot4", rack.Namespace))
}

func equip(t *testing.T, rack *backendtest.Rack, machine *kube.Object) *site {
	s := &site{Rack: rack, t: t, machine: machine, hardware: rack.Hardware("slot4", machine)}
	s.template, s.workflow = rack.Provisioning(machine)
	return s
}

func (s *site) delete(config string) workers.Request {
	return backendtest.Delete(s.t, s.Kube, s.machine, config)
}

func (s *site) provisioned() bool {
	return backendtest.Exists(s.t, s.Kube, s.template) || backendtest.Exists(s.t, s.Kube, s.workflow)
}

func (s *site) claimed() bool {
	hardware := s.Kube.Get(s.t, s.hardware)
	assert.Equal(s.t, "one", hardware.Labels["rack"])
	return len(hardware.Labels) > 1 || len(hardware.Annotations) > 0 || len(hardware.Finalizers) > 0
}

func (s *site) unclaim() {
	s.Kube.Patch(s.t, s.hardware, `metadata: {finalizers: null, annotations: null,
		labels: {v1alpha1.tinkerbell.org/ownerName: null, v1alpha1.tinkerbell.org/ownerNamespace: null}}`)
}

func (s *site) requireUntouched() {
	s.t.Helper()
	assert.Equal(s.t, s.hardware.ResourceVersion, s.Kube.Get(s.t, s.hardware).ResourceVersion)
	assert.True(s.t, backendtest.Exists(s.t, s.Kube, s.template) && backendtest.Exists(s.t, s.Kube, s.workflow))
	assert.Empty(s.t, s.Jobs())
}

func requirePending(t *testing.T, request workers.Request) workers.Result {
	t.Helper()
	result, err := handler.Clean(t.Context(), request)
	require.NoError(t, err)
	require.Equal(t, workers.Pending, result.Outcome, result.Message)
	return result
}

func requireRefused(t *testing.T, request workers.Request, text string) workers.Result {
	t.Helper()
	result, err := handler.Clean(t.Context(), request)
	capitest.RequireFailure(t, err, workers.Refused, text)
	return result
}

func TestHardwareIsFreedOnlyOnceItIsOff(t *testing.T) {
	t.Parallel()
	for _, finalizer := range []string{backendtest.OldTinkerbellFinalizer, backendtest.TinkerbellFinalizer} {
		t.Run(finalizer, func(t *testing.T) {
			t.Parallel()
			rack := newRack(t)
			rack.Finalizer = finalizer
			s := provision(t, rack)
			request := s.delete("")

			plan, err := handler.(capability.Planner).Plan(t.Context(), request)
			require.NoError(t, err)
			require.Equal(t, []string{s.Namespace + "/worker", s.Namespace + "/worker", s.Namespace + "/slot4"}, capitest.IDs(plan))
			s.requireUntouched()

			assert.Equal(t, plan[:2], requirePending(t, request).Deleted)
			assert.Equal(t, plan[2:], requirePending(t, request).Remaining)
			assert.False(t, s.provisioned())
			assert.True(t, s.claimed())
			require.Len(t, s.Jobs(), 1)
			assert.Contains(t, string(s.Jobs()[0].Body),
				fmt.Sprintf(`"spec":{"machineRef":{"name":"bmc-slot4","namespace":%q},"tasks":[{"powerAction":"off"}]}`, s.Namespace))

			s.CompleteJobs()
			assert.Equal(t, plan[2:], backendtest.RequireCleaned(t, handler, request, "worker-poweroff powered off").Deleted)
			assert.False(t, s.claimed())
		})
	}
}

func TestContract(t *testing.T) {
	t.Parallel()
	workertest.Run(t, func(t *testing.T) workertest.Fixture {
		s := newSite(t)
		s.CompleteJobs()
		return workertest.Fixture{
			Handler: handler, Request: s.delete(""),
			Exists: func() bool { return s.provisioned() || s.claimed() },
			Remove: func() {
				s.Kube.Delete(t, s.template, s.workflow)
				s.unclaim()
			},
			Verify: func() error {
				assert.LessOrEqual(t, len(s.Jobs()), 1)
				return nil
			},
		}
	})
}

func TestACrashAfterEveryStep(t *testing.T) {
	s := newSite(t)
	s.CompleteJobs()
	s.Kube.Patch(t, s.hardware, "metadata: {finalizers: [%s, %s]}", backendtest.OldTinkerbellFinalizer, backendtest.TinkerbellFinalizer)
	request := s.delete("")
	assert.Equal(t, 6, backendtest.CleanWithCrashes(t, handler, request))
	assert.False(t, s.provisioned() || s.claimed())
	assert.Len(t, s.Jobs(), 1)
	backendtest.RequireCleaned(t, handler, request, "powered off")
}

func TestPowerOffIsUnverified(t *testing.T) {
	t.Parallel()
	t.Run("when the Hardware is gone", func(t *testing.T) {
		s := newSite(t)
		s.unclaim()
		s.Kube.Delete(t, s.hardware)
		backendtest.RequireCleaned(t, handler, s.delete(""), "power-off unverified: Hardware "+s.Namespace+"/slot4 is gone")
		assert.False(t, s.provisioned())
	})
	t.Run("when it has no BMC", func(t *testing.T) {
		s := newSite(t)
		s.Kube.Patch(t, s.hardware, "spec: {bmcRef: null}")
		backendtest.RequireCleaned(t, handler, s.delete(""), "power-off unverified")
		assert.False(t, s.claimed())
	})
	t.Run("when the rule skips it", func(t *testing.T) {
		s := newSite(t)
		backendtest.RequireCleaned(t, handler, s.delete("skipPowerOff: true"), "power-off unverified")
		assert.False(t, s.claimed())
		assert.Empty(t, s.Jobs())
	})
}

func TestHardwareIsFoundByItsLabelsWhenNoneWasRecorded(t *testing.T) {
	t.Parallel()
	rack := newRack(t)
	s := equip(t, rack, rack.Machine("worker", nil, ""))
	s.CompleteJobs()
	backendtest.RequireCleaned(t, handler, s.delete(""), "powered off")
	assert.False(t, s.claimed())
}

func TestAFailedPowerOffKeepsTheClaim(t *testing.T) {
	s := newSite(t)
	request := s.delete("")
	requirePending(t, request)
	s.Kube.PatchStatus(t, s.Jobs()[0], `status: {conditions: [{type: Failed, status: "True", message: no route to BMC}]}`)
	assert.Equal(t, []string{s.Namespace + "/slot4"}, capitest.IDs(requireRefused(t, request, "no route to BMC").Remaining))
	assert.True(t, s.claimed())
}

func TestTheJobOfAnotherServerProvesNothing(t *testing.T) {
	s := newSite(t)
	earlier := s.Kube.Create(t, `{apiVersion: bmc.tinkerbell.org/v1alpha1, kind: Job, metadata: {namespace: %s, name: worker-poweroff},
		spec: {machineRef: {namespace: %[1]s, name: bmc-slot9}, tasks: [{powerAction: "off"}]}}`, s.Namespace)
	s.Kube.PatchStatus(t, earlier, `status: {conditions: [{type: Completed, status: "True"}]}`)
	requirePending(t, s.delete(""))
	assert.Len(t, s.Jobs(), 2)
	assert.True(t, s.claimed())
}

func TestATerminatingNamespaceTakesNoJob(t *testing.T) {
	s := newSite(t)
	request := s.delete("")
	namespace, err := s.Kube.Client.Get(t.Context(), kube.Namespaces, "", s.Namespace)
	require.NoError(t, err)
	s.Kube.Delete(t, namespace)
	testenv.Eventually(t, func(ct *assert.CollectT) { assert.True(ct, s.Kube.Get(t, s.hardware).Terminating()) })
	requireRefused(t, request, "set skipPowerOff")

	backendtest.RequireCleaned(t, handler, s.delete("skipPowerOff: true"), "power-off unverified")
	s.Kube.AwaitGone(t, s.hardware)
}

func TestHeldHardwareIsNotPoweredOff(t *testing.T) {
	s := newSite(t)
	s.hardware = s.Kube.Patch(t, s.hardware, "metadata: {annotations: {lastrites.dev/hold: disks}}")
	_, err := handler.Clean(t.Context(), s.delete(""))
	require.ErrorIs(t, err, related.ErrHeld)
	s.requireUntouched()
}

func TestHardwareInAnotherNamespaceTakesTheRulesWord(t *testing.T) {
	t.Parallel()
	pool := newRack(t)
	s := equip(t, pool, newRack(t).Machine("worker", nil, "hardwareName: slot4, providerID: tinkerbell://%s/slot4", pool.Namespace))
	requireRefused(t, s.delete(""), "hardwareNamespaces")
	s.requireUntouched()

	s.CompleteJobs()
	backendtest.RequireCleaned(t, handler, s.delete("hardwareNamespaces: ["+pool.Namespace+"]"), "powered off")
	assert.False(t, s.provisioned() || s.claimed())
}

func TestAHostileMachineGainsNothing(t *testing.T) {
	victim := newSite(t)
	shared := "hardwareNamespaces: [" + victim.Namespace + "]"

	neighbour := victim.Machine("neighbour", nil, "hardwareName: slot4")
	backendtest.RequireCleaned(t, handler, backendtest.Delete(t, victim.Kube, neighbour, ""), "not labelled as this machine's")

	attacker := newRack(t)
	namesake := attacker.Machine("worker", nil, "hardwareName: slot4, providerID: tinkerbell://%s/slot4", victim.Namespace)
	requireRefused(t, backendtest.Delete(t, victim.Kube, namesake, ""), "hardwareNamespaces")
	backendtest.RequireCleaned(t, handler, backendtest.Delete(t, victim.Kube, namesake, shared), "not labelled as this machine's")

	climber := attacker.Machine("climber", nil, "hardwareName: ../../%s/hardware/slot4", victim.Namespace)
	requireRefused(t, backendtest.Delete(t, victim.Kube, climber, shared), "which no object can have")
	victim.requireUntouched()
}

func TestDeletedHardwareOutlastsItsMachine(t *testing.T) {
	s := newSite(t)
	request := backendtest.Delete(t, s.Kube, s.hardware, "")
	requireRefused(t, request, "still runs on this Hardware")

	s.Kube.Delete(t, s.machine)
	requirePending(t, request)

	backendtest.Strip(t, s.Kube, s.machine)
	backendtest.RequireCleaned(t, handler, request, "power-off unverified")
}

func TestRetry(t *testing.T) {
	s := newSite(t)
	request := s.delete("")
	orphans, err := handler.(capability.Planner).Plan(t.Context(), request)
	require.NoError(t, err)
	backendtest.Strip(t, s.Kube, s.machine)
	retry := func() (workers.Result, error) {
		return handler.(capability.Retrier).Retry(t.Context(), request, orphans[1:])
	}

	successor := s.Machine("worker", nil, "hardwareName: slot4")
	_, err = retry()
	capitest.RequireFailure(t, err, workers.Refused, "now claims")
	s.requireUntouched()

	s.Kube.Delete(t, successor)
	backendtest.Strip(t, s.Kube, successor)
	s.CompleteJobs()
	result, err := backendtest.Settle(t, retry)
	require.NoError(t, err)
	assert.Equal(t, workers.Cleaned, result.Outcome)
	assert.False(t, s.claimed() || backendtest.Exists(t, s.Kube, s.workflow))
	assert.True(t, backendtest.Exists(t, s.Kube, s.template), "it is not on the record")
}

func TestConfig(t *testing.T) {
	check := handler.(capability.ConfigChecker).CheckConfig
	require.NoError(t, check(nil))
	assert.ErrorContains(t, check([]byte(`{"hardwareNamespaces": ["pool-*"]}`)), "exact names")
	assert.ErrorContains(t, check([]byte(`{"skipPoweroff": true}`)), "skipPoweroff")
}
