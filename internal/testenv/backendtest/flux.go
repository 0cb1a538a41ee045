package backendtest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
)

// FluxFinalizer is on every one of Flux's kinds.
const FluxFinalizer = "finalizers.fluxcd.io"

// FluxOwner is a Kustomization or a HelmRelease whose controller is not running.
type FluxOwner struct {
	*kube.Object
	Kube *testenv.Cluster
	// Target is the namespace that it deploys to.
	Target string

	t testing.TB
}

// InstallFlux creates Flux's CRDs and its namespace, once.
func InstallFlux(t testing.TB, cluster *testenv.Cluster) {
	t.Helper()
	define(t, cluster, "flux/kustomize.toolkit.fluxcd.io_kustomizations.yaml",
		"kustomize.toolkit.fluxcd.io", "v1", "Kustomization", "kustomizations")
	define(t, cluster, "flux/helm.toolkit.fluxcd.io_helmreleases.yaml", "helm.toolkit.fluxcd.io", "v2", "HelmRelease", "helmreleases")
	define(t, cluster, "", "source.toolkit.fluxcd.io", "v1", "HelmChart", "helmcharts")
	once, _ := defined.LoadOrStore(cluster.Kubeconfig+"flux-system", new(sync.Once))
	once.(*sync.Once).Do(func() { cluster.Create(t, "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}") })
}

// Kustomization creates one in home that is named after its target, with more of its spec as YAML.
func Kustomization(t testing.TB, cluster *testenv.Cluster, home, target, spec string) *FluxOwner {
	t.Helper()
	InstallFlux(t, cluster)
	object := cluster.Create(t, `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization,
		metadata: {namespace: %s, name: %s, finalizers: [%s]},
		spec: {interval: 10m, prune: true, sourceRef: {kind: GitRepository, name: repo}}}`, home, target, FluxFinalizer)
	return &FluxOwner{Object: cluster.Patch(t, object, "spec: {%s}", spec), Kube: cluster, Target: target, t: t}
}

// HelmRelease is [Kustomization] for a HelmRelease, whose status names the release of its own name, stored in home.
func HelmRelease(t testing.TB, cluster *testenv.Cluster, home, target, spec string) *FluxOwner {
	t.Helper()
	InstallFlux(t, cluster)
	object := cluster.Create(t, `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease,
		metadata: {namespace: %s, name: %s, finalizers: [%s]}, spec: {interval: 10m, releaseName: %[2]s, targetNamespace: %[2]s,
		chart: {spec: {chart: shop, sourceRef: {kind: HelmRepository, name: repo}}}}}`, home, target, FluxFinalizer)
	cluster.Patch(t, object, "spec: {%s}", spec)
	object = cluster.PatchStatus(t, object, `status: {storageNamespace: %s, history: [{name: %s, namespace: %[2]s, version: 1,
		status: deployed, chartName: shop, chartVersion: 1.0.0, digest: "sha256:0", configDigest: "sha256:0",
		firstDeployed: "2026-01-01T00:00:00Z", lastDeployed: "2026-01-01T00:00:00Z"}]}`, home, target)
	return &FluxOwner{Object: object, Kube: cluster, Target: target, t: t}
}

// Labelled is the YAML of the labels that the controller gives the owner's objects.
func (o *FluxOwner) Labelled() string {
	return fmt.Sprintf("%s/name: %s, %[1]s/namespace: %[3]s", o.Kind.Group, o.Name, o.Namespace)
}

// Deploy creates an object in the target with the owner's marks, and more fields as YAML.
func (o *FluxOwner) Deploy(apiVersion, kind, name, fields string) *kube.Object {
	o.t.Helper()
	marks := "labels: {" + o.Labelled() + "}"
	if o.Kind.Kind == "HelmRelease" {
		marks = fmt.Sprintf(`labels: {%s, app.kubernetes.io/managed-by: Helm},
			annotations: {meta.helm.sh/release-name: %s, meta.helm.sh/release-namespace: %[2]s}`, o.Labelled(), o.Target)
	}
	return o.Kube.Create(o.t, "{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %q, %s}, %s}",
		apiVersion, kind, o.Target, name, marks, fields)
}

// ConfigMap is [FluxOwner.Deploy] for an empty ConfigMap.
func (o *FluxOwner) ConfigMap(name string) *kube.Object {
	o.t.Helper()
	return o.Deploy("v1", "ConfigMap", name, "")
}

// List makes objects the owner's inventory.
func (o *FluxOwner) List(objects ...*kube.Object) {
	o.t.Helper()
	var entries []string
	for _, object := range objects {
		id := strings.Join([]string{object.Namespace, strings.ReplaceAll(object.Name, ":", "__"), object.Kind.Group, object.Kind.Kind}, "_")
		entries = append(entries, fmt.Sprintf("{id: %s, v: %s}", id, object.Kind.Version))
	}
	o.Kube.PatchStatus(o.t, o.Object, "status: {inventory: {entries: [%s]}}", strings.Join(entries, ", "))
}

// Chart creates the HelmChart that a HelmRelease's controller would, beside a source in flux-system.
func (o *FluxOwner) Chart() *kube.Object {
	o.t.Helper()
	chart := o.Kube.Create(o.t, `{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart,
		metadata: {namespace: flux-system, name: %s-%s, labels: {%s}}}`, o.Namespace, o.Name, o.Labelled())
	o.Kube.PatchStatus(o.t, o.Object, "status: {helmChart: flux-system/%s}", chart.Name)
	return chart
}

// Manifest renders objects as they are, with their labels and annotations.
func Manifest(objects ...*kube.Object) string {
	var manifest strings.Builder
	for _, object := range objects {
		labels, _ := json.Marshal(object.Labels)
		annotations, _ := json.Marshal(object.Annotations)
		fmt.Fprintf(&manifest, "---\n# Source: shop/templates/all.yaml\napiVersion: %s\nkind: %s\n", object.Kind.APIVersion(), object.Kind.Kind)
		fmt.Fprintf(&manifest, "metadata:\n  name: %q\n  namespace: %q\n  labels: %s\n  annotations: %s\n",
			object.Name, object.Namespace, labels, annotations)
	}
	return manifest.String()
}

// Store writes a revision of a HelmRelease's release as Helm does. Hooks are JSON objects.
func (o *FluxOwner) Store(version int, status, manifest string, hooks ...string) *kube.Object {
	o.t.Helper()
	quoted, err := json.Marshal(manifest)
	require.NoError(o.t, err)
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	fmt.Fprintf(writer, `{"name": %q, "namespace": %[1]q, "version": %d, "info": {"status": %q}, "manifest": %s, "hooks": [%s],
		"chart": {"metadata": {"name": "shop", "version": "1.0.0"}}}`, o.Target, version, status, quoted, strings.Join(hooks, ","))
	require.NoError(o.t, writer.Close())
	return o.Kube.Create(o.t, `{apiVersion: v1, kind: Secret, type: helm.sh/release.v1, metadata: {namespace: %s,
		name: sh.helm.release.v1.%s.v%d, labels: {owner: helm, name: %[2]s, version: "%[3]d", status: %s}}, stringData: {release: %q}}`,
		o.Namespace, o.Target, version, status, base64.StdEncoding.EncodeToString(packed.Bytes()))
}

// Install lists objects and stores them as the first revision, whose Secret it returns.
func (o *FluxOwner) Install(objects ...*kube.Object) *kube.Object {
	o.t.Helper()
	o.List(objects...)
	return o.Store(1, "deployed", Manifest(objects...))
}
