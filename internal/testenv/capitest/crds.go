// Package capitest builds Cluster API's objects for tests, as its controllers
// leave them: owned, labelled and holding their finalizers.
package capitest

import (
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
)

const (
	core           = "cluster.x-k8s.io"
	infrastructure = "infrastructure." + core
	capo           = "cluster-api-provider-openstack"
)

// The kinds to give [Fleet.Add] for the objects of 2019.
const (
	LegacyCluster = "Cluster.cluster.k8s.io"
	LegacyMachine = "Machine.cluster.k8s.io"
)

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
	"Cluster":             {group: core, version: "v1beta2", finalizer: "cluster." + core, upstream: "cluster-api"},
	"Machine":             {group: core, version: "v1beta2", finalizer: "machine." + core, upstream: "cluster-api"},
	LegacyCluster:         {group: "cluster.k8s.io", version: "v1alpha1", finalizer: "cluster.cluster.k8s.io"},
	LegacyMachine:         {group: "cluster.k8s.io", version: "v1alpha1", finalizer: "machine.cluster.k8s.io"},
	"MachineSet":          {group: core, version: "v1beta2", finalizer: core + "/machineset"},
	"MachineDeployment":   {group: core, version: "v1beta2", finalizer: core + "/machinedeployment"},
	"MachinePool":         {group: core, version: "v1beta2", finalizer: "machinepool." + core},
	"KubeadmControlPlane": {group: "controlplane." + core, version: "v1beta2", finalizer: "kubeadm.controlplane." + core},
	"KubeadmConfig":       {group: "bootstrap." + core, version: "v1beta2"},
	"ExtensionConfig":     {group: "runtime." + core, version: "v1beta2", clusterScoped: true},
	"IPAddressClaim":      {group: "ipam." + core, version: "v1beta2", finalizer: "openstackmachine." + infrastructure + "/ip-claim"},
	"OpenStackCluster": {group: infrastructure, version: "v1beta2", upstream: capo,
		finalizer: "openstackcluster." + infrastructure},
	"OpenStackMachine": {group: infrastructure, version: "v1beta2", upstream: capo,
		finalizer: "openstackmachine." + infrastructure},
	"OpenStackServer": {group: infrastructure, version: "v1alpha1", upstream: capo,
		finalizer: "openstackserver." + infrastructure},
	"OpenStackClusterIdentity":  {group: infrastructure, version: "v1alpha1", clusterScoped: true},
	"ClusterResourceSet":        {group: "addons." + core, version: "v1beta2", finalizer: "addons." + core},
	"ClusterResourceSetBinding": {group: "addons." + core, version: "v1beta2"},
}

func install(t testing.TB, cluster *testenv.Cluster) {
	t.Helper()
	var installed []kube.Kind
	for name, k := range kinds {
		plural := strings.Replace(strings.ToLower(bare(name))+"s", "ys", "ies", 1)
		served := kube.Kind{Group: k.group, Version: k.version, Kind: bare(name), Resource: plural, Namespaced: !k.clusterScoped}
		upstream := ""
		if k.upstream != "" {
			upstream = filepath.Join(k.upstream, k.group+"_"+plural+".yaml")
		}
		backendtest.Install(t, cluster, upstream, served)
		installed = append(installed, served)
	}
	for _, served := range installed {
		backendtest.AwaitServed(t, cluster, served)
	}
}
