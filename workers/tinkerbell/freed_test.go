package tinkerbell_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
)

func TestFreedHardwareIsNotMarkedProvisioned(t *testing.T) {
	t.Parallel()
	const (
		states  = "metadata: {state: %q, instance: {state: %q, hostname: slot4}}"
		netboot = `interfaces: [{dhcp: {hostname: slot4}, netboot: {allowPXE: %t, allowWorkflow: true}}, {dhcp: {hostname: storage}}]`
		old     = backendtest.OldTinkerbellFinalizer
	)
	off, on := fmt.Sprintf(netboot, false), fmt.Sprintf(netboot, true)
	for name, c := range map[string]struct{ finalizer, annotations, before, after string }{
		"v0.5.2 clears the states":     {old, "null", fmt.Sprintf(states, "in_use", "provisioned"), fmt.Sprintf(states, "", "")},
		"another state stays":          {old, "null", fmt.Sprintf(states, "repair", "failed"), fmt.Sprintf(states, "repair", "failed")},
		"v0.5.3 allows netboot":        {old, "null", off, on},
		"v0.6 leaves netboot":          {old, "{}", off, off},
		"v0.7 leaves it if unfinished": {backendtest.TinkerbellFinalizer, "null", off, off},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rack := newRack(t)
			rack.Finalizer = c.finalizer
			s := provision(t, rack)
			s.Kube.Patch(t, s.hardware, "{metadata: {annotations: %s}, spec: {%s}}", c.annotations, c.before)
			backendtest.RequireCleaned(t, handler, s.delete("skipPowerOff: true"), "")
			assert.False(t, s.claimed())

			var freed, wanted struct{ Spec json.RawMessage }
			require.NoError(t, json.Unmarshal(s.Kube.Get(t, s.hardware).Body, &freed))
			require.NoError(t, json.Unmarshal(s.Kube.Patch(t, s.hardware, "spec: {%s}", c.after).Body, &wanted))
			assert.JSONEq(t, string(wanted.Spec), string(freed.Spec))
		})
	}
}

func TestHardwareInAnotherClusterIsNotTakenForDeleted(t *testing.T) {
	t.Parallel()
	rack := newRack(t)
	machine := rack.Machine("worker", nil, "hardwareName: slot4")
	request := backendtest.Delete(t, rack.Kube, machine, "")
	result := requireRefused(t, request, "external Tinkerbell cluster")
	assert.Equal(t, []string{rack.Namespace + "/slot4"}, capitest.IDs(result.Remaining))

	rack.Kube.Patch(t, machine, `metadata: {annotations: {lastrites.dev/tinkerbell-local: "true"}}`)
	backendtest.RequireCleaned(t, handler, request, "power-off unverified")

	rack.Finalizer = backendtest.OldTinkerbellFinalizer
	old := rack.Machine("before-external-clusters", nil, "hardwareName: slot5")
	backendtest.RequireCleaned(t, handler, backendtest.Delete(t, rack.Kube, old, ""), "power-off unverified")
}

func TestHardwareThatWasHereIsStillKnownAsDeletedAfterACrash(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*site){
		"gone":  (*site).unclaim,
		"going": func(*site) {},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			remove(s)
			s.Kube.Delete(t, s.hardware)
			backendtest.CleanWithCrashes(t, handler, s.delete("skipPowerOff: true"))
			assert.False(t, s.provisioned())
			s.Kube.AwaitGone(t, s.hardware)
		})
	}
}
