package preview_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/preview"
	"github.com/lastrites/lastrites/internal/testenv/memcluster"
)

// served lists the kinds of a world, with "!" after those that are cluster-scoped.
const served = `v1 Pod Service ConfigMap ServiceAccount PersistentVolumeClaim PersistentVolume! Node!
apps/v1 Deployment
discovery.k8s.io/v1 EndpointSlice
rbac.authorization.k8s.io/v1 Role RoleBinding ClusterRole! ClusterRoleBinding!
admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration!
apiregistration.k8s.io/v1 APIService!
example.com/v1 Widget
kustomize.toolkit.fluxcd.io/v1 Kustomization
helm.toolkit.fluxcd.io/v2 HelmRelease
argoproj.io/v1alpha1 Application AppProject`

// world is a cluster in memory, with the namespaces ops, shop and prod. Only RBAC's objects give rights.
type world struct {
	*memcluster.Cluster
	t     *testing.T
	kinds map[string]kube.Kind
	shop  *kube.Object
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, kinds: map[string]kube.Kind{"Namespace": kube.Namespaces, "Secret": kube.Secrets, "CRD": kube.CRDs}}
	w.kinds["Event"] = kube.Events
	var kinds []kube.Kind
	for line := range strings.Lines(served) {
		words := strings.Fields(line)
		for _, word := range words[1:] {
			name, clusterScoped := strings.CutSuffix(word, "!")
			gvk := schema.FromAPIVersionAndKind(words[0], name)
			w.kinds[name] = kube.Kind{
				Group: gvk.Group, Version: gvk.Version, Kind: name, Resource: strings.ToLower(name) + "s", Namespaced: !clusterScoped,
			}
			kinds = append(kinds, w.kinds[name])
		}
	}
	w.Cluster = memcluster.New(t, kinds...)
	w.Denied = true
	for _, name := range []string{"ops", "prod", "shop"} {
		w.shop = w.add("Namespace "+name, "", "spec: {finalizers: [kubernetes]}")
	}
	w.add("ClusterRole all", "", `rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`)
	return w
}

// add takes "Kind namespace/name", and the fields of the metadata and of the body as YAML in flow style.
func (w *world) add(object, metadata, body string) *kube.Object {
	kind, name, _ := strings.Cut(object, " ")
	if namespace, rest, namespaced := strings.Cut(name, "/"); namespaced {
		name = rest + ", namespace: " + namespace
	}
	return w.Add(w.kinds[kind], "{metadata: {name: %s, %s}, %s}", name, metadata, body)
}

// bind gives every right to the account "namespace/name".
func (w *world) bind(binding, account string) *kube.Object {
	namespace, name, _ := strings.Cut(account, "/")
	return w.add(binding, "", fmt.Sprintf(`roleRef: {kind: ClusterRole, name: all},
		subjects: [{kind: ServiceAccount, namespace: %s, name: %s}]`, namespace, name))
}

// workload is ready, and has an account of its own name that has no rights.
func (w *world) workload(path string) *kube.Object {
	_, name, _ := strings.Cut(path, "/")
	return w.add("Deployment "+path, "", fmt.Sprintf(`status: {readyReplicas: 1},
		spec: {template: {metadata: {labels: {app: %[1]s}}, spec: {serviceAccountName: %[1]s}}}`, name))
}

func (w *world) controller(path string) *kube.Object {
	w.bind("ClusterRoleBinding "+strings.ReplaceAll(path, "/", "-"), path)
	return w.workload(path)
}

// operated is the metadata of an object whose finalizer the workload "widgets" has set.
const operated = `finalizers: [example.com/cleanup],
	managedFields: [{manager: widgets, fieldsV1: {"f:metadata": {"f:finalizers": {"v:\"example.com/cleanup\"": {}}}}}]`

func ownedBy(owners ...*kube.Object) string {
	var references []string
	for _, owner := range owners {
		references = append(references, fmt.Sprintf("{kind: %s, name: %s, uid: %s}", owner.Kind.Kind, owner.Name, owner.UID))
	}
	return "ownerReferences: [" + strings.Join(references, ", ") + "]"
}

// release stores a revision of the release "web", whose manifest has the given documents.
func (w *world) release(namespace string, revision int, documents ...string) {
	stored := fmt.Sprintf(`{"name": "web", "namespace": %q, "manifest": %q}`, namespace, strings.Join(documents, "\n---\n"))
	packed := base64.StdEncoding.EncodeToString([]byte(base64.StdEncoding.EncodeToString([]byte(stored))))
	w.add(fmt.Sprintf("Secret %s/web.v%d", namespace, revision), fmt.Sprintf(`labels: {owner: helm, name: web, version: "%d"}`, revision),
		fmt.Sprintf("data: {release: %q}", packed))
}

func documentOf(object *kube.Object) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %q}}",
		object.Kind.APIVersion(), object.Kind.Kind, object.Name, object.Namespace)
}

func forbidden(resource string) error {
	return apierrors.NewForbidden(schema.GroupResource{Resource: resource}, "", fmt.Errorf("not for this user"))
}

func (w *world) forbid(resource string) {
	w.Fail = func(request *http.Request) error {
		if strings.Contains(request.URL.Path, "/"+resource) {
			return forbidden(resource)
		}
		return nil
	}
}

// admitting passes every dry run, which the cluster in memory would carry out.
type admitting struct{ *kube.Client }

func (admitting) DryRun(context.Context, kube.Write) error { return nil }

func (admitting) Version(context.Context) (*version.Version, error) {
	return version.MajorMinor(1, 34), nil
}

func (w *world) read() *preview.Cluster {
	cluster, err := preview.Read(w.t.Context(), diagnose.Diagnoser{Client: admitting{w.Client}})
	require.NoError(w.t, err)
	return cluster
}

func (w *world) preview(objects ...*kube.Object) *preview.Preview {
	p, err := w.read().Preview(preview.Target{Objects: objects})
	require.NoError(w.t, err)
	return p
}

func (w *world) previewUninstall(namespace string) *preview.Preview {
	cluster := w.read()
	target, err := cluster.Uninstall(namespace, "web")
	require.NoError(w.t, err)
	p, err := cluster.Preview(target)
	require.NoError(w.t, err)
	return p
}

func namesOf(objects []*kube.Object) string {
	var names []string
	for _, object := range objects {
		names = append(names, object.Name)
	}
	return strings.Join(names, " ")
}

// stuckOf is "name:Reason" for each.
func stuckOf(outcome preview.Outcome) string {
	var all []string
	for _, stuck := range outcome.Stuck {
		all = append(all, stuck.Object.Name+":"+string(stuck.Reason))
	}
	return strings.Join(all, " ")
}

// orderOf marks a step that is only awaited with "?", and one that orphans with "!".
func orderOf(p *preview.Preview) string {
	var waves []string
	for _, wave := range p.Order {
		var names []string
		for _, step := range wave.Steps {
			names = append(names, step.Object.Name+map[bool]string{true: "?"}[step.Awaited]+map[bool]string{true: "!"}[step.Orphans])
		}
		waves = append(waves, strings.Join(names, " "))
	}
	return strings.Join(waves, " > ")
}

func warningsOf(p *preview.Preview) string { return strings.Join(p.Warnings, "\n") }
