package catalog_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

var anyKind = kube.Kind{Group: "example.com", Kind: "Widget"}

func load(t *testing.T, text string) (*catalog.Catalog, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "catalog.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return catalog.Load(path)
}

func TestEveryBuiltInEntryIsCompleteAndReachable(t *testing.T) {
	known := catalog.Builtin()
	for i := range known.Entries {
		entry := &known.Entries[i]
		for _, finalizer := range entry.Finalizers {
			kind := schema.ParseGroupKind(strings.ReplaceAll(slices.Concat(entry.Kinds, []string{"Any"})[0], "*", "Any"))
			assert.Same(t, entry, known.Lookup(kube.Kind{Group: kind.Group, Kind: kind.Kind}, strings.ReplaceAll(finalizer, "*", "any")), finalizer)
		}
		assert.NotEmpty(t, entry.Controllers, entry.Finalizers)
		assert.NotContains(t, []string{entry.Protects, entry.Forcing, string(entry.Risk)}, "", entry.Finalizers)
		assert.False(t, entry.Protected && entry.DefaultHandler() != "", entry.Finalizers)
		assert.False(t, entry.LeftBehind != "" && entry.ByHand == "", "%s names a leak, and not how to remove it", entry.Finalizers)
	}
}

func TestAFileAddsAndNeverWeakens(t *testing.T) {
	known, err := load(t, `
entries:
- {finalizers: [orphan, "kubernetes.io/*"], protected: false, risk: None}
- finalizers: [machine.cluster.x-k8s.io]
  protected: true
  waitsFor: []
  controllers: [{name: our fork, workloads: [fork]}]
---
entries:
- {finalizers: ["example.com/*"], risk: LosesData}
- {finalizers: ["*.example.org/*-disk"], protected: yes}`)
	require.NoError(t, err)

	for _, finalizer := range []string{
		"orphan", "kubernetes.io/pvc-protection", "machine.cluster.x-k8s.io", "example.com/disk", "a.example.org/b-disk",
	} {
		assert.True(t, known.Protected(anyKind, finalizer), finalizer)
	}
	machine := known.Lookup(anyKind, "machine.cluster.x-k8s.io")
	assert.Len(t, machine.WaitsFor, 2)
	assert.Len(t, machine.Controllers, 2)
	assert.Len(t, catalog.Builtin().Lookup(anyKind, "machine.cluster.x-k8s.io").Controllers, 1)
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "entries:\n- finalizers: [example.com/a]\n  protects: Größe\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), wide, "---\n" + clean + "---\n"} {
		known, err := load(t, text)
		require.NoError(t, err)
		assert.Equal(t, "Größe", known.Lookup(anyKind, "example.com/a").Protects)
	}
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                          "no entries",
		"```yaml\nentries: []\n```": "a Markdown fence",
		"entries: [{finalizers: [a], Protected: true}]":                            "line 1: field Protected not found",
		"entries: [{finalizers: [a], protected: true, protected: false}]":          `"protected" already defined`,
		"entries: [{finalizers: ['*']}]":                                           "neither a finalizer nor a pattern",
		"entries: [{finalizers: ['a.io/?']}]":                                      `the only wildcard is "*"`,
		"entries: [{finalizers: [a], controllers: [{name: b, images: ['[bc]']}]}]": `the only wildcard is "*"`,
		"entries: [{finalizers: [a], risk: High}]":                                 `risk is "High"`,
		"entries: [{finalizers: [a], controllers: [{name: b}]}]":                   "entries[0]: controllers[0]: give workloads",
		"entries: [{finalizers: [a], waitsFor: [{label: b}]}]":                     "waitsFor[0]",
		"entries: [{finalizers: [a], needs: [{kind: Secret}]}]":                    "one of name and label",
		"entries: [{finalizers: [a], kinds: [widgets]}]":                           "neither a Kind",
		"entries: [{finalizers: [a], nothingToClean: [{when: 'true'}]}]":           "nothingToClean[0]: when and reason",
		"samples: [{name: a, object: {kind: Widget}}]":                             "an object that has a finalizer",
		strings.Repeat("#", 1<<20+1):                                               "1 MiB",
	} {
		_, err := load(t, text)
		assert.ErrorContains(t, err, cause)
	}
}

func TestNeedsFollowListsAndConditions(t *testing.T) {
	object, err := kube.NewObject(kube.Kind{}, []byte(`{"metadata": {"namespace": "infra"}, "spec": {
		"credentials": [{"secretNameRef": {"name": "aws", "namespace": "ignored"}}, {"aws": {}}, 7],
		"taskOptions": [{"envFrom": [{"secretRef": {"name": "spare", "optional": true}}, {"secretRef": {"name": "vars"}}]}],
		"scmAuthMethods": [{"git": {"ssh": {"sshKeySecretRef": {"name": "key", "namespace": "git"}}}}]}}`))
	require.NoError(t, err)
	var names []string
	for _, need := range catalog.Builtin().Lookup(anyKind, "finalizer.tf.galleybytes.com").Needs {
		all, err := need.Of(object)
		require.NoError(t, err)
		for _, needed := range all {
			names = append(names, needed.Namespace+"/"+needed.Name)
		}
	}
	assert.Equal(t, []string{"infra/aws", "infra/vars", "git/key"}, names)
}

func TestAControllerIsToldFromItsNeighbours(t *testing.T) {
	const image = "registry:5000/a/cert-manager-controller:v1@sha256:00"
	labels := map[string]string{"app.kubernetes.io/component": "controller"}
	manager := catalog.Builtin().Lookup(anyKind, "acme.cert-manager.io/finalizer").Controllers[0]
	assert.True(t, manager.Recognises(catalog.Workload{Name: "certs", Images: []string{image}}))
	assert.False(t, manager.Recognises(catalog.Workload{Name: "cert-manager-webhook", Labels: labels}))

	flux := catalog.Builtin().Lookup(anyKind, "finalizers.fluxcd.io").ControllersOf("helm.toolkit.fluxcd.io")
	require.Len(t, flux, 1)
	assert.False(t, flux[0].Recognises(catalog.Workload{Name: "source-controller"}))
}

func TestAWorkloadsNamespaceCountsOnlyWhereThePatternHasOne(t *testing.T) {
	controller := catalog.Controller{Workloads: []string{"provider-*", "knative-*/controller"}}
	assert.True(t, controller.Recognises(catalog.Workload{Namespace: "a", Name: "provider-helm"}))
	assert.False(t, controller.Recognises(catalog.Workload{Namespace: "provider-tests", Name: "web"}))
	assert.True(t, controller.Recognises(catalog.Workload{Namespace: "knative-serving", Name: "controller"}))
	assert.False(t, controller.Recognises(catalog.Workload{Namespace: "metallb", Name: "controller"}))
}

func TestSecretFieldsAreLeftOutOfASnapshot(t *testing.T) {
	known, err := load(t, "secrets: [{group: tinkerbell.org, kind: Hardware, paths: [spec.peers.token]}]")
	require.NoError(t, err)
	hardware := objectOf(t, "metadata: {annotations: {copy: join}}, spec: {userData: join, peers: [{name: a, token: join}]}")
	snapshot, err := hardware.Redacted(known.SecretPaths(schema.GroupKind{Group: "tinkerbell.org", Kind: "Hardware"})...)
	require.NoError(t, err)
	assert.JSONEq(t, `{"metadata": {}, "spec": {"peers": [{"name": "a"}]}}`, string(snapshot))
}

func TestWhatIsPutInEveryNamespaceIsFurniture(t *testing.T) {
	assert.True(t, catalog.IsFurniture("configmaps", &metav1.ObjectMeta{Name: "istio-ca-root-cert"}))
	assert.True(t, catalog.IsFurniture("secrets", &metav1.ObjectMeta{Name: "builder-dockercfg-x7k2p"}))
	assert.False(t, catalog.IsFurniture("secrets", &metav1.ObjectMeta{Name: "istio-ca-root-cert"}))
	for trigger, want := range map[string]bool{"Namespace": true, "Deployment": false} {
		generated := &metav1.ObjectMeta{Labels: map[string]string{"generate.kyverno.io/trigger-kind": trigger}}
		assert.Equal(t, want, catalog.IsFurniture("secrets", generated), trigger)
	}
}
