package chart_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/charttest"
)

// rendered is the objects of one kind that the chart makes of some values.
func rendered[T any](t *testing.T, kind, values string, flags ...string) (objects []T) {
	t.Helper()
	args := []string{"template", "lastrites", charttest.Chart(), "--namespace", "lastrites", "--values", charttest.Values(t, "%s", values)}
	out := charttest.Helm(t, "", append(args, flags...)...)
	require.Zero(t, out.ExitCode, out.Stderr)
	for document := range strings.SplitSeq(out.Stdout, "\n---\n") {
		var head metav1.TypeMeta
		require.NoError(t, yaml.Unmarshal([]byte(document), &head))
		if head.Kind != kind {
			continue
		}
		var object T
		require.NoError(t, yaml.Unmarshal([]byte(document), &object))
		objects = append(objects, object)
	}
	require.NotEmpty(t, objects, kind)
	return objects
}

func TestTheListenerNeedsTLSUnlessPlaintextIsAskedFor(t *testing.T) {
	t.Parallel()
	out := render(t, charttest.Values(t, "nats: {listener: {usersSecret: users}}"))
	assert.NotZero(t, out.ExitCode)
	assert.Contains(t, out.Stderr, "nats.listener.tlsSecret")

	pod := rendered[appsv1.Deployment](t, "Deployment", "nats: {listener: {usersSecret: users, allowPlaintext: true}}")[0].Spec.Template
	assert.Contains(t, pod.Spec.Containers[0].Env, corev1.EnvVar{Name: "LASTRITES_NATS_LISTEN_ALLOW_PLAINTEXT", Value: "true"})
}

func TestOpenShiftChoosesTheIDsAndElsewhereTheVolumeHasAGroup(t *testing.T) {
	t.Parallel()
	const openShift = "--api-versions=security.openshift.io/v1"
	security := func(values string, flags ...string) *corev1.PodSecurityContext {
		return rendered[appsv1.Deployment](t, "Deployment", values, flags...)[0].Spec.Template.Spec.SecurityContext
	}
	assert.NotNil(t, security("{}").FSGroup)

	assigned := security("{}", openShift)
	assert.Equal(t, []*int64{nil, nil, nil}, []*int64{assigned.RunAsUser, assigned.RunAsGroup, assigned.FSGroup})
	assert.True(t, *assigned.RunAsNonRoot)
	assert.EqualValues(t, 1000650000, *security("podSecurityContext: {fsGroup: 1000650000}", openShift).FSGroup)
}

func TestArgoCDPrunesNeitherTheLedgerNorThePolicies(t *testing.T) {
	t.Parallel()
	const options = "argocd.argoproj.io/sync-options"
	for _, kind := range []string{"PersistentVolumeClaim", "CustomResourceDefinition"} {
		assert.Equal(t, "Prune=false", rendered[metav1.PartialObjectMetadata](t, kind, "{}")[0].Annotations[options], kind)
	}
	claim := rendered[metav1.PartialObjectMetadata](t, "PersistentVolumeClaim", "persistence: {annotations: {"+options+": Validate=false}}")[0]
	assert.Equal(t, "Prune=false,Validate=false", claim.Annotations[options])
	assert.Empty(t, rendered[metav1.PartialObjectMetadata](t, "CustomResourceDefinition", "crds: {keep: false}")[0].Annotations)
}

func TestTheSandboxReachesOnlyPublicAddressesAndThoseThatAreNamed(t *testing.T) {
	t.Parallel()
	policies := rendered[networkingv1.NetworkPolicy](t, "NetworkPolicy", `
rbac: {backends: {terraform: {enabled: true, sandbox: box}}}
networkPolicy: {sandboxEgress: [{to: [{ipBlock: {cidr: 10.1.0.0/24}}]}]}`)
	i := slices.IndexFunc(policies, func(policy networkingv1.NetworkPolicy) bool { return policy.Namespace == "box" })
	require.GreaterOrEqual(t, i, 0)
	spec := policies[i].Spec
	assert.Len(t, spec.PolicyTypes, 2)
	assert.Empty(t, spec.Ingress)

	for address, want := range map[string]bool{
		"203.0.113.7": true, "2001:db8::1": true, "10.1.0.5": true,
		"10.96.0.1": false, "172.20.0.1": false, "192.168.1.1": false, "169.254.169.254": false, "fd00:ec2::254": false,
	} {
		assert.Equal(t, want, allowsHTTP(spec.Egress, netip.MustParseAddr(address)), address)
	}
}

func allowsHTTP(rules []networkingv1.NetworkPolicyEgressRule, address netip.Addr) bool {
	covers := func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(address) }
	isHTTP := func(port networkingv1.NetworkPolicyPort) bool { return port.Port == nil || port.Port.IntValue() == 80 }
	isPeer := func(peer networkingv1.NetworkPolicyPeer) bool {
		return peer.IPBlock != nil && covers(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, covers)
	}
	return slices.ContainsFunc(rules, func(rule networkingv1.NetworkPolicyEgressRule) bool {
		return (len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, isHTTP)) && (len(rule.To) == 0 || slices.ContainsFunc(rule.To, isPeer))
	})
}

func TestABackendGetsNoRightThatItsHandlerDoesNotUse(t *testing.T) {
	t.Parallel()
	const infrastructure = "infrastructure.cluster.x-k8s.io"
	release := newRelease(t)
	expect := func(want bool, verb, group, resource string) {
		t.Helper()
		testenv.Until(t, func(ct *assert.CollectT) {
			assert.Equal(ct, want, may(t, release.Kube, release.Account(), "default", verb, group, resource), "%s %s", verb, resource)
		})
	}
	release.Apply(t, "rbac: {backends: {clusterapi: {enabled: true}, terraform: {enabled: true}}}")
	expect(true, "get", "", "secrets")
	expect(true, "delete", infrastructure, "openstackmachines")
	expect(false, "patch", "", "secrets")
	expect(false, "delete", "cluster.x-k8s.io", "clusters")
	for _, resource := range []string{"openstackclusteridentities", "openstackmachinetemplates", "hcloudmachines"} {
		expect(false, "delete", infrastructure, resource)
	}

	release.Apply(t, "rbac: {backends: {clusterapi: {providerResources: [hcloudmachines]}, terraform: {gitSecrets: true}}}")
	expect(true, "patch", "", "secrets")
	expect(true, "delete", infrastructure, "hcloudmachines")

	// These two write what they found on the machine, before they delete anything.
	release.Apply(t, "rbac: {backends: {openstack: {enabled: true}, tinkerbell: {enabled: true}}}")
	expect(true, "patch", infrastructure, "openstackmachines")
	expect(true, "patch", infrastructure, "tinkerbellmachines")
}
