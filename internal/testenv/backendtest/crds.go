// Package backendtest sets up Tinkerbell, Terraform and Kong for tests: their
// objects as the controllers leave them, and stand-ins for what cannot run here.
package backendtest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

// defined has a *sync.Once for each control plane and CRD.
var defined sync.Map

// define installs a kind once: from its upstream CRD if there is a copy beside
// the checkout, and otherwise as one that accepts any fields.
func define(t testing.TB, cluster *testenv.Cluster, upstream, group, version, kind, plural string) kube.Kind {
	t.Helper()
	once, _ := defined.LoadOrStore(cluster.Kubeconfig+plural+group, new(sync.Once))
	once.(*sync.Once).Do(func() {
		if upstream != "" {
			definition, err := os.ReadFile(filepath.Join(controlplane.Root(), "..", "shared", "crds", upstream))
			if !errors.Is(err, fs.ErrNotExist) {
				require.NoError(t, err)
				cluster.Create(t, "%s", definition)
				return
			}
		}
		cluster.Create(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {plural: %[1]s, kind: %[3]s}
  versions: [{name: %[4]s, served: true, storage: true, subresources: {status: {}},
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, plural, group, kind, version)
	})
	served := kube.Kind{Group: group, Version: version, Kind: kind, Resource: plural, Namespaced: true}
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, err := cluster.Client.Find(t.Context(), served.GroupKind())
		assert.NoError(ct, err)
	})
	return served
}

// Exists reports whether the object is there and not being deleted.
func Exists(t testing.TB, cluster *testenv.Cluster, object *kube.Object) bool {
	t.Helper()
	current, err := cluster.Client.Get(t.Context(), object.Kind, object.Namespace, object.Name)
	if kube.Absent(err) {
		return false
	}
	assert.NoError(t, err)
	return err == nil && !current.Terminating()
}
