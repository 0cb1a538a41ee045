package backendtest

import (
	"fmt"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
)

// The cascade's finalizer, and the destination that is the cluster itself.
const (
	ArgoCascade = "resources-finalizer.argocd.argoproj.io"
	ArgoLocal   = "server: 'https://kubernetes.default.svc'"
)

// Argo is an Argo CD whose controller has gone, with one Application's name and the namespace that it deploys to.
type Argo struct {
	// Home has the AppProjects.
	Home, Target string
	// Instance is the name in the marks, which no other test's objects have.
	Instance string

	t       testing.TB
	cluster *testenv.Cluster
}

// NewArgo takes a home that exists.
func NewArgo(t testing.TB, cluster *testenv.Cluster, home string) *Argo {
	t.Helper()
	define(t, cluster, "argo-cd/application-crd.yaml", "argoproj.io", "v1alpha1", "Application", "applications")
	define(t, cluster, "", "argoproj.io", "v1alpha1", "AppProject", "appprojects")
	return &Argo{Home: home, Target: cluster.Namespace(t), Instance: testenv.Unique("shop"), t: t, cluster: cluster}
}

// Project is the Application's AppProject. Its spec, like the others here, is the inside of a YAML map.
func (a *Argo) Project(spec string, args ...any) *kube.Object {
	a.t.Helper()
	return a.cluster.Create(a.t, "{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {namespace: %s, name: %s,"+
		" labels: {tier: team}}, spec: {%s}}", a.Home, a.Instance, fmt.Sprintf(spec, args...))
}

// OwnProject permits Target alone, and no group that other tests may be defining.
func (a *Argo) OwnProject() *kube.Object {
	a.t.Helper()
	return a.Project("destinations: [{%s, namespace: %s}], namespaceResourceWhitelist: [{group: '', kind: '*'}, {group: apps, kind: '*'}]",
		ArgoLocal, a.Target)
}

// Application deploys to Target, and its status lists the objects.
func (a *Argo) Application(finalizers string, listed ...*kube.Object) *kube.Object {
	a.t.Helper()
	return a.ApplicationIn(a.Home, a.Instance, finalizers, listed...)
}

// ApplicationIn is Application under another name.
func (a *Argo) ApplicationIn(namespace, name, finalizers string, listed ...*kube.Object) *kube.Object {
	a.t.Helper()
	status := "status: {resources: ["
	for _, object := range listed {
		status += fmt.Sprintf("{group: %q, version: %s, kind: %s, namespace: %q, name: %q},",
			object.Kind.Group, object.Kind.Version, object.Kind.Kind, object.Namespace, object.Name)
	}
	status += "]}"
	app := a.cluster.Create(a.t, "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {namespace: %s, name: %s,"+
		" finalizers: [%s]}, spec: {project: %s, destination: {%s, namespace: %s},"+
		" source: {repoURL: 'https://git.example.com/shop', path: deploy}}, %s}",
		namespace, name, finalizers, a.Instance, ArgoLocal, a.Target, status)
	// Unlike the upstream CRD, the stand-in has a status subresource.
	if !gjson.GetBytes(app.Body, "status").Exists() {
		return a.cluster.PatchStatus(a.t, app, "%s", status)
	}
	return app
}

// Track marks an object as the Application's.
func (a *Argo) Track(object *kube.Object) *kube.Object {
	a.t.Helper()
	namespace := object.Namespace
	if namespace == "" {
		namespace = a.Target
	}
	return a.cluster.Patch(a.t, object, "metadata: {annotations: {argocd.argoproj.io/tracking-id: '%s:%s/%s:%s/%s'}}",
		a.Instance, object.Kind.Group, object.Kind.Kind, namespace, object.Name)
}

// ConfigMap is an unmarked one in Target, with more metadata.
func (a *Argo) ConfigMap(name, metadata string, args ...any) *kube.Object {
	a.t.Helper()
	return a.cluster.Create(a.t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s, %s}}",
		a.Target, name, fmt.Sprintf(metadata, args...))
}

// Member is a tracked ConfigMap.
func (a *Argo) Member(name, metadata string) *kube.Object {
	a.t.Helper()
	return a.Track(a.ConfigMap(name, "%s", metadata))
}

// Claim is a tracked PersistentVolumeClaim.
func (a *Argo) Claim(name string) *kube.Object {
	a.t.Helper()
	return a.Track(a.cluster.Create(a.t, "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %s, name: %s},"+
		" spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}", a.Target, name))
}

// Workload is a tracked Deployment or StatefulSet, with more spec.
func (a *Argo) Workload(kind, name, spec string) *kube.Object {
	a.t.Helper()
	return a.Track(a.cluster.Create(a.t, "{apiVersion: apps/v1, kind: %s, metadata: {namespace: %s, name: %s}, spec: {replicas: 0,"+
		" selector: {matchLabels: {app: %[3]s}}, template: {metadata: {labels: {app: %[3]s}}, spec: {containers: [{name: c, image: i}]}}, %s}}",
		kind, a.Target, name, spec))
}
