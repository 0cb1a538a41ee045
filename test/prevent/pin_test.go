package prevent_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/prevent/pin"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func pinnedBy(holders ...string) func(*kube.Object) bool {
	return func(crd *kube.Object) bool {
		var found []string
		for _, p := range pin.On(crd) {
			found = append(found, p.Holder)
		}
		return assert.ObjectsAreEqual(holders, found)
	}
}

// It is not parallel, so it runs before any other test installs the admission policy.
func TestPinOffersTheAdmissionPolicyWhenNothingEnforcesIt(t *testing.T) {
	cluster := testenv.SharedCluster(t)
	_, _ = cluster.Kubectl(t, "delete", "--ignore-not-found", "-f", "../../deploy/guard.yaml")
	_, crd := scenario.NewStage(t, cluster).Widgets()
	out := cluster.Lastrites(t, "pin", "crd/"+crd.Name, "--by", "job")
	assert.Equal(t, 1, out.ExitCode)
	assert.Regexp(t, "(?s)ValidatingAdmissionPolicy lastrites-pins.*ValidatingAdmissionPolicyBinding lastrites-pins.*--yes", out.Stderr)
	assert.Empty(t, pin.On(cluster.Get(t, crd)))
	_, err := cluster.Client.Get(t.Context(), kube.AdmissionPolicies, "", pin.PolicyName)
	require.ErrorIs(t, err, kube.ErrNotFound)

	out = cluster.Lastrites(t, "pin", "crd/"+crd.Name, "--by", "job", "--yes")
	require.Zero(t, out.ExitCode, out.Stderr)
	refusal, err := cluster.Kubectl(t, "delete", "crd", crd.Name)
	require.Error(t, err)
	assert.Contains(t, refusal, "pinned by job")
	applied, err := cluster.Kubectl(t, "apply", "-f", "../../deploy/guard.yaml")
	assert.NoError(t, err, applied)
}

func TestTwoJobsShareACRD(t *testing.T) {
	s := newSite(t)
	s.enforcePins()
	s.must("pin CRD --by job-1")
	expiry := strings.TrimSuffix(strings.SplitAfter(s.must("pin CRD --by job-2 --for 1h"), "until ")[1], ")\n")
	first := s.Add(s.apiVersion, "Widget", "first", "labels: {job: one}", "")
	second := s.Add(s.apiVersion, "Widget", "second", "labels: {job: two}", "")

	out := s.teardown("-A -l job=one --crds --yes")
	require.Zero(t, out.ExitCode)
	assert.Contains(t, out.Stdout, "it is pinned by job-1, job-2")
	assert.Contains(t, s.must("unpin CRD --by job-1"), "still pinned by job-2")
	s.Kube.AwaitGone(t, first)
	s.assertLive(second, s.crd)

	refusal, err := s.Kube.Kubectl(t, "delete", "crd", s.crd.Name)
	require.Error(t, err)
	assert.Contains(t, refusal, "pinned by job-2 (until "+expiry+"). ")
	s.must("unpin CRD --by job-2")
	deleted, err := s.Kube.Kubectl(t, "delete", "crd", s.crd.Name)
	require.NoError(t, err, deleted)
	assert.Contains(t, s.must("unpin CRD --by job-2"), "does not exist")
}

func TestHoldersOfAnyNamePinAtOnce(t *testing.T) {
	s := newSite(t)
	s.enforcePins()
	holders := []string{"a", "b", "ci/build 7", "ci/build-7", "someone@example.com", strings.Repeat("x", 100)}
	var pinning sync.WaitGroup
	for _, holder := range holders {
		pinning.Go(func() { assert.Zero(t, s.lastrites("pin CRD --by", holder).ExitCode) })
	}
	pinning.Wait()
	var listed []string
	for _, item := range testenv.Items[struct{ CRD, Holder string }](t, s.must("pins -o json")) {
		if item.CRD == s.crd.Name {
			listed = append(listed, item.Holder)
		}
	}
	assert.Equal(t, holders, listed)
	assert.Contains(t, s.lastrites("pin configmap/a --by a").Stderr, "only a CRD")
}

func TestTheRefusalSaysHowToOverrideADeclaredPin(t *testing.T) {
	s := newSite(t)
	s.enforcePins()
	s.must("pin CRD --by probe")
	s.Kube.Patch(t, s.crd, `{metadata: {annotations: {pin.lastrites.dev/probe: null, pin.lastrites.dev/platform-team: ""}}}`)
	s.Add(s.apiVersion, "Widget", "stuck", "finalizers: ["+scenario.Finalizer+"]", "")
	refusal, err := s.Kube.Kubectl(t, "delete", "crd", s.crd.Name, "--wait=false")
	require.Error(t, err)
	require.Contains(t, refusal, "pinned by platform-team. ")

	_, override, _ := strings.Cut(refusal, "first run: kubectl ")
	for _, command := range []string{override, "delete --wait=false crd " + s.crd.Name} {
		out, err := s.Kube.Kubectl(t, strings.Fields(command)...)
		require.NoError(t, err, out)
	}
	assert.Contains(t, s.lastrites("pin CRD --by late").Stderr, "already being deleted")
}

func TestTheGuardExpiresPinsAndPinsWhatHasObjects(t *testing.T) {
	s := newSite(t)
	s.enforcePins()
	s.must("pin CRD --by brief --for 1s")
	s.must("pin CRD --by lasting --for 1h")
	s.Kube.Serve(t, "", "--roles", "guard", "--pin-groups", s.group, "-n", s.Namespace.Name, "--include-groups", s.group)
	s.await(s.crd, pinnedBy("lasting"))

	widget := s.Add(s.apiVersion, "Widget", "a", "", "")
	s.await(s.crd, pinnedBy(pin.Instances, "lasting"))
	s.Kube.Delete(t, widget)
	s.await(s.crd, pinnedBy("lasting"))
}
