package source_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/policy/source"
	"github.com/lastrites/lastrites/internal/testenv"
)

// The steps share one cluster, whose CRD and admission policy come and go.
func TestPoliciesInACluster(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	origin := run(t, source.Config{Client: cluster.Client, File: newFile(t, manifest("shared", "r")), ReportStatus: true})
	require.Len(t, origin.Current().Policies(), 1, "without the CRD, the file's policy is all there is")
	unprivileged := run(t, source.Config{Client: cluster.As(t, "nobody").Client, File: newFile(t, manifest("own", "r"))})
	require.Equal(t, "rule r", unprivileged.verdict("own"), "without the CRD, no right is needed")

	out, err := cluster.Kubectl(t, "apply", "-f", "../../../deploy/crd.yaml")
	require.NoError(t, err, out)
	assert.NotContains(t, out, "Warning")
	unprivileged.await(t, "own", "escalates")

	t.Run("an object is followed from creation to deletion", func(t *testing.T) {
		object := cluster.Create(t, "%s", manifest("live", "first"))
		origin.await(t, "live", "rule first")
		awaitReady(t, cluster, object, "True Valid")

		cluster.Patch(t, object, `spec: {rules: [{name: second, match: {finalizers: [example.com/live], when: "1 +"}}]}`)
		origin.await(t, "live", "escalates")
		awaitReady(t, cluster, object, `False Invalid FinalizerPolicy "live": rule "second": match.when: Syntax error`)

		cluster.Patch(t, object, `spec: {rules: [{name: third, match: {finalizers: [example.com/live, orphan]}}]}`)
		origin.await(t, "live", "rule third")
		awaitReady(t, cluster, object, "True ValidWithWarnings .*orphan is protected")

		assert.Empty(t, cluster.Get(t, object).Finalizers)
		cluster.Delete(t, object)
		origin.await(t, "live", "none")
	})

	t.Run("a name that the file has too is a conflict", func(t *testing.T) {
		object := cluster.Create(t, "%s", manifest("shared", "r"))
		awaitReady(t, cluster, object, "False Invalid .*defined in both")
		assert.Contains(t, origin.verdict("shared"), "escalates")
		cluster.Delete(t, object)
		origin.await(t, "shared", "rule r")
	})

	t.Run("the API server refuses mistakes by name", func(t *testing.T) {
		for mistake, want := range map[string]string{
			"        namespace: [a]":                  `rule "r": match.namespace: unknown field`,
			"        namespaces:":                     `rule "r": match.namespaces: has no value`,
			"        namespaces: []":                  "match.namespaces in body should have at least 1 items",
			"        objectSelector: {tier: dev}":     `rule "r": match.objectSelector.tier: unknown field`,
			"      after: 2days":                      "after in body should match",
			"      onDeadLetter: {action: strip}":     `Unsupported value: "strip"`,
			"      onDeadLetter: {reasons: [Absent]}": `Unsupported value: "Absent"`,
			"  budget: {strip: 0}":                    "spec.budget.strip: unknown field",
		} {
			testenv.Eventually(t, func(ct *assert.CollectT) {
				_, err := dryRun(t, cluster, manifest("mistake", "r")+mistake)
				assert.ErrorContains(ct, err, want)
			})
		}
	})

	t.Run("every shipped policy means the same in a file and in the cluster", func(t *testing.T) {
		paths, err := filepath.Glob("../../../deploy/policies/*")
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		options := policy.Options{CheckHandler: builtin.New(builtin.Options{}).Check}
		for _, path := range append(paths, "testdata/every-field.yaml") {
			inFile, err := policy.ReadFile(path, options)
			require.NoError(t, err)
			require.NotEmpty(t, inFile, path)
			text, err := policy.ReadBytes(path)
			require.NoError(t, err)
			var inCluster []policy.Policy
			for document := range strings.SplitSeq(string(text), "\n---\n") {
				object, err := dryRun(t, cluster, document)
				require.NoError(t, err, path)
				loaded := policy.FromObject(object, options)
				assert.Empty(t, loaded.Warnings, path)
				inCluster = append(inCluster, loaded)
			}
			assert.Equal(t, policy.NewSet(inFile...).Version(), policy.NewSet(inCluster...).Version(), path)
		}
	})

	t.Run("without the right to list, no rule acts", func(t *testing.T) {
		reader := cluster.As(t, "reader").Client
		cluster.Create(t, "%s", manifest("known", "r"))
		limited := run(t, source.Config{Client: reader, File: newFile(t, manifest("broad", "r"))})
		assert.Contains(t, limited.verdict("known"), "escalates")
		assert.Contains(t, limited.verdict("broad"), "escalates")
		assert.Equal(t, 1, limited.logged("Not allowed to list"))

		role := cluster.Create(t, `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: reader},
 subjects: [{kind: User, name: reader}], roleRef: {kind: ClusterRole, name: reader}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader},
 rules: [{apiGroups: [lastrites.dev], resources: [finalizerpolicies], verbs: [list]}]}`)
		limited.await(t, "known", "rule r")
		limited.await(t, "broad", "rule r")
		cluster.Delete(t, role)
		limited.await(t, "known", "escalates: every rule is suspended: lastrites is not allowed")
		limited.await(t, "broad", "escalates")
	})

	t.Run("without the admission policy a typo is kept, and escalates", func(t *testing.T) {
		out, err := cluster.Kubectl(t, "delete", "validatingadmissionpolicybinding", "finalizerpolicies.lastrites.dev")
		require.NoError(t, err, out)
		typo := manifest("typo", "r") + "        namespace: [a]"
		testenv.Eventually(t, func(ct *assert.CollectT) {
			_, err := dryRun(t, cluster, typo)
			assert.NoError(ct, err)
		})
		awaitReady(t, cluster, cluster.Create(t, "%s", typo), "False Invalid .*match.namespace: unknown field")
		assert.Contains(t, origin.verdict("typo"), "escalates")
	})

	t.Run("a CRD that is not served is not an absence of policies", func(t *testing.T) {
		out, err := cluster.Kubectl(t, "patch", "crd", policy.Kind.String(), "--type=json",
			`-p=[{"op": "replace", "path": "/spec/versions/0/served", "value": false}]`)
		require.NoError(t, err, out)
		testenv.Eventually(t, func(ct *assert.CollectT) {
			_, err := source.FromCluster(t.Context(), cluster.Client, policy.Options{})
			assert.ErrorContains(ct, err, "exists and does not serve v1")
		})
		assert.Equal(t, "rule r", origin.verdict("known"))
	})
}

func dryRun(t *testing.T, cluster *testenv.Cluster, text string) (*kube.Object, error) {
	body, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil, err
	}
	stored, err := kube.Do(t.Context(), policy.Kind.Request(cluster.Client.REST.Post(), "").Param("dryRun", metav1.DryRunAll).Body(body))
	if err != nil {
		return nil, err
	}
	return kube.NewObject(policy.Kind, stored)
}

// awaitReady waits for "status reason message" of the object's current generation.
func awaitReady(t *testing.T, cluster *testenv.Cluster, object *kube.Object, want string) {
	t.Helper()
	testenv.Eventually(t, func(ct *assert.CollectT) {
		current, err := cluster.Client.Get(t.Context(), policy.Kind, "", object.Name)
		require.NoError(ct, err)
		var body struct {
			Status struct {
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"status"`
		}
		require.NoError(ct, current.Decode(&body))
		ready := meta.FindStatusCondition(body.Status.Conditions, "Ready")
		require.NotNil(ct, ready)
		assert.Equal(ct, current.Generation, ready.ObservedGeneration)
		assert.Regexp(ct, "^"+want, string(ready.Status)+" "+ready.Reason+" "+ready.Message)
	})
}
