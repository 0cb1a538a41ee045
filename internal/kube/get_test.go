package kube_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestOnlyProofCountsAsAbsence(t *testing.T) {
	cluster := testenv.SharedCluster(t)
	widgets := cluster.CRD(t, "absence.example.com", "v1", "Widget", "widgets")
	widget := cluster.Create(t, "{apiVersion: absence.example.com/v1, kind: Widget, metadata: {name: one, namespace: default}}")
	crd := &kube.Object{Kind: kube.CRDs}
	crd.Name = widgets.String()
	get := func() (*kube.Object, error) { return cluster.Client.Get(t.Context(), widgets, "default", widget.Name) }
	const version = "{name: %s, served: %t, storage: %t, schema: {openAPIV3Schema: {type: object}}}"

	_, err := cluster.Client.Get(t.Context(), widgets, "default", "two")
	require.ErrorIs(t, err, kube.ErrNotFound)

	_, err = cluster.As(t, "nobody").Client.Get(t.Context(), widgets, "default", "two")
	require.ErrorContains(t, err, "forbidden")
	require.False(t, kube.Absent(err))

	cluster.Patch(t, crd, "spec: {versions: ["+version+"]}", "v1", false, true)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, err := get()
		require.False(t, kube.Absent(err))
		assert.ErrorContains(ct, err, "serves no version")
	})

	cluster.Patch(t, crd, "spec: {versions: ["+version+", "+version+"]}", "v1", false, true, "v2", true, false)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		moved, err := get()
		require.NoError(ct, err)
		assert.Equal(ct, "v2", moved.Kind.Version)
	})

	cluster.Delete(t, crd)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, err := get()
		assert.ErrorIs(ct, err, kube.ErrNoSuchKind)
	})
}

func TestTheRightToListIsEnoughToGet(t *testing.T) {
	cluster := testenv.SharedCluster(t)
	namespace := cluster.Namespace(t)
	kept := cluster.Create(t, `
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: list, namespace: %s},
 rules: [{apiGroups: [""], resources: [secrets], verbs: [list]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: list, namespace: %[1]s}
roleRef: {kind: Role, name: list}
subjects: [{kind: User, name: lister}]
---
{apiVersion: v1, kind: Secret, metadata: {name: kept, namespace: %[1]s}}`, namespace)
	lister := cluster.As(t, "lister").Client

	testenv.Eventually(t, func(ct *assert.CollectT) {
		got, err := lister.Get(t.Context(), kube.Secrets, namespace, "kept")
		require.NoError(ct, err)
		assert.JSONEq(ct, string(kept.Body), string(got.Body))
	})
	for _, name := range []string{"other", "kept,metadata.name=kept"} {
		_, err := lister.Get(t.Context(), kube.Secrets, namespace, name)
		assert.ErrorIs(t, err, kube.ErrNotFound)
	}
	_, err := lister.Get(t.Context(), kube.Secrets, "default", "kept")
	assert.ErrorContains(t, err, "cannot get")
	assert.False(t, kube.Absent(err))
}

func TestAListedSecretIsRedacted(t *testing.T) {
	cluster := testenv.SharedCluster(t)
	namespace := cluster.Namespace(t)
	cluster.Create(t, `
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: %s, annotations: {kubectl.kubernetes.io/last-applied-configuration: aHVudGVyMg==}}
data: {password: aHVudGVyMg==}`, namespace)

	secrets, err := cluster.Client.List(t.Context(), kube.Secrets, kube.Query{Namespace: namespace})
	require.NoError(t, err)
	require.Len(t, secrets, 1)
	require.Contains(t, string(secrets[0].Body), "aHVudGVyMg==")

	redacted, err := secrets[0].Redacted()
	require.NoError(t, err)
	assert.NotContains(t, string(redacted), "aHVudGVyMg==")
	assert.Contains(t, string(redacted), `"kind":"Secret"`)
}

func TestAListHasEveryPage(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	query := kube.Query{Namespace: cluster.Namespace(t), PageSize: 2}
	for _, name := range []string{"a", "b", "c"} {
		cluster.Create(t, "{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}}", name, query.Namespace)
	}
	var names []string
	require.NoError(t, cluster.Client.Each(t.Context(), kube.Secrets, query, func(object *kube.Object) { names = append(names, object.Name) }))
	assert.Equal(t, []string{"a", "b", "c"}, names)
	heads, err := cluster.Client.ListMetadata(t.Context(), kube.Secrets, query)
	require.NoError(t, err)
	assert.Len(t, heads, 3)
}

func TestAPageLeavesOutNamesAndCountsWhatStandsInFront(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	const awkward = "a,b=c!"
	query := kube.PageQuery{Namespace: cluster.Namespace(t), Names: []string{"d", "f"}, Length: 2, Without: []string{awkward, "b"}}
	var roles kube.Kind
	for _, name := range []string{awkward, "b", "c", "d", "e", "f"} {
		roles = cluster.Create(t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %q, namespace: %s}}",
			name, query.Namespace).Kind
	}
	page, err := cluster.Client.FirstPage(t.Context(), roles, query)
	require.NoError(t, err)
	require.Len(t, page.Found, 1)
	assert.Equal(t, "d", page.Found["d"].Name)
	assert.Equal(t, 1, page.Others)
}

func TestOnlyAnObjectIsTakenForTheAnswerToAPatch(t *testing.T) {
	object, err := kube.WithFinalizersOnly(kube.Namespaces, []byte(`{"metadata": {"finalizers": ["a"]}, "spec": {"finalizers": ["b"]}}`))
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b"}, object.AllFinalizers())
	for _, body := range []string{"", "<html>Log in</html>", "{}", `{"metadata": {}, "spec": {"finali`} {
		_, err := kube.WithFinalizersOnly(kube.Namespaces, []byte(body))
		assert.Error(t, err, body)
	}
}

func TestAClientCanAskWhoItIsAndWhatItMayDo(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	guest := cluster.As(t, "guest").Client
	name, err := guest.User(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "guest", name)
	for client, want := range map[*kube.Client]bool{guest: false, cluster.Client: true} {
		allowed, err := client.Allowed(t.Context(), kube.Access{Verb: "patch", Resource: "secrets"})
		require.NoError(t, err)
		assert.Equal(t, want, allowed)
	}
}
