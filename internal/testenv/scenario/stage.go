// Package scenario wedges deletions on a real control plane, for tests. [All]
// has finished cases; a [Stage] has the parts to build others.
package scenario

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
)

const (
	// Finalizer is one that the catalog does not know.
	Finalizer = "example.com/cleanup"
	// Abandoned is one that it knows, and whose controller no scenario runs.
	Abandoned = "karpenter.sh/termination"
	// Ownerless is metadata for which the garbage collector takes an object.
	Ownerless = "ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: none, uid: none}]"
)

// Stage is a namespace of one test's own.
type Stage struct {
	Kube      *testenv.Cluster
	Namespace *kube.Object
	t         testing.TB
}

// NewStage creates a namespace.
func NewStage(t testing.TB, cluster *testenv.Cluster) *Stage {
	t.Helper()
	return &Stage{cluster, cluster.Create(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", testenv.Unique("stage")), t}
}

// Add creates an object in the namespace. The fields of its metadata and of its
// body are each YAML in flow style, without the outer braces.
func (s *Stage) Add(apiVersion, kind, name, metadata, body string) *kube.Object {
	s.t.Helper()
	return s.Kube.Create(s.t, "{apiVersion: %s, kind: %s, metadata: {name: %q, namespace: %s, %s}, %s}",
		apiVersion, kind, name, s.Namespace.Name, metadata, body)
}

// ConfigMap creates the simplest object that can hold finalizers.
func (s *Stage) ConfigMap(name string, finalizers ...string) *kube.Object {
	s.t.Helper()
	return s.Add("v1", "ConfigMap", name, "finalizers: ["+strings.Join(finalizers, ", ")+"]", "")
}

// Stuck is a ConfigMap that has been deleted.
func (s *Stage) Stuck(name string, finalizers ...string) *kube.Object {
	s.t.Helper()
	return s.Delete(s.ConfigMap(name, finalizers...))
}

// Crowd creates ConfigMaps named PREFIX-0 and so on, with more metadata as JSON
// fields. It deletes them if they are to be stuck.
func (s *Stage) Crowd(prefix string, count int, metadata string, stuck bool) {
	s.t.Helper()
	configMaps := kube.Kind{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true}
	s.CrowdOf(configMaps, prefix, count, metadata, `"data": {}`, stuck)
}

// CrowdOf is Crowd for any kind, with more JSON fields in which NAME is the object's.
func (s *Stage) CrowdOf(kind kube.Kind, prefix string, count int, metadata, body string, stuck bool) {
	s.t.Helper()
	var group errgroup.Group
	group.SetLimit(16)
	for i := range count {
		group.Go(func() error {
			name := prefix + "-" + strconv.Itoa(i)
			_, err := kube.Do(s.t.Context(), kind.Request(s.Kube.Client.REST.Post(), s.Namespace.Name).
				Body(fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"name": %q, %s}, %s}`,
					kind.APIVersion(), kind.Kind, name, metadata, strings.ReplaceAll(body, "NAME", name))))
			if err == nil && stuck {
				_, err = kube.Do(s.t.Context(), kind.Request(s.Kube.Client.REST.Delete(), s.Namespace.Name).Name(name))
			}
			return err
		})
	}
	require.NoError(s.t, group.Wait())
}

// Define adds a namespaced kind that accepts any fields, unless the cluster has
// it, and returns its CRD.
func (s *Stage) Define(apiVersion, kind, plural string) *kube.Object {
	s.t.Helper()
	group, version, _ := strings.Cut(apiVersion, "/")
	_, err := kube.Do(s.t.Context(), kube.CRDs.Request(s.Kube.Client.REST.Post(), "").Body(fmt.Appendf(nil, `{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "%[4]s.%[1]s"},
		"spec": {"group": %[1]q, "scope": "Namespaced", "names": {"kind": %[3]q, "plural": %[4]q}, "versions": [{"name": %[2]q,
			"served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`,
		group, version, kind, plural)))
	if !apierrors.IsAlreadyExists(err) {
		require.NoError(s.t, err)
	}
	testenv.Eventually(s.t, func(ct *assert.CollectT) {
		_, err := s.Kube.Client.Find(s.t.Context(), schema.GroupKind{Group: group, Kind: kind})
		assert.NoError(ct, err)
	})
	return s.Kube.Get(s.t, &kube.Object{Kind: kube.CRDs, ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group}})
}

// Widgets defines a kind in an API group of the stage's own.
func (s *Stage) Widgets() (apiVersion string, crd *kube.Object) {
	s.t.Helper()
	apiVersion = s.Namespace.Name + ".example.com/v1"
	return apiVersion, s.Define(apiVersion, "Widget", "widgets")
}

// OwnedBy is metadata that makes an object a blocking dependent.
func OwnedBy(owner *kube.Object) string {
	return fmt.Sprintf(`"ownerReferences": [{"apiVersion": %q, "kind": %q, "name": %q, "uid": %q, "blockOwnerDeletion": true}]`,
		owner.Kind.APIVersion(), owner.Kind.Kind, owner.Name, owner.UID)
}

// Delete deletes an object that will stay, and reads it again.
func (s *Stage) Delete(object *kube.Object) *kube.Object {
	s.t.Helper()
	s.Kube.Delete(s.t, object)
	return s.Kube.Get(s.t, object)
}

// DeleteInForeground is Delete for an owner that is to wait for its dependents.
func (s *Stage) DeleteInForeground(object *kube.Object) *kube.Object {
	s.t.Helper()
	s.AwaitCollector()
	s.Kube.DeleteWith(s.t, object, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
	return s.Kube.Get(s.t, object)
}

// AwaitCollector waits until the garbage collector has heard of every ConfigMap
// so far, which its taking of a newer one shows. Until then it lets their owners go.
func (s *Stage) AwaitCollector() {
	s.t.Helper()
	s.Kube.AwaitGone(s.t, s.Add("v1", "ConfigMap", testenv.Unique("orphan"), Ownerless, ""))
}

// DeleteNamespace returns once the namespace controller has done what it can.
func (s *Stage) DeleteNamespace() *kube.Object {
	s.t.Helper()
	s.Kube.Delete(s.t, s.Namespace)
	return s.Await(s.Namespace, `"NamespaceDeletionContentFailure"`)
}

// Await waits until an object's JSON contains some text.
func (s *Stage) Await(object *kube.Object, text string) *kube.Object {
	s.t.Helper()
	testenv.Eventually(s.t, func(ct *assert.CollectT) {
		current, err := s.Kube.Client.Get(s.t.Context(), object.Kind, object.Namespace, object.Name)
		require.NoError(ct, err)
		assert.Contains(ct, string(current.Body), text)
	})
	return s.Kube.Get(s.t, object)
}

// Controller creates a Deployment in another namespace, where it outlives the
// stage. No Pod ever runs, so it is ready only if it is told to say so.
func (s *Stage) Controller(name string, replicas int, ready bool) *kube.Object {
	s.t.Helper()
	home := NewStage(s.t, s.Kube)
	deployment := home.Add("apps/v1", "Deployment", name, "", fmt.Sprintf(`spec: {replicas: %d, selector: {matchLabels: {run: it}},
		template: {metadata: {labels: {run: it}}, spec: {containers: [{name: manager, image: example.com/manager}]}}}`, replicas))
	if !ready {
		return deployment
	}
	s.Kube.Create(s.t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
		subjects: [{kind: ServiceAccount, name: default, namespace: %[1]s}]}`, home.Namespace.Name)
	var pods []*kube.Object
	testenv.Eventually(s.t, func(ct *assert.CollectT) {
		kind := kube.Kind{Version: "v1", Resource: "pods", Namespaced: true}
		pods, _ = s.Kube.Client.ListMetadata(s.t.Context(), kind, kube.Query{Namespace: home.Namespace.Name})
		assert.NotEmpty(ct, pods)
	})
	s.Kube.PatchStatus(s.t, pods[0], `{status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`)
	return s.Await(deployment, `"readyReplicas":1`)
}

// Node creates a Node whose Ready condition is "True" or "Unknown". With no
// kubelet, a ready one turns unknown in under a minute.
func (s *Stage) Node(ready string) *kube.Object {
	s.t.Helper()
	return s.Kube.Create(s.t, `{apiVersion: v1, kind: Node, metadata: {name: %s}, status: {conditions: [{type: Ready, status: %q}]}}`,
		testenv.Unique("node"), ready)
}

// Pod creates a Pod that mounts a claim, on a Node. Either may be empty.
func (s *Stage) Pod(name, node, claim string) *kube.Object {
	s.t.Helper()
	account := s.Add("v1", "ServiceAccount", name, "", "")
	volume := "emptyDir: {}"
	if claim != "" {
		volume = "persistentVolumeClaim: {claimName: " + claim + "}"
	}
	return s.Add("v1", "Pod", name, "", fmt.Sprintf(`spec: {nodeName: %q, serviceAccountName: %s, terminationGracePeriodSeconds: 1,
		containers: [{name: main, image: example.com/app}], volumes: [{name: data, %s}]}`, node, account.Name, volume))
}

// Claim creates a claim and the volume that it is bound to.
func (s *Stage) Claim(name string) (claim, volume *kube.Object) {
	s.t.Helper()
	volume = s.Kube.Create(s.t, `{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {capacity: {storage: 1Gi},
		accessModes: [ReadWriteOnce], csi: {driver: disk.example.com, volumeHandle: disk}, claimRef: {namespace: %s, name: %s}}}`,
		testenv.Unique(name), s.Namespace.Name, name)
	s.Await(volume, `"phase":"Available"`)
	claim = s.Add("v1", "PersistentVolumeClaim", name, "", fmt.Sprintf(`spec: {volumeName: %s, storageClassName: "",
		accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`, volume.Name))
	// Each change makes the binder look now, and not at its next pass.
	testenv.Eventually(s.t, func(ct *assert.CollectT) {
		nudged := s.Kube.Patch(s.t, claim, "{metadata: {labels: {nudge: %s}}}", testenv.Unique("n"))
		assert.Contains(ct, string(nudged.Body), `"phase":"Bound"`)
	})
	return s.Kube.Get(s.t, claim), s.Await(volume, `"phase":"Bound"`)
}
