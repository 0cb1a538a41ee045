package scenario

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
)

// Webhook describes an admission webhook for the stage's namespace. The zero
// value validates updates of ConfigMaps, fails closed, and has no Service.
type Webhook struct {
	Mutating bool
	// Operations and Resources are the items of YAML lists.
	Operations, Resources string
	// ClientConfig comes from [Stage.Server] or [Stage.DeadServer].
	ClientConfig string
	// More is further fields of the webhook, as YAML in flow style.
	More string
}

// Webhook registers a webhook. The API server takes a moment to act on it; see [Stage.AwaitRefusal].
func (s *Stage) Webhook(hook Webhook) *kube.Object {
	s.t.Helper()
	kind := "ValidatingWebhookConfiguration"
	if hook.Mutating {
		kind = "MutatingWebhookConfiguration"
	}
	return s.Kube.Create(s.t, `{apiVersion: admissionregistration.k8s.io/v1, kind: %s, metadata: {name: %s}, webhooks: [{
		name: %[2]s.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 10, clientConfig: %s,
		namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}},
		rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [%s], resources: [%s]}], %s}]}`,
		kind, testenv.Unique("hook"), cmp.Or(hook.ClientConfig, "{service: {namespace: uninstalled, name: webhook}}"), s.Namespace.Name,
		cmp.Or(hook.Operations, "UPDATE"), cmp.Or(hook.Resources, "configmaps"), hook.More)
}

// Server runs a healthy webhook, which allows everything if refusal is empty.
func (s *Stage) Server(refusal string) (clientConfig string) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		status := &metav1.Status{Message: refusal}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: refusal == "", Result: status}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // The API server reports an answer that was cut short.
	}))
	s.t.Cleanup(server.Close)
	return clientConfigOf(server)
}

// DeadServer is a webhook at a URL that hangs up on every call.
func (s *Stage) DeadServer() (clientConfig string) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	s.t.Cleanup(server.Close)
	return clientConfigOf(server)
}

func clientConfigOf(server *httptest.Server) string {
	bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return fmt.Sprintf("{url: %q, caBundle: %s}", server.URL, base64.StdEncoding.EncodeToString(bundle))
}

// Policy adds a ValidatingAdmissionPolicy that denies an operation on the
// stage's ConfigMaps unless a CEL expression holds.
func (s *Stage) Policy(operation, expression, message string) *kube.Object {
	s.t.Helper()
	return s.Kube.Create(s.t, `
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s,
  validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [%[3]s], resources: [configmaps]}]},
  validations: [{expression: %q, message: %q}]}}`, testenv.Unique("policy"), s.Namespace.Name, operation, expression, message)
}

// AwaitRefusal waits until a dry run of removing an object's finalizers, or of
// deleting it, fails with some text.
func (s *Stage) AwaitRefusal(object *kube.Object, text string) {
	s.t.Helper()
	testenv.Eventually(s.t, func(ct *assert.CollectT) {
		update := s.Kube.Client.DryRun(s.t.Context(), kube.Write{Object: object, Operation: "UPDATE", Unfinalizes: true})
		deletion := s.Kube.Client.DryRun(s.t.Context(), kube.Write{Object: object, Operation: "DELETE"})
		assert.Contains(ct, fmt.Sprint(update, deletion), text)
	})
}

// DeadAPIService registers an aggregated API whose Service is "adapter" in the
// stage's namespace. It blocks the deletion of every namespace in the cluster.
func (s *Stage) DeadAPIService() *kube.Object {
	s.t.Helper()
	api := s.Kube.Create(s.t, `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.%[1]s.metrics.example.com},
		spec: {group: %[1]s.metrics.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100,
		insecureSkipTLSVerify: true, service: {namespace: %[1]s, name: adapter}}}`, s.Namespace.Name)
	testenv.Eventually(s.t, func(ct *assert.CollectT) {
		discovery, err := s.Kube.Client.Discover(s.t.Context())
		require.NoError(ct, err)
		assert.Contains(ct, fmt.Sprint(discovery.Failed), s.Namespace.Name)
	})
	return s.Await(api, `"status":"False"`)
}

// BreakConversion upgrades a CRD of [Stage.Widgets] to v2, with a conversion
// webhook that is not there. It returns once stored can be read only as v1.
func (s *Stage) BreakConversion(crd, stored *kube.Object) {
	s.t.Helper()
	const schema = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	s.Kube.Patch(s.t, crd, `{spec: {versions: [
		{name: v1, served: true, storage: false, %[1]s}, {name: v2, served: true, storage: true, %[1]s}],
		conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1],
		clientConfig: {service: {namespace: uninstalled, name: webhook}}}}}}`, schema)
	cached := s.ListsFromCache()
	upgraded := stored.Kind
	upgraded.Version = "v2"
	testenv.Eventually(s.t, func(ct *assert.CollectT) {
		_, err := kube.Do(s.t.Context(), upgraded.Request(s.Kube.Client.REST.Get(), stored.Namespace).Name(stored.Name))
		assert.ErrorContains(ct, err, "conversion webhook")
		if cached {
			_, err = kube.Do(s.t.Context(), upgraded.Request(s.Kube.Client.REST.Get(), "default").MaxRetries(0))
			assert.ErrorContains(ct, err, "conversion webhook", "the API server's cache fails too")
		}
		discovery, _ := s.Kube.Client.Discover(s.t.Context())
		served, _ := discovery.Find(upgraded.GroupKind())
		assert.Equal(ct, "v2", served.Version)
	})
}

// ListsFromCache reports whether the API server answers a list from the cache
// that all namespaces share, as it does from 1.31 on.
func (s *Stage) ListsFromCache() bool { return s.AtLeast(31) }

// AtLeast reports whether the cluster is Kubernetes 1.MINOR or later.
func (s *Stage) AtLeast(minor uint) bool {
	s.t.Helper()
	server, err := s.Kube.Client.Version(s.t.Context())
	require.NoError(s.t, err)
	return server.AtLeast(version.MajorMinor(1, minor))
}

// RemoveNamespace does what people do to a stuck namespace: it empties
// spec.finalizers, which strands whatever is inside.
func (s *Stage) RemoveNamespace() {
	s.t.Helper()
	s.DeleteNamespace()
	_, err := kube.Do(s.t.Context(), kube.Namespaces.Request(s.Kube.Client.REST.Put(), "").Name(s.Namespace.Name).SubResource("finalize").
		Body(fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q}}`, s.Namespace.Name)))
	require.NoError(s.t, err)
	s.Kube.AwaitGone(s.t, s.Namespace)
}

// Cycle makes ConfigMaps that own each other in a ring and are all deleted in
// the foreground.
func (s *Stage) Cycle(names ...string) []*kube.Object {
	s.t.Helper()
	// The garbage collector breaks a cycle when it deletes a member itself, so
	// all are terminating before any waits.
	var ring []*kube.Object
	for _, name := range names {
		ring = append(ring, s.ConfigMap(name, Finalizer))
	}
	s.Kube.Delete(s.t, ring...)
	for i, member := range ring {
		s.Kube.Patch(s.t, member, "{metadata: {%s}}", OwnedBy(ring[(i+1)%len(ring)]))
	}
	for _, member := range ring {
		s.DeleteInForeground(member)
	}
	for i, member := range ring {
		ring[i] = s.Kube.Patch(s.t, member, "{metadata: {finalizers: [foregroundDeletion]}}")
	}
	return ring
}
