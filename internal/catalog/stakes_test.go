package catalog_test

import (
	"fmt"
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
	projects, err := filepath.Glob("projects/*.*")
	require.NoError(t, err)
	require.NotEmpty(t, projects)
	for _, path := range projects {
		_, err := catalog.Load(path)
		assert.NoError(t, err)
		assert.Equal(t, ".yaml", filepath.Ext(path), "no other file is embedded")
	}
	for fields, cause := range map[string]string{
		"leftBehind: objet.spec":                   "leftBehind: undeclared reference to 'objet'",
		"usedBy: [{kind: Pod, when: '1 +'}]":       "usedBy[0]: Syntax error",
		"nothingToClean: [{when: '1', reason: r}]": "nothingToClean[0]: gives int",
		"pausedWhen: [{when: paused, reason: r}]":  "pausedWhen[0]: undeclared reference",
		"usedBy: [{kind: Pod}]":                    "give field, names or when",
		"usedBy: [{names: '[user.spec.class]'}]":   "give either kind",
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
		assert.True(t, catalog.Builtin().Protected(anyKind, finalizer), finalizer)
	}
}

func TestEverySampleGetsItsAnswer(t *testing.T) {
	files, err := filepath.Glob("projects/samples/*")
	require.NoError(t, err)
	// shown has, for each entry, the reasons that some sample got, and "leftBehind".
	shown := map[*catalog.Entry][]string{}
	for _, path := range files {
		known, err := catalog.Load(path)
		require.NoError(t, err)
		for _, sample := range known.Samples {
			answer, err := known.Try(sample)
			assert.NoError(t, err, "%s: %s", path, sample.Name)
			shown[answer.Entry] = append(shown[answer.Entry], answer.NothingToClean, answer.Pause)
			if len(answer.LeftBehind) > 0 {
				shown[answer.Entry] = append(shown[answer.Entry], "leftBehind")
			}
		}
	}
	for i := range catalog.Builtin().Entries {
		entry := &catalog.Builtin().Entries[i]
		var wanted []string
		for _, condition := range entry.NothingToClean {
			wanted = append(wanted, condition.Reason)
		}
		for _, pause := range entry.PausedWhen {
			wanted = append(wanted, pause.Reason)
		}
		if entry.LeftBehind != "" {
			wanted = append(wanted, "leftBehind")
		}
		assert.Subset(t, shown[entry], wanted, "%s on %s lacks a sample", entry.Finalizers, entry.Kinds)
	}
}

func TestASampleWithAnotherAnswerFails(t *testing.T) {
	const object = "object: {kind: Zone, metadata: {finalizers: [%s]}, spec: {id: z}}"
	for expectation, failure := range map[string]string{
		fmt.Sprintf(object, "a"):                            `leftBehind is [{"type":"zone","id":"z"}]`,
		fmt.Sprintf(object, "a") + ", nothingToClean: true": "no such key: keep",
		fmt.Sprintf(object, "a") + ", paused: true":         "paused is false",
		fmt.Sprintf(object, "misspelt"):                     "no entry has the finalizer misspelt",
	} {
		known, err := load(t, `{samples: [{name: s, `+expectation+`}], entries: [{finalizers: [a],
			leftBehind: "[{'type': 'zone', 'id': object.spec.id}]", nothingToClean: [{when: object.spec.keep, reason: kept}]}]}`)
		require.NoError(t, err)
		_, err = known.Try(known.Samples[0])
		assert.ErrorContains(t, err, failure)
	}
}

func TestWhatFailsOrCostsTooMuchIsUnknown(t *testing.T) {
	const costly = "lists.range(999).all(a, lists.range(999).all(b, a + b >= 0))"
	object := objectOf(t, "kind: Zone, metadata: {finalizers: [a]}, spec: {keep: maybe}")
	for _, when := range []string{"object.spec.missing", "object.spec.keep", costly} {
		known, err := load(t, fmt.Sprintf(`entries: [{finalizers: [a], nothingToClean: &c [{when: %q, reason: r}], pausedWhen: *c,
			leftBehind: "%s ? [{'id': 'z'}] : []"}]`, when, when))
		require.NoError(t, err)
		assert.Zero(t, known.Lookup(object.Kind, "a").Stakes(object, nil), when)
		_, err = known.FindHold(t.Context(), object, nil)
		assert.ErrorContains(t, err, "look for a pause", "an object that may be paused is not taken to be free")
	}
}

func TestAFileAddsOnlyForItsOwnKindsAndFinalizers(t *testing.T) {
	known, err := load(t, `entries:
- {finalizers: [service.k8s.aws/resources], kinds: [Service], protected: true, nothingToClean: [{when: "true", reason: ours}]}`)
	require.NoError(t, err)
	service := objectOf(t, "kind: Service")
	assert.Equal(t, "ours", known.Lookup(service.Kind, "service.k8s.aws/resources").Stakes(service, nil).NothingToClean)
	assert.Empty(t, known.Lookup(service.Kind, "ingress.k8s.aws/resources").NothingToClean)
	assert.Empty(t, known.Lookup(anyKind, "service.k8s.aws/resources").NothingToClean)
	assert.True(t, known.Protected(service.Kind, "service.k8s.aws/resources"))
	assert.False(t, known.Protected(anyKind, "service.k8s.aws/resources"))
}

func TestRemovingOneFinalizerCanSetOffAnothersCleanup(t *testing.T) {
	const managed = "finalizer.managedresource.crossplane.io"
	const metadata = "kind: Bucket, metadata: {finalizers: [example.com/audit, " + managed + "], " +
		"annotations: {crossplane.io/external-name: b}}"
	effects := catalog.Builtin().SetsOff(objectOf(t, metadata), nil, "example.com/audit")
	require.Len(t, effects, 1)
	assert.Contains(t, effects[0], "unless its policies keep it: Bucket b")
	assert.Empty(t, catalog.Builtin().SetsOff(objectOf(t, metadata), nil, managed))
	assert.Empty(t, catalog.Builtin().SetsOff(objectOf(t, metadata+", spec: {deletionPolicy: Orphan}"), nil, "example.com/audit"))
}

func TestALargeInventoryIsWithinTheCostLimit(t *testing.T) {
	entries := strings.Repeat("{id: monitoring_kube-prometheus-stack-operator_rbac.authorization.k8s.io_RoleBinding},", 3000)
	large := objectOf(t, "kind: Kustomization, spec: {prune: true}, status: {inventory: {entries: ["+entries+"]}}")
	large.Kind.Group = "kustomize.toolkit.fluxcd.io"
	stakes := catalog.Builtin().Lookup(large.Kind, "finalizers.fluxcd.io").Stakes(large, nil)
	assert.Equal(t, 3000, len(stakes.LeftBehind))
	assert.True(t, strings.HasSuffix(stakes.Names(), "in monitoring and 2995 more"), stakes.Names())
}

func TestEachServiceOfACKHasItsOwnController(t *testing.T) {
	rds := catalog.Builtin().Lookup(anyKind, "finalizers.rds.services.k8s.aws/DBInstance").ControllersOf("rds.services.k8s.aws")[0]
	assert.Equal(t, "the ACK rds controller", rds.Name)
	assert.True(t, rds.Recognises(catalog.Workload{Name: "ack-rds-controller-rds-chart"}))
	assert.False(t, rds.Recognises(catalog.Workload{Name: "ack-s3-controller", Images: []string{"aws/s3-controller:1"}}))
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

func TestWhatAFileProvesOfAnyKindDoesNotLoosenAStricterEntry(t *testing.T) {
	const finalizer = "finalizer.managedresource.crossplane.io"
	known, err := load(t, `entries: [{finalizers: [`+finalizer+`], nothingToClean: [{when: "true", reason: ours}]}]`)
	require.NoError(t, err)
	bucket := objectOf(t, "apiVersion: s3.example.com/v1, kind: Bucket")
	assert.Equal(t, "ours", known.Lookup(bucket.Kind, finalizer).Stakes(bucket, nil).NothingToClean)
	object := objectOf(t, "apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object")
	object.Kind.Group = "kubernetes.crossplane.io"
	assert.Empty(t, known.Lookup(object.Kind, finalizer).Stakes(object, nil).NothingToClean)
}
