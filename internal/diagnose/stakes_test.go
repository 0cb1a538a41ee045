package diagnose_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
)

const managed = "finalizer.managedresource.crossplane.io"

func (c *cluster) bucket(name, metadata, body string) *kube.Object {
	return c.add("s3.aws.m.upbound.io/v1beta1", "Bucket", name, stuckOn(managed)+", "+metadata, body)
}

func TestStakes(t *testing.T) {
	const missing = "ControllerMissing Bucket/a"
	each(t, map[string]func(*testing.T, *cluster){
		"a leak is named": func(t *testing.T, c *cluster) {
			cause := c.expect(c.bucket("a", "annotations: {crossplane.io/external-name: photos}", ""), missing).Causes[0]
			assert.Contains(t, cause.Forcing[0], "the external resource stays: Bucket photos.")
			assert.Contains(t, cause.Remedy, "--strip")
		},
		"an object that names none is not said to have one": func(t *testing.T, c *cluster) {
			assert.Contains(t, c.expect(c.bucket("a", "", ""), missing).Causes[0].Forcing[0], "what stays is unknown")
		},
		"with nothing to clean there is no strip, no warning and no login to miss": func(t *testing.T, c *cluster) {
			c.serve("aws.m.upbound.io/v1beta1", "ProviderConfig")
			observed := c.bucket("a", "", "spec: {managementPolicies: [Observe], providerConfigRef: {name: gone}}")
			cause := c.expect(observed, missing).Causes[0]
			assert.Contains(t, cause.Forcing[0], "no cleanup is missed")
			assert.NotRegexp(t, "--strip|destroys", cause.Remedy)
		},
		"a controller's own pause is a hold": func(t *testing.T, c *cluster) {
			cause := c.expect(c.bucket("a", `annotations: {crossplane.io/paused: "true"}`, ""), "Paused Bucket/a").Causes[0]
			assert.Contains(t, cause.Remedy, "annotate buckets.s3.aws.m.upbound.io/a crossplane.io/paused-")
			assert.NotContains(t, cause.Remedy, "--strip")
		},
		"a login is found through its provider's family": func(_ *testing.T, c *cluster) {
			c.controller("provider-aws-s3", 1, 1)
			c.add("aws.m.upbound.io/v1beta1", "ProviderConfig", "own", "", "spec: {credentials: {source: Secret, secretRef: {name: login}}}")
			c.expect(c.bucket("a", "", "spec: {providerConfigRef: {kind: ProviderConfig, name: own}}"), "ReferenceMissing Secret/login")
		},
		"a challenge needs its Issuer's login, and says why it fails": func(t *testing.T, c *cluster) {
			c.controller("cert-manager", 1, 1)
			challenge := func(issuer string) *kube.Object {
				return c.add("acme.cert-manager.io/v1", "Challenge", "a", stuckOn("acme.cert-manager.io/finalizer"), `spec: {type: DNS-01,
					issuerRef: {kind: `+issuer+`}, solver: {dns01: {route53: {secretAccessKeySecretRef: {name: login}}}}},
					status: {processing: true, reason: no login}`)
			}
			assert.Contains(t, c.expect(challenge("Issuer"), "ReferenceMissing Secret/login").Causes[0].Evidence, "status.reason: no login")
			c.expect(challenge("ClusterIssuer"), "FinalizerPending Challenge/a")
		},
	})
}

func TestAControllerIsWorkingWhileItShowsProgressAndNoFailureSince(t *testing.T) {
	condition := func(kind, status, reason, at string) string {
		return fmt.Sprintf(`{type: %s, status: %q, reason: %s, lastTransitionTime: "2030-01-01T%s:00Z"}`, kind, status, reason, at)
	}
	event := func(kind, from, at string) string {
		return fmt.Sprintf(`type: %s, reason: Some, reportingComponent: %s, lastTimestamp: "2030-01-01T%s:00Z"`, kind, from, at)
	}
	deleting := condition("Ready", "False", "Deleting", "11:55")
	for name, c := range map[string]struct {
		conditions, events []string
		down, working      bool
	}{
		"it has shown nothing":         {conditions: []string{condition("Ready", "True", "Available", "11:55")}},
		"a condition says so":          {conditions: []string{deleting}, working: true},
		"it said so too long ago":      {conditions: []string{condition("Ready", "False", "Deleting", "11:49")}},
		"it has stopped since":         {conditions: []string{deleting}, down: true},
		"it failed since":              {conditions: []string{deleting, condition("Synced", "False", "ReconcileError", "11:56")}},
		"it failed before":             {conditions: []string{deleting, condition("Synced", "False", "ReconcileError", "11:54")}, working: true},
		"it only fails":                {conditions: []string{condition("Ready", "False", "DeletingFailed", "11:59")}},
		"an Event says so":             {events: []string{event("Normal", "provider", "11:58")}, working: true},
		"it warned in the same second": {events: []string{event("Normal", "provider", "11:58"), event("Warning", "provider", "11:58")}},
		"our warning is no failure":    {conditions: []string{deleting}, events: []string{event("Warning", "lastrites", "11:59")}, working: true},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t)
			cluster.controller("provider-aws-s3", 1, map[bool]int{false: 1}[c.down])
			bucket := cluster.bucket("a", "", "status: {conditions: ["+strings.Join(c.conditions, ", ")+"]}")
			for i, fields := range c.events {
				cluster.add("v1", "Event", fmt.Sprint(i), "", fmt.Sprintf("involvedObject: {uid: %q}, %s", bucket.UID, fields))
			}
			graph, err := cluster.diagnoser().From(t.Context(), []*kube.Object{bucket})
			require.NoError(t, err)
			assert.Equal(t, c.working, graph.Roots[0].Finalizers[0].Working != "")
			assert.Equal(t, c.working, cluster.diagnoser().Working(t.Context(), bucket, managed) != "")
		})
	}
}

func TestAnUninstallShowsInItsReleasesSecret(t *testing.T) {
	for status, working := range map[string]bool{"uninstalling": true, "deployed": false} {
		c := newCluster(t)
		c.controller("helm-controller", 1, 1)
		release := c.add("helm.toolkit.fluxcd.io/v2", "HelmRelease", "a", stuckOn("finalizers.fluxcd.io"),
			"spec: {}, status: {storageNamespace: prod, history: [{name: redis, version: 1}]}")
		c.enter("prod", "")
		c.add("v1", "Secret", "sh.helm.release.v1.redis.v1",
			`labels: {owner: helm, name: redis, status: `+status+`}, managedFields: [{time: "2030-01-01T11:55:00Z"}]`, "")
		graph := c.expect(release, "FinalizerPending HelmRelease/a")
		assert.Equal(t, working, graph.Roots[0].Finalizers[0].Working != "")
		assert.Equal(t, working, !strings.Contains(graph.Causes[0].Remedy, "--strip"))
	}
}
