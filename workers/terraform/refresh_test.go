package terraform_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/workers"
)

// withLogin is a request for testdata/bin/terraform, the program whose refresh can miss things.
func (s *stack) withLogin(rule runner) workers.Request {
	return s.delete(rule(s, inlineModules+", program: terraform"),
		`taskOptions: [{for: ["*"], env: [{name: TF_VAR_cloud, value: %q}, {name: CLOUD_DIR, value: %[1]q}]}]`, s.Cloud)
}

func (s *stack) hideResourcesOf(provider string) {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.Cloud, "unseen"), []byte(provider), 0o600))
}

func TestALoginThatFindsNothingDestroysNothing(t *testing.T) {
	eachRunner(t, func(t *testing.T, rule runner) {
		s := applied(t)
		request := s.withLogin(rule)
		for _, provider := range []string{"terraform", "aws"} {
			s.hideResourcesOf(provider)
			result := requireFailure(t, request, workers.Refused, "found none of its "+provider+" resources")
			assert.Len(t, result.Remaining, 2)
			assert.Equal(t, bothServers, s.Servers())
			assert.Empty(t, s.lockHolder())
		}
		s.hideResourcesOf("local")
		assert.Len(t, s.requireDestroyed(request).Deleted, 2)
	})
}

func TestALoginThatFindsNothingLeavesARemoteState(t *testing.T) {
	eachRunner(t, func(t *testing.T, rule runner) {
		s := newStack(t)
		s.useRemote(&remoteState{state: s.liveState()})
		s.hideResourcesOf("aws")
		requireFailure(t, s.withLogin(rule), workers.Refused, "another account")
		assert.Equal(t, bothServers, s.Servers())
	})
}

func TestAJobNeedNotFindWhatAnEarlierOneDestroyed(t *testing.T) {
	s := applied(t)
	s.touch("db.stuck")
	request := s.withLogin((*stack).jobRule)
	backendtest.RunPods(t, s.Kube, s.sandbox)
	requireFailure(t, request, workers.CleanupFailed, "local-exec provisioner error")

	require.NoError(t, os.Remove(filepath.Join(s.Cloud, "db.stuck")))
	s.hideResourcesOf("aws")
	s.requireDestroyed(request)
}
