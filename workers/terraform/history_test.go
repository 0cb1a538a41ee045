package terraform_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
)

func TestWhatTheRunsOfLaterGenerationsProve(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// generation is the last before the deletion.
		generation int
		spec       string
		// stage is that generation's, if the operator did not begin to destroy.
		stage      string
		configMaps []int
		failed     map[int]string
		evidence   string
	}{
		"the operator made generation 2": {
			generation: 2, configMaps: []int{2, 3}, failed: map[int]string{2: "init"}, evidence: "only run failed at init",
		},
		"the operator then died": {
			generation: 2, stage: "init", configMaps: []int{2}, evidence: "no further than init",
		},
		"each edit failed too": {
			generation: 3, configMaps: []int{2, 3}, failed: map[int]string{2: "setup", 3: "init"}, evidence: "none of its 2 runs",
		},
		"it was edited while deleting": {
			generation: 3, configMaps: []int{2, 3}, failed: map[int]string{2: "init", 3: "init-delete"}, evidence: "only run",
		},
		"an earlier run left no Pod":  {generation: 2, configMaps: []int{1, 2}, failed: map[int]string{2: "init"}},
		"and the operator then died":  {generation: 2, stage: "init", configMaps: []int{1, 2}},
		"a later run left no Pod":     {generation: 3, configMaps: []int{2, 3}, failed: map[int]string{2: "init"}},
		"an earlier run reached plan": {generation: 2, configMaps: []int{2}, failed: map[int]string{1: "plan", 2: "init"}},
		"the ConfigMaps are all gone": {generation: 2, failed: map[int]string{2: "init"}},
		"the operator deletes older runs": {
			generation: 2, spec: "keepLatestPodsOnly: true", configMaps: []int{2}, failed: map[int]string{2: "init"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t)
			s.Backend = s3
			object := s.Object("network", "%s", c.spec)
			for object.Generation < int64(c.generation) {
				object = s.Kube.Patch(t, object, "spec: {terraformVersion: 1.6.%d}", object.Generation)
			}
			s.Stage(object, c.generation+1, "init-delete")
			if c.stage != "" {
				s.Stage(object, c.generation, c.stage)
			}
			for _, generation := range c.configMaps {
				s.RunConfigMap(object, generation)
			}
			for generation, task := range c.failed {
				s.PodOf(object, generation, task, "Failed")
			}
			request := backendtest.Delete(t, s.Kube, object, "")
			if c.evidence == "" {
				requireFailure(t, request, workers.Refused, "is unknown")
				return
			}
			backendtest.RequireCleaned(t, handler, request, c.evidence)
		})
	}
}

func TestAPlanProvesSomethingOnlyIfItFollowedInit(t *testing.T) {
	request := newStack(t).delete("", "")
	const status = `{"status": {"podNamePrefix": "network-x7k2", "stage": {"generation": 1, "podType": "plan", "reason": %q}}}`
	backendtest.RequireCleaned(t, handler, rewritten(t, request, fmt.Sprintf(status, "COMPLETED_INIT")), "no further than plan")
	requireFailure(t, rewritten(t, request, fmt.Sprintf(status, "RESTARTED_WORKFLOW")), workers.Refused, "is unknown")
}

func TestAnObjectWithNoStatusIsUnknown(t *testing.T) {
	t.Parallel()
	const none = `{"status": {}}`
	t.Run("with a remote state", func(t *testing.T) {
		s := newStack(t)
		s.Backend = s3
		result := requireFailure(t, rewritten(t, s.delete("", ""), none), workers.Refused, "is unknown")
		assert.Equal(t, []string{"s3 state bucket=states key=network"}, capitest.IDs(result.Remaining))
	})
	t.Run("and destroys nothing, until its state is emptied", func(t *testing.T) {
		s := applied(t)
		request := rewritten(t, s.delete(locally, ""), none)
		requireFailure(t, request, workers.Refused, "it has no status")
		assert.Equal(t, bothServers, s.Servers())

		s.replaceState(stateOf(4))
		backendtest.RequireCleaned(t, handler, request, "holds no resources")
	})
}

func TestAStateThatAnApplyNeverSavedIsUnknown(t *testing.T) {
	t.Parallel()
	t.Run("as init made it", func(t *testing.T) {
		s := newStack(t)
		s.Tofu("version")
		result := requireFailure(t, s.delete(locally, ""), workers.Refused, "may have saved nothing")
		assert.Equal(t, []string{"Secret " + s.Namespace + "/" + stateName}, capitest.IDs(result.Remaining))
	})
	t.Run("as an earlier destroy left it", func(t *testing.T) {
		s := newStack(t)
		written := s.putState(stateName, compress(t, stateOf(7))).CreationTimestamp
		// Timestamps count whole seconds.
		testenv.Eventually(t, func(ct *assert.CollectT) { assert.Greater(ct, time.Now().Unix(), written.Unix()) })
		object := s.Object("network", "")
		s.Pod(object, "apply", "Failed")
		request := backendtest.Delete(t, s.Kube, object, "")
		requireFailure(t, request, workers.Refused, "failed without saving it")

		s.replaceState(stateOf(9))
		backendtest.RequireCleaned(t, handler, request, "holds no resources")
	})
}
