package helmrelease_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/helmrelease"
)

func secretOf(data []byte) []byte {
	helms := base64.StdEncoding.EncodeToString(data)
	return fmt.Appendf(nil, `{"data": {"release": %q}}`, base64.StdEncoding.EncodeToString([]byte(helms)))
}

func compressed(t *testing.T, data []byte) []byte {
	var packed bytes.Buffer
	writer, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	require.NoError(t, err)
	_, err = writer.Write(data)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return packed.Bytes()
}

func releaseOf(manifest string) []byte {
	quoted, _ := json.Marshal(manifest)
	return fmt.Appendf(nil, `{"name": "shop", "namespace": "prod", "info": {"status": "deployed"}, "manifest": %s, "hooks": [
		{"name": "backup", "kind": "Job", "events": ["pre-delete"]}, {"name": "migrate", "kind": "Job", "events": ["pre-upgrade"]}]}`, quoted)
}

func TestAReleaseNamesItsObjectsAndHooks(t *testing.T) {
	stored := releaseOf("---\n# Source: empty.yaml\n---\r\napiVersion: apps/v1\r\nkind: Deployment\r\nmetadata: {name: web}\r\n" + `---
apiVersion: v1
kind: ConfigMap
metadata: {name: notes, namespace: other, annotations: {helm.sh/resource-policy: anything}}
data:
  text: |
    ---
    kind: Decoy
--- # a list
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: login}}]}
`)
	for _, data := range [][]byte{stored, compressed(t, stored)} {
		release, err := helmrelease.FromSecret(secretOf(data))
		require.NoError(t, err)
		assert.Equal(t, []string{"Job backup"}, release.PreDeleteHooks)
		assert.Equal(t, []helmrelease.Object{
			{Group: "apps", Kind: "Deployment", Namespace: "prod", Name: "web"},
			{Kind: "ConfigMap", Namespace: "other", Name: "notes", Kept: true},
			{Kind: "Secret", Namespace: "prod", Name: "login"},
		}, release.Objects)
	}
}

func TestABadReleaseIsRefusedWithoutBeingQuoted(t *testing.T) {
	for message, secret := range map[string][]byte{
		"holds no Helm release":  []byte(`{"data": {}}`),
		"not in Helm's format":   secretOf([]byte("hunter2")),
		"not valid YAML":         secretOf(releaseOf("metadata: hunter2")),
		"cannot be decompressed": secretOf(compressed(t, releaseOf(""))[:30]),
		"limit of 64 MiB":        secretOf(compressed(t, make([]byte, helmrelease.MaxSize+1))),
	} {
		_, err := helmrelease.FromSecret(secret)
		require.ErrorContains(t, err, message)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOnlyHelmsLabelsMakeARevision(t *testing.T) {
	name, revision := helmrelease.Revision(map[string]string{"owner": "helm", "name": "shop", "version": "10"})
	assert.Equal(t, "shop", name)
	assert.Equal(t, 10, revision)
	name, _ = helmrelease.Revision(map[string]string{"name": "shop", "version": "10"})
	assert.Empty(t, name)
}
