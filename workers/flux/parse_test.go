package flux

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

func TestAnIDIsReadAsFluxReadsIt(t *testing.T) {
	for id, want := range map[string]related.Key{
		"shop_web_apps_Deployment": {Namespace: "shop", Name: "web", Group: "apps", Kind: "Deployment"},
		"_shop__Namespace":         {Name: "shop", Kind: "Namespace"},
		"_a__b_c_rbac_ClusterRole": {Name: "a:b_c", Group: "rbac", Kind: "ClusterRole"},
	} {
		key, ok := parseID(id)
		assert.True(t, ok, id)
		assert.Equal(t, want, key)
	}
	for _, id := range []string{"", "a_b_c", "shop___Secret", "shop_web_apps_"} {
		_, ok := parseID(id)
		assert.False(t, ok, id)
	}
}

func TestAKustomizationsTimeoutFollowsItsInterval(t *testing.T) {
	spec := kustomizationSpec{Interval: metav1.Duration{Duration: time.Hour}}
	assert.Equal(t, time.Hour-30*time.Second, spec.timeout())
	spec.Timeout = &metav1.Duration{Duration: time.Second}
	assert.Equal(t, 30*time.Second, spec.timeout())
	assert.Equal(t, 30*time.Second, kustomizationSpec{}.timeout())
}

func TestTheStatusNamesTheReleaseBeforeTheSpecDoes(t *testing.T) {
	long := strings.Repeat("a", 54)
	for fields, want := range map[string]releaseRef{
		`"status": {"storageNamespace": "s", "history": [{"name": "old", "version": 9}, {"name": "new", "version": 10}]}`: {"s", "new", true},

		`"spec": {"storageNamespace": "s"}, "status": {"history": [{"name": "x"}]}`:    {"s", "x", false},
		`"spec": {"targetNamespace": "shop"}, "status": {"storageNamespace": "s"}`:     {"s", "shop-web", false},
		`"status": {"lastReleaseRevision": 3}`:                                         {"home", "web", false},
		`"spec": {"releaseName": "` + long + `"}, "status": {"storageNamespace": "s"}`: {"s", long[:40] + "-a3f01b693925", false},
	} {
		object, err := backend.Decode[helmRelease]([]byte(`{"metadata": {"namespace": "home", "name": "web"}, ` + fields + `}`))
		require.NoError(t, err)
		ref, begun := releaseOf(object)
		assert.True(t, begun, fields)
		assert.Equal(t, want, ref, fields)
	}
}

func TestAManifestIsSplitAsHelmSplitsIt(t *testing.T) {
	const manifest = `---
# Only a comment.
---apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data:
  nested: |
    ---
    kind: Secret
--- # A list.
apiVersion: v1
kind: List
metadata: {annotations: {helm.sh/resource-policy: keep}}
items: [{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: other, name: b}}]
---
{apiVersion: example.com/v1, kind: Basket, metadata: {name: c}, items: {apples: 3}}
`
	for _, text := range []string{manifest, strings.ReplaceAll(manifest, "\n", "\r\n")} {
		documents, err := parseManifest(text)
		require.NoError(t, err)
		require.Len(t, documents, 3)
		assert.Equal(t, related.Key{Version: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "a"}, documents[0].key("shop"))
		assert.Equal(t, related.Key{Group: "apps", Version: "v1", Kind: "Deployment", Namespace: "other", Name: "b"}, documents[1].key("shop"))
		assert.Contains(t, documents[1].Metadata.Annotations, resourcePolicy)
	}
}

func TestABadReleaseIsRefusedWithoutQuotingIt(t *testing.T) {
	packed := func(manifest string) []byte {
		quoted, err := json.Marshal(manifest)
		require.NoError(t, err)
		stored, err := pack(map[string]json.RawMessage{"manifest": quoted})
		require.NoError(t, err)
		return stored
	}
	for text, stored := range map[string][]byte{
		"illegal base64":          []byte("hunter2!"),
		"is not a release's":      base64.StdEncoding.AppendEncode(nil, []byte("hunter2")),
		"unpacks to over 32 MiB":  packed(strings.Repeat("a", maxReleaseSize)),
		"is over 4 MiB":           packed(strings.Repeat("a", maxDocumentSize+1)),
		"has over 20000 objects":  packed(strings.Repeat("#\n---\n", maxDocuments+1)),
		"document 1 of its":       packed("hunter2: *hunter2"),
		"not a Kubernetes object": packed("password: hunter2"),
	} {
		secret := &backend.Object[backend.SecretData]{Fields: backend.SecretData{Data: map[string][]byte{"release": stored}}}
		_, err := load(revision{Object: secret})
		require.ErrorContains(t, err, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
