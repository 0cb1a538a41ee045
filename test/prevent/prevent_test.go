// Package prevent_test checks pins, teardown and the credential guard on a real control plane.
package prevent_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// site is a namespace, an API group with Widgets, and a store, all of a test's own.
type site struct {
	*scenario.Stage
	t                      *testing.T
	apiVersion, group, dir string
	crd                    *kube.Object
}

func newSite(t *testing.T) site {
	t.Parallel()
	s := site{Stage: scenario.NewStage(t, testenv.SharedCluster(t)), t: t, dir: t.TempDir()}
	s.apiVersion, s.crd = s.Widgets()
	s.group, _, _ = strings.Cut(s.apiVersion, "/")
	return s
}

func (s site) lastrites(words string, more ...string) testenv.Output {
	out := s.Kube.Lastrites(s.t, append(strings.Fields(strings.ReplaceAll(words, "CRD", "crd/"+s.crd.Name)), more...)...)
	s.t.Logf("lastrites %s %q\n%s%s", words, more, out.Stdout, out.Stderr)
	return out
}

func (s site) must(words string, more ...string) string {
	s.t.Helper()
	out := s.lastrites(words, more...)
	require.Zero(s.t, out.ExitCode)
	return out.Stdout
}

func (s site) teardown(flags string) testenv.Output {
	return s.lastrites("teardown --group "+s.group+" "+flags, "--data-dir", s.dir)
}

func (s site) assertLive(objects ...*kube.Object) {
	s.t.Helper()
	for _, object := range objects {
		assert.False(s.t, s.Kube.Get(s.t, object).Terminating(), "%s", object)
	}
}

var enforce sync.Once

func (s site) enforcePins() {
	enforce.Do(func() {
		out, err := s.Kube.Kubectl(s.t, "apply", "-f", "../../deploy/guard.yaml")
		require.NoError(s.t, err, out)
	})
}

func (s site) await(object *kube.Object, check func(*kube.Object) bool) {
	s.t.Helper()
	testenv.Eventually(s.t, func(ct *assert.CollectT) {
		current := s.Kube.Get(s.t, object)
		assert.True(ct, check(current), "%s: %v %v", current, current.Finalizers, current.Annotations)
	})
}

func has(finalizer string) func(*kube.Object) bool {
	return func(object *kube.Object) bool { return slices.Contains(object.Finalizers, finalizer) }
}
