package catalog_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

func objectOf(t *testing.T, text string) *kube.Object {
	t.Helper()
	body, err := yaml.YAMLToJSON([]byte("{" + text + "}"))
	require.NoError(t, err)
	object, err := kube.NewObject(kube.Kind{}, body)
	require.NoError(t, err)
	return object
}

func TestExpressionsAreCheckedWhenAFileIsLoaded(t *testing.T) {
	projects, err := filepath.Glob("projects/*")
	require.NoError(t, err)
	require.NotEmpty(t, projects)
	for _, path := range projects {
		_, err := catalog.Load(path)
		assert.NoError(t, err)
		assert.Equal(t, ".yaml", filepath.Ext(path), "no other file is embedded")
	}
	for fields, cause := range map[string]string{
		"leftBehind: objet.spec":                 "leftBehind: undeclared reference to 'objet'",
		"usedBy: [{kind: Pod, when: '1 +'}]":     "usedBy[0]: Syntax error",
		"usedBy: [{kind: Pod}]":                  "give field, names or when",
		"usedBy: [{names: '[user.spec.class]'}]": "give either kind",
	} {
		_, err := load(t, "entries: [{finalizers: [a], "+fields+"}]")
		assert.ErrorContains(t, err, cause)
	}
}

func TestWhatKubernetesKeepsForItsUsersIsProtected(t *testing.T) {
	for _, finalizer := range []string{
		"resource.kubernetes.io/delete-protection",
		"kubernetes.io/vac-protection",
		"networking.k8s.io/service-cidr-finalizer",
		"scheduling.k8s.io/podgroup-protection",
		"provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection",
		"gateway-exists-finalizer.gateway.networking.k8s.io",
		"cosi.objectstorage.k8s.io/bucketaccess-bucket-protection",
	} {
		assert.True(t, catalog.Builtin().Protected(finalizer), finalizer)
	}
}

func TestACleanupNamesWhatItPrunes(t *testing.T) {
	const (
		flux      = "finalizers.fluxcd.io"
		argo      = "resources-finalizer.argocd.argoproj.io"
		deployed  = "what it deployed, claims, Namespaces and CRDs included"
		synced    = "everything that the Application deployed, claims included"
		inventory = `status: {inventory: {entries: [{id: _a__b_rbac.authorization.k8s.io_ClusterRole}, {id: db_data__PersistentVolumeClaim}]}}`
		pruned    = deployed + ": PersistentVolumeClaim db/data, ClusterRole a:b"
		resources = `status: {resources: [{kind: CustomResourceDefinition, name: kept}, {kind: Namespace, name: db}]}`
	)
	for _, c := range []struct{ finalizer, object, want string }{
		{flux, "kind: Kustomization, spec: {prune: true}, " + inventory, pruned},
		{flux, "kind: Kustomization, spec: {prune: false, deletionPolicy: Delete}, " + inventory, pruned},
		{flux, "kind: Kustomization, spec: {prune: false}, " + inventory, ""},
		{flux, "kind: Kustomization, spec: {prune: true, deletionPolicy: Orphan}, " + inventory, ""},
		{flux, "kind: Kustomization, spec: {prune: true, suspend: true}, " + inventory, ""},
		{flux, "kind: Kustomization, spec: {prune: true}, status: {inventory: {entries: [{id: forged}]}}", deployed},
		{flux, "kind: HelmRelease, spec: {}, " + inventory, pruned},
		{flux, "kind: HelmRelease, spec: {}", deployed},
		{flux, "kind: GitRepository", ""},
		{argo, "kind: Application, " + resources, synced + ": Namespace db"},
		{argo, "kind: Application", synced},
		{argo, "kind: AppProject", ""},
		{"strimzi.io/topic-operator", "kind: KafkaTopic", "the Kafka topic and its messages"},
	} {
		assert.Equal(t, c.want, catalog.Builtin().Destroys(objectOf(t, c.object), c.finalizer).String(), c.object)
	}
}

func TestALargeInventoryIsWithinTheCostLimit(t *testing.T) {
	entries := strings.Repeat("{id: monitoring_kube-prometheus-stack-operator_rbac.authorization.k8s.io_RoleBinding},", 3000)
	large := objectOf(t, "kind: Kustomization, spec: {prune: true}, status: {inventory: {entries: ["+entries+"]}}")
	assert.Equal(t, 3000, len(catalog.Builtin().Destroys(large, "finalizers.fluxcd.io").Resources))
}

func TestAProviderIsNotTakenForItsSibling(t *testing.T) {
	for _, c := range []struct {
		workload, group string
		want            bool
	}{
		{"provider-aws-rds-0a1b2c3d4e5f", "rds.aws.m.upbound.io", true},
		{"upbound-provider-gcp-storage-0a1b2c3d4e5f", "storage.gcp.upbound.io", true},
		{"provider-aws-0a1b2c3d4e5f", "rds.aws.crossplane.io", true},
		{"provider-family-aws-0a1b2c3d4e5f", "aws.upbound.io", true},
		{"provider-helm", "helm.m.crossplane.io", true},
		{"provider-aws-s3-0a1b2c3d4e5f", "rds.aws.upbound.io", false},
		{"provider-family-aws-0a1b2c3d4e5f", "rds.aws.upbound.io", false},
		{"provider-gcp-sql-0a1b2c3d4e5f", "sql.azure.upbound.io", false},
		{"provider-helm", "m", false},
	} {
		assert.Equal(t, c.want, catalog.Provides(c.workload, c.group), "%s for %s", c.workload, c.group)
	}
}
