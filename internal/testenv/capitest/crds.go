// Package capitest builds Cluster API's objects for tests, as its controllers
// leave them: owned, labelled and holding their finalizers.
package capitest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

const (
	core           = "cluster.x-k8s.io"
	infrastructure = "infrastructure." + core
)

// LegacyMachine is the kind to give [Fleet.Add] for a Machine of 2019.
const LegacyMachine = "Machine.cluster.k8s.io"

// bare leaves out the group that tells two kinds of one name apart.
func bare(kindName string) string { return schema.ParseGroupKind(kindName).Kind }

// kind is a CRD, and the finalizer that its controller sets.
type kind struct {
	group, version, finalizer string
	// upstream is the folder that has the real CRD.
	upstream      string
	clusterScoped bool
}

var kinds = map[string]kind{
	"Cluster":                  {group: core, version: "v1beta2", finalizer: "cluster." + core, upstream: "cluster-api"},
	"Machine":                  {group: core, version: "v1beta2", finalizer: "machine." + core, upstream: "cluster-api"},
	LegacyMachine:              {group: "cluster.k8s.io", version: "v1alpha1", finalizer: "machine.cluster.k8s.io"},
	"MachineSet":               {group: core, version: "v1beta2", finalizer: core + "/machineset"},
	"MachineDeployment":        {group: core, version: "v1beta2", finalizer: core + "/machinedeployment"},
	"MachinePool":              {group: core, version: "v1beta2", finalizer: "machinepool." + core},
	"KubeadmControlPlane":      {group: "controlplane." + core, version: "v1beta2", finalizer: "kubeadm.controlplane." + core},
	"KubeadmConfig":            {group: "bootstrap." + core, version: "v1beta2"},
	"ExtensionConfig":          {group: "runtime." + core, version: "v1beta2", clusterScoped: true},
	"IPAddressClaim":           {group: "ipam." + core, version: "v1beta2", finalizer: "openstackmachine." + infrastructure + "/ip-claim"},
	"OpenStackCluster":         {group: infrastructure, version: "v1beta2", finalizer: "openstackcluster." + infrastructure, upstream: "cluster-api-provider-openstack"},
	"OpenStackMachine":         {group: infrastructure, version: "v1beta2", finalizer: "openstackmachine." + infrastructure, upstream: "cluster-api-provider-openstack"},
	"OpenStackServer":          {group: infrastructure, version: "v1alpha1", finalizer: "openstackserver." + infrastructure, upstream: "cluster-api-provider-openstack"},
	"OpenStackClusterIdentity": {group: infrastructure, version: "v1alpha1", clusterScoped: true},
}

// installed has an *installation for each control plane.
var installed sync.Map

type installation struct {
	sync.Once
	served bool
}

func install(t testing.TB, cluster *testenv.Cluster) {
	t.Helper()
	stored, _ := installed.LoadOrStore(cluster.Kubeconfig, new(installation))
	crds := stored.(*installation)
	crds.Do(func() {
		for name, k := range kinds {
			k.install(t, cluster, bare(name))
		}
		// A CRD that is not yet served would make a handler's list fail.
		testenv.Eventually(t, func(ct *assert.CollectT) {
			for name, k := range kinds {
				_, err := cluster.Client.Find(t.Context(), schema.GroupKind{Group: k.group, Kind: bare(name)})
				assert.NoError(ct, err)
			}
		})
		crds.served = true
	})
	require.True(t, crds.served, "an earlier test failed to install the CRDs")
}

// install uses the upstream CRD if there is a copy beside the checkout, and
// otherwise one that accepts any fields.
func (k kind) install(t testing.TB, cluster *testenv.Cluster, name string) {
	t.Helper()
	plural := strings.Replace(strings.ToLower(name)+"s", "ys", "ies", 1)
	if k.upstream != "" {
		definition, err := os.ReadFile(filepath.Join(controlplane.Root(), "..", "shared", "crds", k.upstream, k.group+"_"+plural+".yaml"))
		if !errors.Is(err, fs.ErrNotExist) {
			require.NoError(t, err)
			cluster.Create(t, "%s", definition)
			return
		}
	}
	scope := "Namespaced"
	if k.clusterScoped {
		scope = "Cluster"
	}
	cluster.Create(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: %[2]s
  names: {plural: %[1]s, kind: %[3]s}
  scope: %[4]s
  versions:
  - name: %[5]s
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, plural, k.group, name, scope, k.version)
}
