package chart_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/internal/testenv/charttest"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

// may asks the API server about a resource, which can be "pods/exec".
func may(t *testing.T, cluster *testenv.Cluster, user, namespace, verb, group, resource string) bool {
	t.Helper()
	resource, subresource, _ := strings.Cut(resource, "/")
	review := authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Group: group, Resource: resource,
			Subresource: subresource},
	}}
	body, err := json.Marshal(review)
	require.NoError(t, err)
	body, err = kube.Do(t.Context(), cluster.Client.REST.Post().AbsPath("/apis/authorization.k8s.io/v1/subjectaccessreviews").Body(body))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(body, &review))
	return review.Status.Allowed
}

func TestTheDefaultInstallCanOnlyReadAndReport(t *testing.T) {
	t.Parallel()
	release := newRelease(t)
	release.Apply(t, "{}")
	release.AwaitRight(t, "default", "watch", "deployments")
	release.AwaitRight(t, "default", "create", "events")
	// Another test's CRD may be listed before it is served.
	_, served, _ := discovery.NewDiscoveryClientForConfigOrDie(release.Kube.Client.Config()).ServerGroupsAndResources()

	var asked int
	var granted []string
	for _, list := range served {
		group := schema.FromAPIVersionAndKind(list.GroupVersion, "").Group
		for _, resource := range list.APIResources {
			for _, verb := range resource.Verbs {
				// A GET on pods/exec or nodes/proxy runs commands.
				if verb == "list" || verb == "watch" || (verb == "get" && !strings.Contains(resource.Name, "/")) {
					continue
				}
				asked++
				if resource.Name != "finalizerpolicies/status" &&
					may(t, release.Kube, release.Account(), release.Namespace, verb, group, resource.Name) {
					granted = append(granted, verb+" "+resource.Name)
				}
			}
		}
	}
	assert.Greater(t, asked, 300)
	assert.ElementsMatch(t, []string{"create events", "create subjectaccessreviews"}, granted)
	assert.False(t, may(t, release.Kube, release.Account(), "", "patch", "lastrites.dev", "finalizerpolicies"))
}

// narrowed is a release that watches one namespace, and reads no Secret unless values say so.
func narrowed(t *testing.T, namespace, groups, values string, args ...any) (*charttest.Release, func(policy string) *testenv.Service) {
	release := newRelease(t)
	release.Apply(t, "watch: {namespaces: [%s], groups: [%s]}\nrbac: {readSecrets: false, "+values+"}",
		append([]any{namespace, groups}, args...)...)
	release.AwaitRight(t, namespace, "watch", "namespaces")
	return release, func(policy string) *testenv.Service {
		return release.Kube.As(t, release.Account()).Serve(t, policy, "-n", namespace, "--include-groups", groups)
	}
}

func TestAMissingRightNamesTheValueThatGrantsIt(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	namespace := cluster.Namespace(t)
	kong := backendtest.NewKong(t, backendtest.KongOptions{Token: "any"})
	cluster.Create(t, "{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: admin}, stringData: {token: any}}", namespace)
	object := cluster.Create(t, "{apiVersion: v1, kind: Service, metadata: {namespace: %s, name: shop, finalizers: [kolihub.io/kong]}, "+
		"spec: {ports: [{port: 80}]}}", namespace)
	cluster.Delete(t, object)

	release, serve := narrowed(t, namespace, "core", "")
	service := serve(shipped(t, "kong", "url: http://kong-admin.kong-system.svc:8001",
		"{url: '"+kong.URL+"', tokenSecret: {namespace: "+namespace+", name: admin, key: token}}", "after: 0s",
		"after: 0s\n      retry: {attempts: 1}"))
	assert.False(t, may(t, cluster, release.Account(), namespace, "list", "", "secrets"))
	assert.False(t, may(t, cluster, release.Account(), "default", "list", "", "services"))

	for _, right := range []struct{ value, verb, resource string }{{"release", "patch", "services"}, {"secrets", "get", "secrets/admin"}} {
		letter := service.AwaitDeadLetter(t, object)
		named := regexp.MustCompile(`add (\{.*\}) to rbac\.` + right.value).FindStringSubmatch(letter.LastError)
		require.NotNil(t, named, letter.LastError)
		release.Apply(t, "rbac: {%s: [%s]}", right.value, named[1])
		release.AwaitRight(t, namespace, right.verb, right.resource)
		service.Must(t, "dlq", "replay", letter.ID, "--yes")
	}
	cluster.AwaitGone(t, object)
}

// shipped is a policy from deploy/ with no head start, and with pairs of old and new text.
func shipped(t *testing.T, name string, replacements ...string) string {
	text, err := os.ReadFile(filepath.Join(controlplane.Root(), "deploy", "policies", name+".yaml"))
	require.NoError(t, err)
	return strings.NewReplacer(replacements...).Replace(regexp.MustCompile(`after: \w+`).ReplaceAllString(string(text), "after: 0s"))
}

func TestABackendsValueIsAllThatItsHandlerNeeds(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)

	t.Run("clusterapi and tinkerbell", func(t *testing.T) {
		t.Parallel()
		fleet := capitest.NewFleet(t, cluster)
		rack := backendtest.NewRack(t, cluster, fleet.Namespace)
		root := fleet.Add("Cluster", capitest.ClusterName, nil, "paused: false")
		machine := fleet.Add("Machine", "worker", root, "clusterName: %s, bootstrap: {dataSecretName: boot}, infrastructureRef: %s",
			root.Name, "{apiGroup: infrastructure.cluster.x-k8s.io, kind: TinkerbellMachine, name: metal}")
		metal := rack.Machine("metal", machine, "hardwareName: slot")
		hardware := rack.Hardware("slot", metal)
		rack.Provisioning(metal)
		cluster.Delete(t, root)

		_, serve := narrowed(t, fleet.Namespace, "cluster.x-k8s.io,infrastructure.cluster.x-k8s.io",
			"backends: {clusterapi: {enabled: true}, tinkerbell: {enabled: true}}")
		serve(shipped(t, "tinkerbell") + "---\n" + shipped(t, "clusterapi", "deadline: 12h", "initial: 200ms"))
		testenv.Eventually(t, func(ct *assert.CollectT) { assert.NotEmpty(ct, rack.Jobs()) })
		rack.CompleteJobs()
		cluster.AwaitGone(t, root)
		assert.Empty(t, cluster.Get(t, hardware).Finalizers)
	})

	t.Run("terraform", func(t *testing.T) {
		t.Parallel()
		stack, sandbox := backendtest.NewStack(t, cluster).Apply(), backendtest.Sandbox(t, cluster)
		backendtest.RunPods(t, cluster, sandbox)
		object := stack.Object("network", "")
		cluster.Delete(t, object)

		release, serve := narrowed(t, stack.Namespace, "tf.galleybytes.com", "")
		service := serve(shipped(t, "terraform-destroy", "preview-*", stack.Namespace, "lastrites-sandbox", sandbox,
			"https://git.example.com/platform/*", "inline", "attempts: 3, initial: 1m", "attempts: 1"))
		letter := service.AwaitDeadLetter(t, object)
		assert.Contains(t, letter.LastError, "set rbac.backends.terraform.enabled")

		release.Apply(t, "rbac: {backends: {terraform: {enabled: true, sandbox: %s}}}", sandbox)
		release.AwaitRight(t, sandbox, "create", "jobs.batch")
		release.AwaitRight(t, stack.Namespace, "patch", "secrets")
		service.Must(t, "dlq", "replay", letter.ID, "--yes")
		cluster.AwaitGone(t, object)
		assert.Empty(t, stack.Servers())
	})

	t.Run("kong", func(t *testing.T) {
		t.Parallel()
		namespace, kong := cluster.Namespace(t), backendtest.NewKong(t, backendtest.KongOptions{Legacy: true})
		domain := backendtest.Domain(t, cluster, namespace, "shop", "primary: shop.example")
		kong.AddAPIs("shop.example~" + namespace + "~300030")
		cluster.Delete(t, domain)

		_, serve := narrowed(t, namespace, "platform.koli.io", "backends: {kong: {enabled: true}}")
		serve(shipped(t, "kong", "http://kong-admin.kong-system.svc:8001", kong.URL))
		cluster.AwaitGone(t, domain)
	})
}
