package catalog_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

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
			assert.Same(t, entry, known.Lookup(strings.Replace(finalizer, "*", "any", 1)), finalizer)
		}
		assert.NotEmpty(t, entry.Controllers, entry.Finalizers)
		assert.NotContains(t, []string{entry.Protects, entry.Forcing, string(entry.Risk)}, "", entry.Finalizers)
		assert.False(t, entry.Protected && entry.Handler != "", entry.Finalizers)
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
- {finalizers: ["example.com/*"], risk: LosesData}`)
	require.NoError(t, err)

	for _, finalizer := range []string{"orphan", "kubernetes.io/pvc-protection", "machine.cluster.x-k8s.io", "example.com/disk"} {
		assert.True(t, known.Protected(finalizer), finalizer)
	}
	machine := known.Lookup("machine.cluster.x-k8s.io")
	assert.Len(t, machine.WaitsFor, 2)
	assert.Len(t, machine.Controllers, 2)
	assert.Len(t, catalog.Builtin().Lookup("machine.cluster.x-k8s.io").Controllers, 1)
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "entries:\n- finalizers: [example.com/a]\n  protects: Größe\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), wide, "---\n" + clean + "---\n"} {
		known, err := load(t, text)
		require.NoError(t, err)
		assert.Equal(t, "Größe", known.Lookup("example.com/a").Protects)
	}
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		"": "no entries",
		"entries: [{finalizers: [a], Protected: true}]":                   `unknown field "entries[0].Protected"`,
		"entries: [{finalizers: [a], protected: true, protected: false}]": `"protected" already set`,
		"entries: [{finalizers: ['*.example.com']}]":                      "prefix that ends in *",
		"entries: [{finalizers: [a], risk: High}]":                        `risk is "High"`,
		"entries: [{finalizers: [a], controllers: [{name: b}]}]":          "entries[0]: controllers[0]: give workloads",
		"entries: [{finalizers: [a], waitsFor: [{label: b}]}]":            "waitsFor[0]",
		"entries: [{finalizers: [a], needs: [{kind: Secret}]}]":           "one of name and label",
		strings.Repeat("#", 1<<20+1):                                      "1 MiB",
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
	for _, need := range catalog.Builtin().Lookup("finalizer.tf.galleybytes.com").Needs {
		all, err := need.Of(object)
		require.NoError(t, err)
		for _, needed := range all {
			names = append(names, needed.Namespace+"/"+needed.Name)
		}
	}
	assert.Equal(t, []string{"infra/aws", "infra/vars", "git/key"}, names)
}

func TestAControllerIsToldFromItsNeighbours(t *testing.T) {
	manager := catalog.Builtin().Lookup("acme.cert-manager.io/finalizer").Controllers[0]
	assert.True(t, manager.Recognises(catalog.Workload{Name: "certs", Images: []string{"registry:5000/a/cert-manager-controller:v1@sha256:00"}}))
	assert.False(t, manager.Recognises(catalog.Workload{Name: "cert-manager-webhook", Labels: map[string]string{"app.kubernetes.io/component": "controller"}}))

	flux := catalog.Builtin().Lookup("finalizers.fluxcd.io").ControllersOf("helm.toolkit.fluxcd.io")
	require.Len(t, flux, 1)
	assert.False(t, flux[0].Recognises(catalog.Workload{Name: "source-controller"}))
}
