// Package backendtest sets up Tinkerbell, Terraform and Kong for tests: their
// objects as the controllers leave them, and stand-ins for what cannot run here.
package backendtest

import (
	"errors"
	"fmt"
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

// RequireUpstream is the environment variable that, if set, fails a test whose
// upstream CRD is missing, where it would otherwise get a stand-in.
const RequireUpstream = "LASTRITES_REQUIRE_UPSTREAM_CRDS"

// defined has a *sync.Once for each control plane and CRD.
var defined sync.Map

const standIn = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: %[2]s
  scope: %[5]s
  names: {plural: %[1]s, kind: %[3]s}
  versions: [{name: %[4]s, served: true, storage: true, subresources: {status: {}},
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

// Install creates a kind's CRD once: the upstream file, if one is named and there
// is a copy beside the checkout, and otherwise a stand-in that accepts any fields.
func Install(t testing.TB, cluster *testenv.Cluster, upstream string, kind kube.Kind) {
	t.Helper()
	scope := "Cluster"
	if kind.Namespaced {
		scope = "Namespaced"
	}
	definition := fmt.Sprintf(standIn, kind.Resource, kind.Group, kind.Kind, kind.Version, scope)
	if upstream != "" {
		path := filepath.Join(controlplane.Root(), "..", "shared", "crds", upstream)
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) && os.Getenv(RequireUpstream) == "" {
			t.Logf("%s has a stand-in CRD with no schema, since there is no %s; set %s to forbid that", kind.Kind, path, RequireUpstream)
		} else {
			require.NoError(t, err, "read the upstream CRD of %s", kind.Kind)
			definition = string(text)
		}
	}
	once, _ := defined.LoadOrStore(cluster.Kubeconfig+kind.Resource+kind.Group, new(sync.Once))
	once.(*sync.Once).Do(func() { cluster.Create(t, "%s", definition) })
}

// AwaitServed waits for an installed kind, without which a handler's list would fail.
func AwaitServed(t testing.TB, cluster *testenv.Cluster, kind kube.Kind) {
	t.Helper()
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, err := cluster.Client.Find(t.Context(), kind.GroupKind())
		assert.NoError(ct, err)
	})
}

func define(t testing.TB, cluster *testenv.Cluster, upstream, group, version, kind, plural string) kube.Kind {
	t.Helper()
	served := kube.Kind{Group: group, Version: version, Kind: kind, Resource: plural, Namespaced: true}
	Install(t, cluster, upstream, served)
	AwaitServed(t, cluster, served)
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
