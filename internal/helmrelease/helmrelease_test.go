package helmrelease

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func packed(t *testing.T, manifest string) []byte {
	quoted, err := json.Marshal(manifest)
	require.NoError(t, err)
	stored, err := pack(map[string]json.RawMessage{"namespace": []byte(`"shop"`), "manifest": quoted})
	require.NoError(t, err)
	return stored
}

func uncompressed(text string) []byte { return base64.StdEncoding.AppendEncode(nil, []byte(text)) }

func TestAManifestIsSplitAsHelmSplitsIt(t *testing.T) {
	const manifest = `---
# Only a comment.
---apiVersion: v1
kind: ConfigMap
metadata: {name: a, labels: {team: x}}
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
{apiVersion: example.com/v1, kind: Basket, metadata: {name: c, annotations: {helm.sh/resource-policy: anything}}, items: {apples: 3}}
`
	for _, text := range []string{manifest, strings.ReplaceAll(manifest, "\n", "\r\n")} {
		release, err := Decode(packed(t, text))
		require.NoError(t, err)
		assert.Equal(t, []Object{
			{Kind: schema.FromAPIVersionAndKind("v1", "ConfigMap"), Namespace: "shop", Name: "a", Labels: map[string]string{"team": "x"}},
			{Kind: schema.FromAPIVersionAndKind("apps/v1", "Deployment"), Namespace: "other", Name: "b", Kept: true},
			{Kind: schema.FromAPIVersionAndKind("example.com/v1", "Basket"), Namespace: "shop", Name: "c", Kept: true},
		}, release.Objects)
	}
}

func TestAnotherStatusKeepsTheHooks(t *testing.T) {
	stored, err := WithStatus(uncompressed(`{"info": {"status": "deployed"}, "hooks": [
		{"name": "backup", "kind": "Job", "events": ["pre-delete"]},
		{"name": "migrate", "kind": "Job", "events": ["pre-upgrade"]}]}`), Uninstalled)
	require.NoError(t, err)
	release, err := Decode(stored)
	require.NoError(t, err)
	assert.Equal(t, Uninstalled, release.Status)
	assert.Equal(t, []Hook{{"Job", "backup", []string{"pre-delete"}}}, release.Hooks("pre-delete", "post-delete"))
}

func TestABadReleaseIsRefusedWithoutBeingQuoted(t *testing.T) {
	for _, bad := range []struct {
		message string
		stored  []byte
	}{
		{"not in base64", []byte("hunter2!")},
		{"not in Helm's format", nil},
		{"not in Helm's format", uncompressed("hunter2")},
		{"cannot be decompressed", packed(t, "")[:32]},
		{"limit of 32 MiB", packed(t, strings.Repeat("a", maxSize))},
		{"is over 4 MiB", packed(t, strings.Repeat("a", maxDocumentSize+1))},
		{"has over 20000 objects", packed(t, strings.Repeat("#\n---\n", maxDocuments+1))},
		{"document 1 of its", packed(t, "hunter2: *hunter2")},
		{"not a Kubernetes object", packed(t, "password: hunter2")},
	} {
		_, err := Decode(bad.stored)
		require.ErrorContains(t, err, bad.message)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOnlyHelmsLabelsMakeARevision(t *testing.T) {
	name, revision := Revision(map[string]string{"owner": "helm", "name": "shop", "version": "10"})
	assert.Equal(t, "shop", name)
	assert.Equal(t, 10, revision)
	name, _ = Revision(map[string]string{"name": "shop", "version": "10"})
	assert.Empty(t, name)
}
