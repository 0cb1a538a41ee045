package capitest

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
)

const (
	// ClusterName is the Cluster that all of a fleet's objects belong to.
	ClusterName = "prod"
	// Identity is an identityRef to what [Fleet.Credentials] creates.
	Identity = "{name: cloud-login, cloudName: main}"
	// ControlPlaneLabel marks the machines of a control plane.
	ControlPlaneLabel = core + "/control-plane"
)

// Fleet is one namespace for one Cluster's objects.
type Fleet struct {
	Kube      *testenv.Cluster
	Namespace string
	t         testing.TB
}

// NewFleet installs the CRDs if need be, and creates a namespace.
func NewFleet(t testing.TB, cluster *testenv.Cluster) *Fleet {
	t.Helper()
	install(t, cluster)
	return &Fleet{Kube: cluster, Namespace: cluster.Namespace(t), t: t}
}

// Add creates an object with its controller's finalizer and a YAML spec. Its
// owner may be nil.
func (f *Fleet) Add(kindName, name string, owner *kube.Object, spec string, args ...any) *kube.Object {
	f.t.Helper()
	k := kinds[kindName]
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{core + "/cluster-name": ClusterName}}
	if !k.clusterScoped {
		meta.Namespace = f.Namespace
	}
	if k.finalizer != "" {
		meta.Finalizers = []string{k.finalizer}
	}
	if owner != nil {
		ref := owner.Reference()
		meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name, UID: owner.UID,
			Controller: new(true)}}
		if _, inherited := owner.Labels[ControlPlaneLabel]; inherited || ref.Kind == "KubeadmControlPlane" {
			meta.Labels[ControlPlaneLabel] = ""
		}
	}
	metadata, err := json.Marshal(meta)
	require.NoError(f.t, err)
	return f.Kube.Create(f.t, "apiVersion: %s/%s\nkind: %s\nmetadata: %s\nspec: {%s}", k.group, k.version, bare(kindName), metadata,
		fmt.Sprintf(spec, args...))
}

// Status sets an object's status from YAML fields.
func (f *Fleet) Status(object *kube.Object, fields string, args ...any) *kube.Object {
	f.t.Helper()
	if object.Kind.Kind == "OpenStackServer" {
		fields = "ready: true, " + fields
	}
	return f.Kube.PatchStatus(f.t, object, "status: {%s}", fmt.Sprintf(fields, args...))
}

// Ref is a reference to an object of a known kind.
func Ref(kindName, name string) string {
	return fmt.Sprintf("{apiGroup: %s, kind: %s, name: %s}", kinds[kindName].group, kindName, name)
}

// Cluster names a KubeadmControlPlane and an OpenStackCluster of its own name.
func (f *Fleet) Cluster() *kube.Object {
	f.t.Helper()
	return f.Add("Cluster", ClusterName, nil, "controlPlaneRef: %s, infrastructureRef: %s",
		Ref("KubeadmControlPlane", ClusterName), Ref("OpenStackCluster", ClusterName))
}

// Machine names an OpenStackMachine and a KubeadmConfig of its own name.
func (f *Fleet) Machine(name string, owner *kube.Object) *kube.Object {
	f.t.Helper()
	return f.Add("Machine", name, owner, "clusterName: %s, infrastructureRef: %s, bootstrap: {configRef: %s}",
		ClusterName, Ref("OpenStackMachine", name), Ref("KubeadmConfig", name))
}

// OpenStackCluster takes further fields of its spec.
func (f *Fleet) OpenStackCluster(owner *kube.Object, spec string, args ...any) *kube.Object {
	f.t.Helper()
	return f.Add("OpenStackCluster", ClusterName, owner, "identityRef: "+Identity+", "+spec, args...)
}

// OpenStackMachine takes further fields of its spec. It has no identityRef.
func (f *Fleet) OpenStackMachine(name string, owner *kube.Object, spec string, args ...any) *kube.Object {
	f.t.Helper()
	return f.Add("OpenStackMachine", name, owner, "flavor: {id: small}, image: {filter: {name: empty}}, "+spec, args...)
}

// OpenStackServer takes its identityRef and further fields of its spec.
func (f *Fleet) OpenStackServer(name string, owner *kube.Object, identity, spec string, args ...any) *kube.Object {
	f.t.Helper()
	return f.Add("OpenStackServer", name, owner,
		"flavor: small, image: {filter: {name: empty}}, sshKeyName: ops, ports: [{}], identityRef: "+identity+", "+spec, args...)
}

// Credentials creates the Secret that [Identity] names.
func (f *Fleet) Credentials(cloudsYAML string) *kube.Object {
	f.t.Helper()
	return f.Kube.Create(f.t, "{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: cloud-login}, stringData: {clouds.yaml: "+
		"%q}}", f.Namespace, cloudsYAML)
}

// Force deletes objects and removes their finalizers, as their controllers
// would at the end.
func (f *Fleet) Force(objects ...*kube.Object) {
	f.t.Helper()
	for _, object := range objects {
		f.Kube.Delete(f.t, object)
		if len(object.Finalizers) > 0 {
			f.Kube.Patch(f.t, object, "metadata: {finalizers: null}")
		}
		f.Kube.AwaitGone(f.t, object)
	}
}
